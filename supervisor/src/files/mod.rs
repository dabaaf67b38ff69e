//! Serves the commands on files, for a sandbox's own link or for one channel of a live session.

mod archive;
mod area;
mod change;
mod read;
mod snapshot;
mod task;
mod walk;
mod writer;

use glovebox_supervisor::{
    WORK_DIR,
    message::{Command, Event, FileCommand, Root},
};
use rustix::{fs, io::Errno};

pub use self::area::Area;
use self::{
    area::{Lookup, Place},
    snapshot::Restorer,
    task::{Failure, Step, Task},
    walk::{Access, Node},
    writer::Writer,
};
use crate::{
    buffers::Outbox,
    directory::{descend, open_directory},
};

/// The most steps that [`Files::work`] takes, so that a task which sends nothing also gives way.
const STEPS_AT_ONCE: usize = 64;
const FOLLOW: Lookup = Lookup {
    follow: true,
    make_parents: false,
};

pub struct Files {
    area: Area,
    build_dir: String,
    writer: Writer,
    restorer: Restorer,
    /// The command in progress. The next one waits for it.
    task: Option<Task>,
    /// Whether its command is answered with the cause of a failure.
    explains: bool,
}

impl Files {
    pub fn new(area: Area, build_dir: String) -> Self {
        Self {
            area,
            build_dir,
            writer: Writer::new(area),
            restorer: Restorer::default(),
            task: None,
            explains: false,
        }
    }

    /// Gives `command` back if it is not about files. Call [`Self::work`] until it is no longer busy
    /// before the next one.
    pub fn handle(
        &mut self,
        command: Command,
        data: &[u8],
        outbox: &mut Outbox,
    ) -> Option<Command> {
        self.explains = matches!(command, Command::Files(_));
        match command {
            Command::Create {
                root: Root::Writable,
                path,
                executable,
            } => self.writer.replace(path, executable),
            Command::Create {
                root,
                path,
                executable,
            } => {
                self.writer
                    .create(root_path(root, &self.build_dir), path, executable);
            }
            Command::Append => self.writer.append(data),
            Command::Abandon => self.writer.abandon(),
            Command::MakeDirectory { root, path } => {
                self.writer
                    .make_directories(root_path(root, &self.build_dir), path);
            }
            Command::ClearBuild => self.writer.clear(&self.build_dir),
            Command::Import => {
                let import = || {
                    self.area
                        .check_room(data.len())
                        .and_then(|()| self.restorer.add(data))
                };
                self.writer.attempt("the snapshot's files", import);
            }
            Command::Sync => outbox.queue(&Event::Synced(self.writer.finish()), &[]),
            Command::List(root, purpose) => {
                let top = self.beneath(root, ".");
                self.begin(top.map(|top| read::entries(top, purpose)));
            }
            Command::Read { root, path } => {
                let task = self.beneath(root, &path).and_then(|mut node| {
                    let file = node.open(Access::AsPermitted)?;
                    Ok(read::content(file, node.stat.st_size.unsigned_abs()))
                });
                self.begin(task);
            }
            Command::Files(command) => {
                let task = self.task_for(command, outbox);
                self.begin(task);
            }
            other => return Some(other),
        }
        None
    }

    pub fn is_busy(&self) -> bool {
        self.task.is_some()
    }

    /// Takes some steps of the command in progress.
    pub fn work(&mut self, outbox: &mut Outbox) {
        for _ in 0..STEPS_AT_ONCE {
            let Some(task) = self.task.as_mut().filter(|_| outbox.has_room()) else {
                return;
            };
            let complete = match task(outbox) {
                Ok(Step::More) => continue,
                Ok(Step::Done) => true,
                Err(failure) if self.explains => {
                    failure.report(outbox);
                    false
                }
                Err(_) => false,
            };
            self.task = None;
            outbox.queue(&Event::Done { complete }, &[]);
        }
    }

    /// Completes the file that was begun last, and forgets any failure.
    pub fn finish_writing(&mut self) {
        self.writer.finish();
    }

    /// For a channel that is closed: removes its unfinished file, and its build directory.
    pub fn close(mut self) {
        self.writer.abandon();
        // Nobody is left to hear of a failure.
        let _ = writer::remove_directory(&self.build_dir);
    }

    fn begin(&mut self, task: Result<Task, Failure>) {
        self.task = Some(task.unwrap_or_else(|failure| {
            let mut failure = Some(failure);
            Box::new(move |_| failure.take().map_or(Ok(Step::Done), Err))
        }));
    }

    /// A relative path, in which no link is followed.
    fn beneath(&self, root: Root, path: &str) -> Result<Node, Failure> {
        let enter = |at: &_, name: &str| open_directory(at, name);
        let (directory, name) = descend(root_path(root, &self.build_dir), path, enter)?;
        let name = name.into();
        Ok(Node::at(Place { directory, name })?)
    }

    fn task_for(&self, command: FileCommand, outbox: &mut Outbox) -> Result<Task, Failure> {
        let find = |path: &str, lookup| self.area.locate(path, lookup).and_then(Node::at);
        let making_parents = |lookup| Lookup {
            make_parents: true,
            ..lookup
        };
        match command {
            FileCommand::Stat { path, follow } => {
                let node = find(&path, Lookup { follow, ..FOLLOW })?;
                outbox.queue(&Event::Described(node.info()), &[]);
            }
            FileCommand::List { path, depth } => return read::list(find(&path, FOLLOW)?, depth),
            FileCommand::Read { path, max_bytes } => {
                let mut node = find(&path, FOLLOW)?;
                let (file, info) = (node.open(Access::AsPermitted)?, node.info());
                if info.size > max_bytes {
                    return Err(Errno::FBIG.into());
                }
                let task = read::content(file, info.size);
                outbox.queue(&Event::Described(info), &[]);
                return Ok(task);
            }
            FileCommand::MakeDirectories(path) => {
                let place = self.area.locate(&path, making_parents(FOLLOW))?;
                match area::make(&place.directory, &place.name) {
                    Err(Errno::NOTDIR) => return Err(Errno::EXIST.into()),
                    made => drop(made?),
                }
            }
            FileCommand::Move {
                source,
                destination,
                overwrite,
            } => {
                let source = find(&source, Lookup::default())?;
                let place = self
                    .area
                    .locate(&destination, making_parents(Lookup::default()));
                return change::rename(
                    source,
                    place.map_err(Failure::at_destination)?,
                    overwrite,
                    self.area,
                );
            }
            FileCommand::Delete { path, recursive } => {
                return change::delete(find(&path, Lookup::default())?, recursive);
            }
            FileCommand::CheckDirectory(path) => {
                fs::access(format!("{path}/."), fs::Access::EXEC_OK)?
            }
            FileCommand::Export => return Ok(snapshot::export(self.area)),
        }
        Ok(task::done())
    }
}

fn root_path(root: Root, build_dir: &str) -> &str {
    match root {
        Root::Work | Root::Writable => WORK_DIR,
        Root::Build => build_dir,
    }
}
