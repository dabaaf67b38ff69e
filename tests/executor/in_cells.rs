//! The tests of isolation, of limits and of what programs can do, once more with every run in a cell.

#![allow(clippy::duplicate_mod, reason = "the same tests run in both modes")]

#[path = "batch.rs"]
mod batch;
#[path = "collect.rs"]
mod collect;
#[path = "crowd.rs"]
mod crowd;
#[path = "interact.rs"]
mod interact;
#[path = "interactors.rs"]
mod interactors;
#[path = "isolation.rs"]
mod isolation;
#[path = "languages.rs"]
mod languages;
#[path = "limits.rs"]
mod limits;
#[path = "machine.rs"]
mod machine;
#[path = "more_languages.rs"]
mod more_languages;
#[path = "streams.rs"]
mod streams;

mod prelude {
    use std::{ops::Deref, process::Command};

    use tempfile::NamedTempFile;

    pub use crate::prelude::*;

    pub const ISOLATION: pb::Isolation = pb::Isolation::Cell;
    const POLICY: &str = "version = 1
        callers.'*' = { rpcs = ['*'], languages = ['*'], isolation = 'cell' }";

    /// An executor whose operator has chosen cells for every caller.
    pub struct Executor {
        executor: crate::executor::Executor,
        _policy: NamedTempFile,
    }

    impl Executor {
        pub fn start(config: &str) -> Self {
            Self::start_with(command(env!("CARGO_BIN_EXE_glovebox-executor")), config)
        }

        pub fn start_with(command: Command, config: &str) -> Self {
            let policy = NamedTempFile::new().unwrap();
            std::fs::write(&policy, POLICY).unwrap();
            let config = format!(
                "policy.file = {:?}\ncells.idle_timeout = '3s'\n{config}",
                policy.path()
            );
            Self {
                executor: crate::executor::Executor::start_with(command, &config),
                _policy: policy,
            }
        }

        pub async fn run(&self, request: pb::ExecuteRequest) -> Run {
            let run = self.executor.run(request).await;
            assert_eq!(run.result.isolation(), ISOLATION, "{run:?}");
            run
        }
    }

    impl Deref for Executor {
        type Target = crate::executor::Executor;

        fn deref(&self) -> &Self::Target {
            &self.executor
        }
    }
}
