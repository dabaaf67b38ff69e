//! What the pool needs from the engine and from a sandbox. The pool's tests implement both traits
//! without Docker.

use crate::{
    engine::Engine,
    sandbox::{Sandbox, SandboxError, Shape},
};

/// Starts sandboxes.
pub trait Launcher: Send + Sync + 'static {
    type Sandbox: IdleSandbox;

    fn launch(
        &self,
        shape: &Shape,
    ) -> impl Future<Output = Result<Self::Sandbox, SandboxError>> + Send;
}

/// A sandbox that waits for a job. Dropping it destroys it.
pub trait IdleSandbox: Send + 'static {
    fn shape(&self) -> &Shape;

    fn is_alive(&mut self) -> bool;

    fn warm_up(&mut self);

    /// Changes its limits to those of a shape that its own [can become](Shape::can_become).
    fn reshape(&mut self, shape: &Shape) -> impl Future<Output = Result<(), SandboxError>> + Send;
}

impl Launcher for Engine {
    type Sandbox = Sandbox;

    async fn launch(&self, shape: &Shape) -> Result<Sandbox, SandboxError> {
        Sandbox::start(self, shape).await
    }
}

impl IdleSandbox for Sandbox {
    fn shape(&self) -> &Shape {
        Sandbox::shape(self)
    }

    fn is_alive(&mut self) -> bool {
        Sandbox::is_alive(self)
    }

    fn warm_up(&mut self) {
        Sandbox::warm_up(self);
    }

    async fn reshape(&mut self, shape: &Shape) -> Result<(), SandboxError> {
        Sandbox::reshape(self, shape).await
    }
}
