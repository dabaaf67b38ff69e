//! A sandbox in the hands of a job.

use std::ops::{Deref, DerefMut};

use super::Sandbox;

type GiveBack = Box<dyn FnOnce(Sandbox) + Send + Sync>;

/// Dropping it ends everything that runs in the sandbox: it destroys the container, or gives it back
/// to be emptied.
pub struct SandboxGuard {
    /// Taken only by what consumes the guard.
    sandbox: Option<Sandbox>,
    give_back: Option<GiveBack>,
}

impl SandboxGuard {
    pub fn lent(sandbox: Sandbox, give_back: impl FnOnce(Sandbox) + Send + Sync + 'static) -> Self {
        Self {
            sandbox: Some(sandbox),
            give_back: Some(Box::new(give_back)),
        }
    }

    pub fn into_inner(mut self) -> Sandbox {
        self.sandbox.take().expect("a guard has its sandbox")
    }
}

impl From<Sandbox> for SandboxGuard {
    fn from(sandbox: Sandbox) -> Self {
        Self {
            sandbox: Some(sandbox),
            give_back: None,
        }
    }
}

impl Deref for SandboxGuard {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        self.sandbox.as_ref().expect("a guard has its sandbox")
    }
}

impl DerefMut for SandboxGuard {
    fn deref_mut(&mut self) -> &mut Sandbox {
        self.sandbox.as_mut().expect("a guard has its sandbox")
    }
}

impl Drop for SandboxGuard {
    fn drop(&mut self) {
        if let Some((give_back, sandbox)) = self.give_back.take().zip(self.sandbox.take()) {
            give_back(sandbox);
        }
    }
}
