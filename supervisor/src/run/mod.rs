//! One run: start the program, move its bytes, hold it to its limits, and report.

mod cpu_wait;
mod usage;

use std::{
    collections::HashSet,
    io,
    os::fd::OwnedFd,
    time::{Duration, Instant},
};

use glovebox_supervisor::message::{
    self, Command, Confinement, Event, Exit, Killed, Launch, Mode, Report, StopCause, Stream,
};
use rustix::{
    event::{PollFd, PollFlags},
    stdio::{stdin, stdout},
};

use self::usage::UsageTracker;
pub use self::usage::{CHECK_INTERVAL, DISK_SLACK_BYTES};
use crate::{
    leftovers::Leftovers,
    link::Link,
    meter::Meter,
    process::{self, OomScore, Process},
    pump::Pump,
    standby::Standby,
    stdin_file::StdinFile,
    system::{self, kill, reap},
};

/// How long an interrupted interpreter has to give up its snippet before it is killed.
pub const INTERRUPT_GRACE: Duration = Duration::from_millis(700);
const WARM_UP_TIME: Duration = Duration::from_secs(30);
const ALL_PROCESSES: i32 = -1;
/// A stopped run's processes can fork while they are being killed one by one.
const KILL_ROUNDS: usize = 100;

/// The state that is kept from run to run.
pub struct Runner {
    meter: Meter,
    oom_score: OomScore,
    child_signals: OwnedFd,
    interpreter: Option<Process>,
    standby: Option<Standby>,
    leftovers: Leftovers,
    pub stdin_file: StdinFile,
}

struct Run<'a> {
    launch: &'a Launch,
    process: Process,
    pump: Pump,
    usage: UsageTracker,
    exit: Option<Exit>,
    stopped: Option<StopCause>,
    kill_at: Option<Instant>,
    /// The processes that a session's earlier runs have left.
    earlier: HashSet<i32>,
    /// How many of those were killed with this run.
    others_killed: u32,
}

impl Runner {
    pub fn new(meter: Meter) -> io::Result<Self> {
        Ok(Self {
            meter,
            oom_score: OomScore::open(),
            child_signals: system::watch_children()?,
            interpreter: None,
            standby: None,
            leftovers: Leftovers::default(),
            stdin_file: StdinFile::default(),
        })
    }

    /// What a live session's supervisor needs of it.
    pub fn into_parts(mut self) -> (Meter, OomScore, OwnedFd) {
        self.dismiss_standby();
        (self.meter, self.oom_score, self.child_signals)
    }

    pub fn confinement(&self) -> Confinement {
        self.meter.cgroup.confinement()
    }

    pub fn run(&mut self, launch: &Launch, link: &mut Link) -> io::Result<()> {
        self.reap_ended(None);
        let stdin_file = self.stdin_file.finish(launch)?;
        let new_interpreter = launch.mode == Mode::Interpreter && self.interpreter.is_none();
        let mut killed = Killed::default();
        let earlier = match launch.mode {
            Mode::Alone => HashSet::new(),
            // A standby is no caller's process, and is about to be killed.
            _ => process::others()
                .filter(|_| self.standby.is_none())
                .collect(),
        };
        let (mut usage, started) = match self.start_warm(launch) {
            Some((usage, process)) => (usage, Ok(process)),
            None => (
                UsageTracker::begin(&self.meter, launch),
                self.start(launch, stdin_file),
            ),
        };
        let (exit, stopped) = match started {
            Ok(process) => {
                let pump = Pump::default();
                let mut run = Run {
                    launch,
                    process,
                    pump,
                    usage,
                    exit: None,
                    stopped: None,
                    kill_at: None,
                    earlier,
                    others_killed: 0,
                };
                let exit = self.supervise(&mut run, link)?;
                run.usage.stop_clock();
                self.clean_up(&mut run);
                run.pump.drain(&run.process, &mut link.outbox)?;
                killed.with_run = run.others_killed;
                if exit == Exit::Finished && run.exit == Some(exit) {
                    self.interpreter = Some(run.process);
                } else if launch.mode != Mode::Alone {
                    self.leftovers.adopt(run.process);
                }
                usage = run.usage;
                (exit, run.stopped)
            }
            Err(error) => (process::not_started(&error), None),
        };
        let report = Report {
            interpreter_alive: self.interpreter.is_some(),
            new_interpreter,
            killed,
            ..usage.report(&self.meter, exit, stopped)
        };
        link.send(&Event::Ended(report), &[])
    }

    /// A command that fails only leaves the container as cold as it was.
    pub fn warm_up(&mut self, launch: &Launch, link: &Link) -> io::Result<()> {
        if !link.has_unread()
            && let Ok(_pipes) = Process::spawn(launch, None, &self.oom_score)
        {
            let mut waits = [
                PollFd::from_borrowed_fd(stdin(), PollFlags::IN),
                PollFd::new(&self.child_signals, PollFlags::IN),
            ];
            system::poll(&mut waits, Some(WARM_UP_TIME))?;
            kill_all();
        }
        Ok(())
    }

