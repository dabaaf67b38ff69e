//! What `glovebox doctor` finds out about this machine's executor.

use super::{Config, StartError, executor::Executor};
use crate::engine::{EMBEDDED_INSTANCE, EngineInfo};

pub struct Diagnosis {
    pub engine: EngineInfo,
    /// The language whose image was started and checked, or `None` if there is no image yet.
    pub self_test: Result<Option<String>, StartError>,
}

/// Makes the checks that an executor makes when it starts.
pub async fn diagnose(mut config: Config) -> Result<Diagnosis, StartError> {
    config.engine.instance = None;
    config.pool.warm.clear();
    let executor = Executor::new(config, EMBEDDED_INSTANCE).await?;
    let self_test = executor
        .self_test()
        .await
        .map(|language| language.map(String::from));
    executor.shut_down().await;
    Ok(Diagnosis {
        engine: executor.engine_info.clone(),
        self_test,
    })
}
