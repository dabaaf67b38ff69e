//! A sandbox that is a cell, in a container that holds one after another.

use glovebox_common::text::quote;
use glovebox_supervisor::message::{CellSpec, Command, Event, Reserve};

use super::{NoCells, Sandbox, SandboxError, Shape};
use crate::engine::{Attachment, Engine, EngineError, Resources};

/// The most that a container may use outside its cells. A fork server has this room to start in.
const MAX_RESERVE: Reserve = Reserve {
    memory_bytes: 2 << 30,
    processes: 64,
};

/// Starting a container takes as long as making some dozens of cells. For fewer runs than this, it is
/// quicker to wait for each cell than to have a second container make the next one meanwhile.
pub const RUNS_WORTH_A_SPARE: usize = 32;

impl Sandbox {
    /// Starts a container for cells, and waits until its first cell is ready.
    pub(super) async fn start_cells(engine: &Engine, shape: &Shape) -> Result<Self, SandboxError> {
        if engine.uses_gvisor() {
            return Err(NoCells::Gvisor.into());
        }
        let roomy = Shape {
            resources: with_reserve(shape.resources, MAX_RESERVE).to_start(),
            ..shape.clone()
        };
        let started = Self::start_container(engine, &roomy, Attachment::Cells).await;
        let mut sandbox = started.map_err(blame_apparmor)?;
        let spec = CellSpec {
            disk_bytes: shape.disk_bytes,
            standby: shape.standby.as_ref().map(|standby| standby.in_cells()),
        };
        sandbox.queue(&Command::HoldCells(spec), &[]);
        let (event, said) = sandbox.reply().await?;
        let said = String::from_utf8_lossy(&said);
        let reserve = match event {
            Event::Reserved(reserve) if fits(reserve) => reserve,
            Event::NoCells => return Err(NoCells::Refused(said.into()).into()),
            _ => return Err(SandboxError::Unexpected),
        };
        if !said.is_empty() {
            let (image, cause) = (&shape.image.id, quote(&said));
            tracing::warn!(image, %cause, "a warm start failed; its runs start anew");
        }
        sandbox
            .set_resources(with_reserve(shape.resources, reserve))
            .await?;
        sandbox.shape.clone_from(shape);
        sandbox.standby.clone_from(&shape.standby);
        sandbox.new_cell().await?;
        Ok(sandbox)
    }

    /// Destroys the current cell, whatever it is doing, and waits until the next is ready.
    pub async fn new_cell(&mut self) -> Result<(), SandboxError> {
        if self.faulty {
            return Err(SandboxError::Unexpected);
        }
        self.queue(&Command::NewCell, &[]);
        let ready = async {
            loop {
                // What comes before is the old cell's.
                if let (Event::CellReady { memory_bytes }, _) = self.link.receive().await? {
                    return Ok(memory_bytes);
                }
            }
        };
        let ready = tokio::time::timeout(self.container.engine().timeout(), ready).await;
        self.idle_memory_bytes = ready.unwrap_or(Err(SandboxError::Timeout))?;
        self.unanswered = 0;
        Ok(())
    }

    pub fn idle_memory_bytes(&self) -> u64 {
        self.idle_memory_bytes
    }
}

/// What is outside the cells is not the program's, so the container gets it on top of the run's limits.
fn with_reserve(resources: Resources, reserve: Reserve) -> Resources {
    Resources {
        memory_bytes: resources.memory_bytes + reserve.memory_bytes,
        processes: resources.processes + reserve.processes,
        ..resources
    }
}

fn fits(reserve: Reserve) -> bool {
    reserve.memory_bytes <= MAX_RESERVE.memory_bytes && reserve.processes <= MAX_RESERVE.processes
}

/// The engine has no call that says which profiles are loaded. Its runtime names AppArmor when it
/// cannot apply one.
fn blame_apparmor(error: SandboxError) -> SandboxError {
    match &error {
        SandboxError::Engine(EngineError::Rejected { message, .. })
            if message.to_lowercase().contains("apparmor") =>
        {
            NoCells::AppArmor.into()
        }
        _ => error,
    }
}
