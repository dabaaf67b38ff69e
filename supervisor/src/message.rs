//! What the executor and the supervisor say to each other. "Data" is the frame's raw bytes.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The most input that the executor sends ahead of [`Event::Taken`]. The supervisor can then always
/// read its own stdin, and so always sees a `Stop` or the executor's end.
pub const INPUT_WINDOW_BYTES: usize = 256 << 10;
/// The most that the supervisor sends on a channel ahead of [`Command::Credit`]. A call whose client
/// is slow then holds up no other.
pub const CHANNEL_WINDOW_BYTES: usize = 256 << 10;

/// The `errno` for a path that leads out of the writable directories.
pub const OUTSIDE: i32 = libc::EXDEV;
/// The `errno` for a pipe or a socket where a regular file is needed.
pub const NOT_REGULAR: i32 = libc::ENXIO;

/// Names one of the conversations that share a live session's link. None is used twice.
pub type ChannelId = u64;

/// From the executor.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    /// Begins a file, replacing whatever has its name.
    Create {
        root: Root,
        path: String,
        executable: bool,
    },
    /// Data for the file that was begun last.
    Append,
    /// Removes the file that was begun last, because the rest of it will not come.
    Abandon,
    /// Makes a directory, and those above it.
    MakeDirectory {
        root: Root,
        path: String,
    },
    /// Data for the file that is the next program's [`Stdin::File`].
    AppendStdin,
    /// Empties the build directory, creating it if need be.
    ClearBuild,
    /// Answered by `Synced`.
    Sync,
    /// Answered by an `Entry` for everything but directories, and then `Done`.
    List(Root, Listing),
    /// Answered by `Content` for as long as the file goes, and then `Done`.
    Read {
        root: Root,
        path: String,
    },
    /// Answered by `Described`, `Content` and `Failed` as each says, and then by `Done`.
    Files(FileCommand),
    /// Data is the next part of what an [`FileCommand::Export`] gave. `Sync` reports a failure.
    Import,
    /// Returns the sandbox to its initial state. The supervisor exits if it cannot.
    Wipe,
    /// Answered by output, and then `Ended`.
    Start(Launch),
    /// Prepares an idle container, and sends no events. It runs `command` until that ends, wipes
    /// the sandbox, and starts `standby`. The next command cuts this short.
    WarmUp {
        command: Option<Launch>,
        standby: Option<Launch>,
    },

    /// Turns a new container into one that holds cells. Answered by `Reserved` or `NoCells`. From
    /// then on, every command but `NewCell` goes to the current cell.
    HoldCells(CellSpec),
    /// Destroys the current cell, whatever it is doing, and makes the next. Answered by `CellReady`.
    NewCell,
    /// From a container's supervisor to its new cell's. Answered by `Synced`, once the standby is
    /// ready or has failed.
    AwaitStandby(Standby),

    /// Turns a new container into a live session's. From then on it takes only the next three.
    ServeChannels {
        disk_bytes: u64,
    },
    /// Data is the next bytes of a channel's commands, which are frames themselves. A channel is
    /// like a sandbox's own link, except that its run leaves the other processes alone.
    Channel(ChannelId),
    /// The executor has taken this many more bytes of the channel's events.
    Credit(ChannelId, u32),
    /// Ends a channel, with its run, its connection and the file that it was writing.
    Close(ChannelId),
    /// On a channel: connects to this port on loopback. Answered by `Synced`. The connection then
    /// takes `Input` and `CloseStdin`, and gives `Output` until `Disconnected`.
    Connect(u16),
    /// On a channel: signals the processes that the run of another, closed channel has left.
    SignalLeftovers {
        of: ChannelId,
        signal: i32,
    },

    // The rest act on the current run, and are ignored if it has ended.
    /// Data for the program.
    Input(Port),
    CloseStdin,
    Signal(i32),
    Resize(TerminalSize),
    /// Answered by `Times`.
    AskTimes,
    /// Answered by `Activity`.
    AskActivity,
    /// Ends the run by force.
    Stop,
    /// Ends the run, because the interpreter has said that its snippet is done.
    Finish,
}

impl Command {
    pub fn is_for_a_run(&self) -> bool {
        use Command::{AskActivity, AskTimes, CloseStdin, Finish, Input, Resize, Signal, Stop};
        matches!(
            self,
            Input(_) | CloseStdin | Signal(_) | Resize(_) | AskTimes | AskActivity | Stop | Finish
        )
    }
}

/// Every path is absolute.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileCommand {
    /// Gives one `Described`.
    Stat {
        path: String,
        follow: bool,
    },
    /// Gives a `Described` for each entry, down to `depth` levels.
    List {
        path: String,
        depth: u32,
    },
    /// Gives one `Described`, and then `Content`.
    Read {
        path: String,
        max_bytes: u64,
    },
    MakeDirectories(String),
    Move {
        source: String,
        destination: String,
        overwrite: bool,
    },
    Delete {
        path: String,
        recursive: bool,
    },
    /// Fails unless a program can start there. It need not be a writable directory.
    CheckDirectory(String),
    /// Gives the files of the working, temporary and home directories, as `Content`.
    Export,
}

