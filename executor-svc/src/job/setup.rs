//! Gets a sandbox with a program's files in it.

use glovebox_supervisor::message::{Command, Root};

use crate::sandbox::{File, Sandbox, SandboxError, SandboxGuard, SandboxProvider, SandboxSpec};

/// Sandboxes that are tried before the call fails. No code has run, so trying another is safe.
const ATTEMPTS: usize = 4;

/// The files that a sandbox must have before a program starts, in groups.
#[derive(Clone, Copy, Default)]
pub struct InitialFiles<'a> {
    pub work: &'a [&'a [File]],
    /// If this is not empty, there is a build directory, even one with no files.
    pub build: &'a [&'a [File]],
}

impl InitialFiles<'_> {
    /// Writes the files into `wiped` if there is one and it is still alive, and otherwise into a
    /// sandbox from `provider`.
    pub async fn in_sandbox(
        self,
        provider: &dyn SandboxProvider,
        spec: SandboxSpec<'_>,
        mut wiped: Option<SandboxGuard>,
    ) -> Result<SandboxGuard, SandboxError> {
        let mut attempts_left = ATTEMPTS;
        loop {
            attempts_left -= 1;
            let attempt = async {
                let mut sandbox = match wiped.take() {
                    Some(sandbox) => sandbox,
                    None => provider.acquire(spec).await?,
                };
                self.write(&mut sandbox).await?;
                Ok(sandbox)
            };
            match attempt.await {
                Err(SandboxError::Closed(cause)) if attempts_left > 0 => {
                    tracing::debug!(cause, "a container was gone; taking another");
                }
                outcome => return outcome,
            }
        }
    }

    pub async fn write(self, sandbox: &mut Sandbox) -> Result<(), SandboxError> {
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
}
