//! One run in a live session. Whatever ends it touches only its own processes.

use std::{
    io,
    time::{Duration, Instant},
};

use glovebox_supervisor::{
    HOME_DIR,
    message::{Command, Event, Exit, Launch, Mode, Report, StopCause},
};

use super::{family::Family, host::Host, usage::UsageTracker};
use crate::{
    buffers::Outbox,
    process::{Process, not_started},
    pump::Pump,
    run::{CHECK_INTERVAL, INTERRUPT_GRACE},
    system::kill,
};

/// How a shell reports a child that SIGKILL has ended.
const KILLED_CHILD: Exit = Exit::Code(128 + libc::SIGKILL);

pub struct Run {
    pub mode: Mode,
    pub family: Family,
    pub process: Process,
    pub pump: Pump,
    pub usage: UsageTracker,
    pub exit: Option<Exit>,
    new_interpreter: bool,
    stopped: Option<StopCause>,
    next_check: Instant,
    kill_at: Option<Instant>,
}

impl Run {
    /// A snippet goes to `interpreter`, if there is one. If it cannot start, the run has its `exit`.
    pub fn start(
        mut launch: Launch,
        family: Family,
        interpreter: Option<Process>,
        host: &Host,
    ) -> Self {
        let idle = interpreter.as_ref().map(|it| it.pid);
        let usage = UsageTracker::begin(host, &launch, family, idle);
        family.mark(idle);
        let started = match interpreter {
            Some(mut interpreter) => interpreter.reopen_stdin().map(|()| interpreter),
            None => {
                // Only we know the image's own PATH.
                let path = std::env::var("PATH").unwrap_or_default();
                launch
                    .env
                    .insert(0, ("PATH".into(), format!("{HOME_DIR}/.local/bin:{path}")));
                Process::spawn(&launch, None, &host.oom_score)
            }
        };
        Self {
            mode: launch.mode,
            family,
            exit: started.as_ref().err().map(not_started),
            process: started.unwrap_or_default(),
            pump: Pump::default(),
            usage,
            new_interpreter: launch.mode == Mode::Interpreter && idle.is_none(),
            stopped: None,
            next_check: Instant::now() + CHECK_INTERVAL.min(launch.cpu_time),
            kill_at: None,
        }
    }

    pub fn handle(&mut self, command: &Command, data: &[u8], outbox: &mut Outbox) {
        match *command {
            Command::Input(port) => self.pump.push(port, data),
            Command::CloseStdin => self.pump.close_stdin(&self.process),
            Command::Signal(libc::SIGKILL) => self.kill(),
            Command::Signal(signal) => self.signal(signal),
            Command::Resize(size) => self.process.resize(size),
            Command::Stop => self.stop(StopCause::Asked),
            Command::Finish => self.exit = Some(Exit::Finished),
            // Runs here compete with their session's other processes, so no wait is excused.
            Command::AskTimes => {
                let (run, waited) = (self.usage.started.elapsed(), Duration::ZERO);
                outbox.queue(&Event::Times { run, waited }, &[]);
            }
            _ => {}
        }
    }

    /// When [`Self::check`] is next due. A detached run may sleep for hours, so it is checked only
    /// when the session's load is.
    pub fn next_check(&self) -> Option<Instant> {
        (self.mode != Mode::Detached).then_some(self.next_check)
    }

    pub fn check(&mut self, host: &Host) {
        self.next_check = Instant::now() + CHECK_INTERVAL;
        if self.kill_at.take_if(|at| *at <= Instant::now()).is_some() {
            self.kill();
        } else if let Some(cause) = self.usage.check(host) {
            self.stop(cause);
        }
    }

    pub fn kill(&self) {
        // An interpreter's group has the processes of earlier snippets too.
        let target = if self.mode == Mode::Interpreter {
            self.process.pid
        } else {
            kill(-self.process.pid, libc::SIGSTOP);
            -self.process.pid
        };
        self.family.kill(None);
        kill(target, libc::SIGKILL);
    }

    /// Reports the run's `exit`. Gives its process back, if that is an interpreter that lives on.
    pub fn finish(
        mut self,
        exit: Exit,
        host: &mut Host,
        outbox: &mut Outbox,
    ) -> io::Result<Option<Process>> {
        let interpreter_alive = exit == Exit::Finished;
        // It can end between two checks with a limit broken.
        let stopped = self.stopped.or(self.usage.check(host));
        let usage = self.usage.total();
        if stopped.is_some() {
            self.family
                .kill(interpreter_alive.then_some(self.process.pid));
        }
        let out_of_memory = matches!(exit, Exit::Signal(libc::SIGKILL) | KILLED_CHILD)
            && self.stopped.is_none()
            && self.usage.saw_an_oom_kill(host);
        let report = Report {
            exit,
            stopped,
            usage,
            out_of_memory,
            denied_a_process: self.usage.saw_a_denied_fork(host),
            disk_full: self.usage.disk_was_full,
            interpreter_alive,
            new_interpreter: self.new_interpreter,
            warm_start: false,
            killed: host.take_killed(out_of_memory),
        };
        self.pump.drain(&self.process, outbox)?;
        outbox.queue(&Event::Ended(report), &[]);
        if interpreter_alive {
            return Ok(Some(self.process));
        }
        host.leftovers.adopt(self.process);
        Ok(None)
    }

    fn signal(&self, signal: i32) {
        if self.mode == Mode::Interpreter {
            self.family.signal(signal);
        } else {
            self.process.signal(signal);
        }
    }

    fn stop(&mut self, cause: StopCause) {
        if self.stopped.is_some() {
            return;
        }
        self.stopped = Some(cause);
        if self.mode == Mode::Interpreter {
            self.signal(libc::SIGINT);
            self.kill_at = Some(Instant::now() + INTERRUPT_GRACE);
        } else {
            self.kill();
        }
    }
}