/// From the supervisor. The executor trusts none of it for its own safety.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// The first frame.
    Ready(Confinement),
    /// With the first failure to write a file since the last `Sync`.
    Synced(Option<WriteFailure>),
    /// Data is the path, which need not be UTF-8.
    Entry(Entry),
    /// Data is its path beneath the command's, which need not be UTF-8.
    Described(FileInfo),
    /// Data is as for `Described`. After an `Export`, it is the whole path.
    Failed {
        errno: i32,
        at_destination: bool,
    },
    Content,
    Done {
        complete: bool,
    },
    Output(Stream),
    /// This many more bytes of input have left the supervisor.
    Taken(u32),
    Ended(Report),
    /// How long the program has run, and how much of that it waited for a processor.
    Times {
        run: Duration,
        waited: Duration,
    },
    Activity(Activity),
    Disconnected,

    // These two come from a live session's supervisor, outside any channel.
    /// Data is the next bytes of a channel's events.
    Channel(ChannelId),
    /// The CPU that the container has lately used while it had only detached runs, or none.
    BackgroundLoad {
        millicores: u32,
    },

    // The rest come from the supervisor of a container that holds cells, and never from a cell.
    /// Data says why there will be no warm start, if one was asked for and failed.
    Reserved(Reserve),
    /// Data says why this host cannot make cells.
    NoCells,
    CellReady {
        /// What the container holds while it is idle.
        memory_bytes: u64,
    },
}

/// What a running program has done so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub cpu_time: Duration,
    pub cpu_wait_time: Duration,
    /// If this is set, all of its stdout has been sent.
    pub closed_stdout: bool,
}

/// What is the same in every cell of a container.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CellSpec {
    pub disk_bytes: u64,
    pub standby: Option<Standby>,
}

/// A runtime that is started ahead of a run, and waits to be given its command line.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Standby {
    /// This command is started in the sandbox.
    Started(Launch),
    /// This command is started once, outside the cells, and forks a standby into each.
    Forked(Launch),
}

/// What a container that holds cells uses outside them. Its limits must be higher by this much.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reserve {
    pub memory_bytes: u64,
    pub processes: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Root {
    Work,
    Build,
    /// For `Create`: the path is absolute, and a file that is there keeps its permissions.
    Writable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Listing {
    Plain,
    /// Waits for the clock to move on, so that any later change gives a new [`Entry::version`].
    Baseline,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Port {
    Stdin,
    /// An interpreter's descriptor 3.
    Requests,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
    /// An interpreter's descriptor 4.
    Replies,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    /// Laid over the image's own environment.
    pub env: Vec<(String, String)>,
    /// Unset, it starts in the working directory.
    pub directory: Option<String>,
    pub mode: Mode,
    pub terminal: Option<TerminalSize>,
    pub stdin: Stdin,
    /// Unset, the container's own limit stays. The largest number means no limit.
    pub stack_bytes: Option<u64>,
    /// Set if the container may hold more than this, to have room for the stdin file.
    pub memory_bytes: Option<u64>,
    pub cpu_time: Duration,
    pub cpu_millicores: u32,
    /// For all the writable directories together.
    pub disk_bytes: u64,
    /// Whether the sandbox's standby was started as this program would be, and so may become it.
    pub suits_standby: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stdin {
    Pipe,
    /// A regular file that has no name, and that the program cannot change.
    File,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mode {
    /// Every process ends with the first one.
    Alone,
    /// In a session: other processes survive the run. Unless the session is live, they are
    /// suspended until the next one.
    Session,
    /// As `Session`, in a live session, for a run that no call waits for.
    Detached,
    /// As `Session`, and the process itself survives too. It is started only if it is not running.
    Interpreter,
}

/// What the supervisor finds when it looks at its own container.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Confinement {
    /// `None` where the cgroup's file cannot be read or sets no limit.
    pub memory_bytes: Option<u64>,
    pub processes: Option<u64>,
    /// Whether CPU time, OOM kills and denied forks can be read from the cgroup.
    pub counters: bool,
    /// Whether a program could make cgroups of its own, or move the supervisor into one.
    pub cgroup_is_writable: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteFailure {
    pub path: String,
    pub errno: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// False for links, pipes, sockets, and directories that cannot be entered.
    pub regular: bool,
    pub executable: bool,
    pub size: u64,
    /// Differs if the file has changed.
    pub version: (u64, Duration),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileInfo {
    pub kind: FileKind,
    pub size: u64,
    /// The permission bits.
    pub mode: u32,
    /// Seconds and nanoseconds since 1970.
    pub modified: (i64, u32),
    pub link_target: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    File,
    Directory,
    Link,
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub exit: Exit,
    /// Why the supervisor ended the run, if it did.
    pub stopped: Option<StopCause>,
    pub usage: Usage,
    pub out_of_memory: bool,
    pub denied_a_process: bool,
    pub disk_full: bool,
    pub interpreter_alive: bool,
    /// Whether an interpreter had to be started for this run.
    pub new_interpreter: bool,
    /// Whether the program ran in a standby.
    pub warm_start: bool,
    pub killed: Killed,
}

/// A session's other processes that have been killed, and that no report has counted yet.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Killed {
    /// With this run, because it reached a limit.
    pub with_run: u32,
    /// By the kernel, at a live session's memory limit.
    pub for_memory: u32,
    /// Because they had filled a live session's process limit.
    pub for_processes: u32,
}

impl Killed {
    pub fn plus(self, more: Self) -> Self {
        Self {
            with_run: self.with_run.saturating_add(more.with_run),
            for_memory: self.for_memory.saturating_add(more.for_memory),
            for_processes: self.for_processes.saturating_add(more.for_processes),
        }
    }

    pub fn total(self) -> u32 {
        self.with_run
            .saturating_add(self.for_memory)
            .saturating_add(self.for_processes)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// With the `errno` of `exec`.
    NotStarted(i32),
    /// The interpreter lives on.
    Finished,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopCause {
    Asked,
    CpuTime,
    Memory,
    Disk,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// In a report, this still includes `cpu_wait_time`.
    pub wall_time: Duration,
    pub cpu_time: Duration,
    pub cpu_wait_time: Duration,
    pub peak_memory_bytes: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    pub disk_bytes: u64,
}
