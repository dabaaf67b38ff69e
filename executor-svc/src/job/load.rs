//! Gets a sandbox with a program's files in it.

use std::sync::Arc;

use glovebox_supervisor::message::{Command, Root};

use crate::{
    error::Error,
    executor::Executor,
    language::Language,
    limits::Limits,
    reuse::ReuseKey,
    sandbox::{File, NetworkSettings, Sandbox, SandboxError},
};

/// Containers that are tried before the call fails. No code has run, so trying another is safe.
const ATTEMPTS: usize = 4;

#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub language: &'a Language,
    pub limits: &'a Limits,
    pub network: Option<&'a Arc<NetworkSettings>>,
    pub reuse_key: Option<&'a ReuseKey>,
    pub work: &'a [&'a [File]],
    /// If this is not empty, there is a build directory, even one with no files.
    pub build: &'a [&'a [File]],
}

impl<'a> Load<'a> {
    pub fn new(language: &'a Language, limits: &'a Limits) -> Self {
        Self {
            language,
            limits,
            network: None,
            reuse_key: None,
            work: &[],
            build: &[],
        }
    }

    /// Fills `wiped` if there is one and it is still alive, and otherwise another sandbox.
    pub async fn into_sandbox(
        self,
        executor: &Executor,
        mut wiped: Option<Sandbox>,
    ) -> Result<Sandbox, Error> {
        let mut attempts_left = ATTEMPTS;
        loop {
            attempts_left -= 1;
            let attempt = async {
                let mut sandbox = match wiped.take() {
                    Some(sandbox) => sandbox,
                    None => self.find(executor).await?,
                };
                self.fill(&mut sandbox).await?;
                Ok(sandbox)
            };
            match attempt.await {
                Err(Error::Sandbox(SandboxError::Closed(cause))) if attempts_left > 0 => {
                    tracing::debug!(cause, "a container was gone; taking another");
                }
                // The image was replaced and removed since we last looked.
                Err(Error::Engine(error)) if error.is_not_found() && attempts_left > 0 => {
                    executor.follow_images().await?
                }
                outcome => return outcome,
            }
        }
    }

    pub async fn fill(&self, sandbox: &mut Sandbox) -> Result<(), Error> {
        if !self.build.is_empty() {
            sandbox.queue(&Command::ClearBuild, &[]);
        }
        for (root, groups) in [(Root::Work, self.work), (Root::Build, self.build)] {
            for files in groups {
                sandbox.put(root, files).await?;
            }
        }
        sandbox.sync().await
    }

    async fn find(&self, executor: &Executor) -> Result<Sandbox, Error> {
        let shape = executor
            .shape(self.language, self.limits, self.network)
            .await?;
        match self
            .reuse_key
            .and_then(|key| executor.reuse.take(key, &shape))
        {
            Some(sandbox) => {
                crate::metrics::took_sandbox("reused");
                Ok(sandbox)
            }
            None => executor.fresh_sandbox(&shape).await,
        }
    }
}