    /// Starts a standby in an idle container, unless a run is already on its way. Nothing waits for
    /// it: if it is not ready in time, the program starts anew.
    pub fn start_standby(&mut self, launch: &Launch, link: &Link) -> io::Result<()> {
        if !link.has_unread() && !system::is_readable(link.input, Some(Duration::ZERO))? {
            let stdin_file = self.stdin_file.for_process(launch)?;
            self.standby = Standby::spawn(launch, stdin_file, &self.oom_score).ok();
        }
        Ok(())
    }

    /// Must come before a caller's file is written. A standby that is still starting could load it.
    pub fn dismiss_unready_standby(&mut self) {
        if self.standby.as_mut().is_some_and(|it| !it.is_ready()) {
            self.dismiss_standby();
        }
    }

    pub fn dismiss_standby(&mut self) {
        if self.standby.take().is_some() {
            kill_all();
        }
    }

    /// Gets a new cell's standby. If that fails, the cell is left with no process but us.
    pub fn await_standby(
        &mut self,
        source: &message::Standby,
        fork_socket: Option<OwnedFd>,
    ) -> io::Result<()> {
        let (message::Standby::Started(launch) | message::Standby::Forked(launch)) = source;
        let stdin_file = self.stdin_file.for_process(launch)?;
        let standby = match source {
            message::Standby::Started(_) => {
                Standby::spawn(launch, stdin_file, &self.oom_score).ok()
            }
            message::Standby::Forked(_) => {
                Standby::adopt(fork_socket, stdin_file, self.meter.outside_memory())?
            }
        };
        self.standby = standby.and_then(Standby::once_ready);
        if self.standby.is_none() {
            kill_all();
        }
        Ok(())
    }

    /// Hands `launch` to the standby. If there is one and it cannot become the program, it is killed.
    fn start_warm(&mut self, launch: &Launch) -> Option<(UsageTracker, Process)> {
        let standby = self.standby.take()?;
        let accepted = launch.suits_standby.then(|| {
            let mut usage = UsageTracker::begin(&self.meter, launch);
            let (process, head_start) = standby.hand_over(&launch.argv)?;
            usage.leave_out(head_start);
            Some((usage, process))
        });
        accepted.flatten().or_else(|| {
            kill_all();
            None
        })
    }

    fn start(&mut self, launch: &Launch, stdin_file: Option<OwnedFd>) -> io::Result<Process> {
        let process = match self
            .interpreter
            .take_if(|_| launch.mode == Mode::Interpreter)
        {
            Some(mut interpreter) => {
                interpreter.reopen_stdin()?;
                interpreter
            }
            None => Process::spawn(launch, stdin_file, &self.oom_score)?,
        };
        if launch.mode != Mode::Alone {
            kill(ALL_PROCESSES, libc::SIGCONT);
        }
        Ok(process)
    }

    fn supervise(&mut self, run: &mut Run<'_>, link: &mut Link) -> io::Result<Exit> {
        loop {
            while run.exit.is_none()
                && let Some((command, data)) = link.buffered()?
            {
                run.handle(command, &data, &self.meter, link)?;
            }
            if let Some(exit) = run.exit {
                return Ok(exit);
            }
            let wake_at = run.kill_at.unwrap_or(run.usage.next_check);
            let timeout = wake_at.saturating_duration_since(Instant::now());
            if self.poll_once(run, link, timeout)? {
                // A process's counts go when it is reaped.
                run.usage.sample_cpu_wait(&self.meter);
                self.reap_ended(Some(run));
            }
            if run.exit.is_some() || Instant::now() < wake_at {
                continue;
            }
            if run.kill_at.take().is_some() {
                run.kill();
            } else if let Some(cause) = run.usage.check(&self.meter) {
                run.stop(cause);
            }
        }
    }

    /// Waits up to `timeout` for bytes to move, and moves them. Says whether a child has ended.
    fn poll_once(
        &mut self,
        run: &mut Run<'_>,
        link: &mut Link,
        timeout: Duration,
    ) -> io::Result<bool> {
        run.pump.feed(&mut run.process, &mut link.outbox);
        link.flush()?;
        let mut waits = vec![
            PollFd::from_borrowed_fd(stdin(), PollFlags::IN),
            PollFd::new(&self.child_signals, PollFlags::IN),
        ];
        // While the link is backed up the program's pipes fill, and that is what slows it.
        let reading = !link.is_backed_up();
        if reading {
            waits.extend(run.process.output_waits());
        } else {
            waits.push(PollFd::from_borrowed_fd(stdout(), PollFlags::OUT));
        }
        waits.extend(run.pump.input_waits(&run.process));
        waits.extend(self.leftovers.waits());
        system::poll(&mut waits, Some(timeout))?;
        let ready: Vec<bool> = waits.iter().map(|it| !it.revents().is_empty()).collect();

        if ready[0] {
            link.fill()?;
        }
        if reading {
            let outputs = ready[2..].iter().copied();
            run.pump
                .read_outputs(&mut run.process, outputs, &mut link.outbox);
        }
        self.leftovers.discard();
        Ok(ready[1])
    }

