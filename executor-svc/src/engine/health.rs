//! Whether the engine is answering, as the latest periodic check found.

use std::time::Duration;

use tokio::sync::watch;

use super::{Engine, EngineError};

const RECHECK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct EngineHealth {
    engine: Engine,
    up: watch::Sender<bool>,
}

impl EngineHealth {
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            up: watch::Sender::new(true),
        }
    }

    pub fn is_up(&self) -> bool {
        *self.up.borrow()
    }

    pub fn set_up(&self, up: bool) {
        self.up.send_replace(up);
    }

    pub fn subscribe(&self) -> watch::Receiver<bool> {
        self.up.subscribe()
    }

    /// Returns once the engine has failed a check.
    pub async fn down(&self) {
        let _ = self.up.subscribe().wait_for(|up| !up).await;
    }

    /// Returns once the engine has failed two checks in a row. A hung engine closes no stream, so
    /// without this a run would wait out its whole wall time.
    pub async fn lost(&self) -> EngineError {
        loop {
            self.down().await;
            match self.engine.ping().await {
                Ok(()) => tokio::time::sleep(RECHECK_INTERVAL).await,
                Err(error) => return error,
            }
        }
    }
}
