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

/// A sandbox that is one of the cells that its container holds in turn.
pub trait CellHolder: IdleSandbox {
    /// How many programs its container has started.
    fn runs(&self) -> u32;

    fn idle_memory_bytes(&self) -> u64;

    /// Destroys the current cell, and waits until the next is ready.
    fn new_cell(&mut self) -> impl Future<Output = Result<(), SandboxError>> + Send;
}

impl CellHolder for Sandbox {
    fn runs(&self) -> u32 {
        Sandbox::runs(self)
    }

    fn idle_memory_bytes(&self) -> u64 {
        Sandbox::idle_memory_bytes(self)
    }

    async fn new_cell(&mut self) -> Result<(), SandboxError> {
        Sandbox::new_cell(self).await
    }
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