    /// Kills every process that is left or, in a session, suspends them until the next run.
    fn clean_up(&mut self, run: &mut Run<'_>) {
        if run.launch.mode == Mode::Alone {
            kill(ALL_PROCESSES, libc::SIGKILL);
            while let Ok(Some(child)) = reap(0) {
                run.usage.note_peak(child.peak_memory_bytes);
            }
            return;
        }
        kill(ALL_PROCESSES, libc::SIGSTOP);
        run.usage.note_memory(self.meter.anonymous_memory());
        // After a limit, what is left may be what broke it, and would break the next run too.
        if run.stopped.is_some() || run.usage.denied_a_process(&self.meter) {
            if run.stopped.is_none() {
                run.note_earlier_survivors();
            }
            for _ in 0..KILL_ROUNDS {
                self.reap_ended(Some(run));
                let idle = self.interpreter.as_ref().map(|interpreter| interpreter.pid);
                let spared = idle.or((run.exit == Some(Exit::Finished)).then_some(run.process.pid));
                let leftovers: Vec<i32> = process::others()
                    .filter(|pid| Some(*pid) != spared)
                    .collect();
                if leftovers.is_empty() {
                    break;
                }
                for pid in leftovers {
                    kill(pid, libc::SIGKILL);
                }
                std::thread::sleep(Duration::from_millis(1));
            }
            // The interpreter's own loss is reported as such.
            let idle = self.interpreter.as_ref().map(|interpreter| interpreter.pid);
            run.earlier
                .retain(|pid| *pid != run.process.pid && Some(*pid) != idle);
            run.others_killed = run.earlier.len().try_into().unwrap_or(u32::MAX);
        }
        self.reap_ended(Some(run));
    }

    fn reap_ended(&mut self, mut run: Option<&mut Run<'_>>) {
        system::clear_child_signals(&self.child_signals);
        while let Ok(Some(child)) = reap(libc::WNOHANG) {
            if let Some(ended) = self.interpreter.take_if(|it| it.pid == child.pid) {
                self.leftovers.adopt(ended);
            }
            if let Some(run) = run.as_mut() {
                run.usage.note_peak(child.peak_memory_bytes);
                if child.pid == run.process.pid {
                    run.exit = Some(child.exit);
                }
            }
        }
    }
}

/// Kills every process but us, and waits until they are gone.
fn kill_all() {
    kill(ALL_PROCESSES, libc::SIGKILL);
    while let Ok(Some(_)) = reap(0) {}
}

impl Run<'_> {
    fn handle(
        &mut self,
        command: Command,
        data: &[u8],
        meter: &Meter,
        link: &mut Link,
    ) -> io::Result<()> {
        match command {
            Command::Input(port) => self.pump.push(port, data),
            Command::CloseStdin => self.pump.close_stdin(&self.process),
            Command::Signal(signal) => self.process.signal(signal),
            Command::Resize(size) => self.process.resize(size),
            Command::Stop => self.stop(StopCause::Asked),
            Command::AskTimes => link.queue(&self.usage.times(meter), &[]),
            Command::AskActivity => {
                let mut open = self.process.outputs.iter().map(|(stream, _)| *stream);
                let closed_stdout = open.all(|stream| stream != Stream::Stdout);
                link.queue(&self.usage.activity(meter, closed_stdout), &[]);
            }
            Command::Finish => {
                self.usage.sample_cpu_wait(meter);
                self.exit = Some(Exit::Finished);
            }
            _ => {
                return Err(io::Error::other(
                    "a command that is not for a running program",
                ));
            }
        }
        Ok(())
    }

    fn stop(&mut self, cause: StopCause) {
        if self.stopped.is_some() {
            return;
        }
        self.stopped = Some(cause);
        self.note_earlier_survivors();
        if self.launch.mode == Mode::Interpreter {
            self.process.signal(libc::SIGINT);
            self.kill_at = Some(Instant::now() + INTERRUPT_GRACE);
        } else {
            self.kill();
        }
    }

    /// Forgets the earlier processes that have ended by themselves.
    fn note_earlier_survivors(&mut self) {
        if !self.earlier.is_empty() {
            self.earlier = &self.earlier & &process::others().collect();
        }
    }

    fn kill(&self) {
        let alone = self.launch.mode == Mode::Alone;
        kill(
            if alone {
                ALL_PROCESSES
            } else {
                -self.process.pid
            },
            libc::SIGKILL,
        );
    }
}
