//! Work on files that is done in small steps, so that a live session's other calls go on meanwhile.

use glovebox_supervisor::message::Event;
use rustix::io::Errno;

use crate::buffers::Outbox;

/// Each call takes one step, and queues its events.
pub type Task = Box<dyn FnMut(&mut Outbox) -> Result<Step, Failure>>;

#[derive(PartialEq, Eq)]
pub enum Step {
    More,
    Done,
}

/// Why a task ends early.
pub struct Failure {
    pub errno: Errno,
    /// Beneath the path of the task's command.
    pub path: Vec<u8>,
    pub at_destination: bool,
}

/// For a command whose work is already done.
pub fn done() -> Task {
    Box::new(|_| Ok(Step::Done))
}

impl Failure {
    pub fn at(path: &[u8], errno: Errno) -> Self {
        Self {
            errno,
            path: path.into(),
            at_destination: false,
        }
    }

    pub fn at_destination(errno: Errno) -> Self {
        Self {
            at_destination: true,
            ..errno.into()
        }
    }

    pub fn report(&self, outbox: &mut Outbox) {
        let event = Event::Failed {
            errno: self.errno.raw_os_error(),
            at_destination: self.at_destination,
        };
        outbox.queue(&event, &self.path);
    }
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::at(&[], errno)
    }
}
