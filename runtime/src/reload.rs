//! A value that is reloaded when the files it came from change.

use std::{fmt::Display, path::PathBuf, sync::Arc, time::Duration};

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// How often the files are read. Contents are compared, not times, because Kubernetes and
/// cert-manager swap files through links.
pub const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// The latest value that loaded. A reload that fails keeps the old value and logs why.
#[derive(Debug)]
pub struct Watched<T> {
    current: watch::Receiver<Arc<T>>,
    _poller: AbortOnDropHandle<()>,
}

impl<T: Send + Sync + 'static> Watched<T> {
    /// Calls `load` now, and again whenever one of `files` changes. `what` names it in the log.
    pub fn new<E: Display>(
        what: &'static str,
        files: Vec<PathBuf>,
        load: impl Fn() -> Result<T, E> + Send + 'static,
    ) -> Result<Self, E> {
        let contents = move || -> Vec<_> { files.iter().map(|f| std::fs::read(f).ok()).collect() };
        let mut seen = contents();
        let (sender, current) = watch::channel(Arc::new(load()?));
        let poller = tokio::spawn(async move {
            loop {
                tokio::time::sleep(POLL_INTERVAL).await;
                let now = contents();
                if now == seen {
                    continue;
                }
                seen = now;
                match load() {
                    Ok(value) => {
                        sender.send_replace(Arc::new(value));
                        tracing::info!("reloaded {what}");
                    }
                    Err(error) => {
                        let error = error.to_string();
                        tracing::error!(
                            error,
                            "cannot reload {what}; the old state stays in force"
                        );
                    }
                }
            }
        });
        Ok(Self {
            current,
            _poller: AbortOnDropHandle::new(poller),
        })
    }

    pub fn current(&self) -> Arc<T> {
        self.current.borrow().clone()
    }
}
