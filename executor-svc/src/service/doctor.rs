//! What `glovebox doctor` finds out about this machine's executor.

use super::{Config, StartError, executor::Executor};
use crate::{
    engine::{EMBEDDED_INSTANCE, EngineInfo},
    limits::Limits,
    sandbox::SandboxSpec,
};

pub struct Diagnosis {
    pub engine: EngineInfo,
    /// The language whose image was started and checked, or `None` if there is no image yet.
    pub self_test: Result<Option<String>, StartError>,
    /// Whether a cell could be made, or else why not and what to do. `None` if no container started.
    pub cells: Option<Result<(), String>>,
}

/// Makes the checks that an executor makes when it starts, and tries a cell.
pub async fn diagnose(mut config: Config) -> Result<Diagnosis, StartError> {
    config.engine.instance = None;
    config.pool.warm.clear();
    let executor = Executor::new(config, EMBEDDED_INSTANCE).await?;
    let self_test = executor.self_test().await;
    let mut cells = None;
    if let Ok(Some(language)) = self_test {
        let limits = Limits::RUN.capped(&executor.ceiling);
        let tried = executor
            .cells
            .try_one(SandboxSpec::new(language, &limits))
            .await;
        cells = Some(tried.map_err(|error| error.to_string()));
    }
    executor.shut_down().await;
    Ok(Diagnosis {
        engine: executor.engine_info.clone(),
        self_test: self_test.map(|language| language.map(|it| it.name.clone())),
        cells,
    })
}
