//! Running git on a repository whose configuration may be hostile.
//!
//! Only plumbing that reads objects and the index is used. Git is never asked to compare or check
//! out working files, which is when it would run a repository's filters.

use std::{
    ffi::OsStr,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use crate::error::Error;

/// The most files that a project may have.
pub(crate) const MAX_FILES: usize = 1_000_000;
/// A tree of a few objects can list billions of paths.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;
const MAX_STDERR_BYTES: u64 = 2_000;
/// Git sets these for a hook, and they would point it away from the directory that we name.
const LOCATING_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
];

/// A repository on this machine.
#[derive(Clone, Debug)]
pub struct Git {
    directory: PathBuf,
    /// `--work-tree` or `--git-dir`: naming the directory so overrules `core.worktree`.
    role: &'static str,
}

impl Git {
    /// The repository whose working tree holds `directory`, if there is one.
    pub fn enclosing(directory: &Path) -> Option<Self> {
        directory.ancestors().find_map(Self::rooted_at)
    }

    /// The repository whose working tree is exactly `directory`, if there is one.
    pub fn rooted_at(directory: &Path) -> Option<Self> {
        let dot_git = directory.join(".git");
        let found = dot_git.metadata();
        let exists = found.is_ok_and(|it| it.is_file() || dot_git.join("HEAD").is_file());
        exists.then(|| Self {
            directory: directory.to_owned(),
            role: "--work-tree",
        })
    }

    pub fn bare(directory: &Path) -> Self {
        Self {
            directory: directory.to_owned(),
            role: "--git-dir",
        }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Git with hooks, fsmonitor and every transport off. The transports matter because reading a
    /// missing object of a partial clone would fetch it, with a command of the repository's choice.
    pub fn command(&self) -> Command {
        let mut command = Command::new("git");
        command
            .current_dir(&self.directory)
            .args([self.role, ".", "--no-pager", "--no-replace-objects"])
            .args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor="])
            .env("GIT_ALLOW_PROTOCOL", "none")
            .env("GIT_NO_LAZY_FETCH", "1")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_TERMINAL_PROMPT", "0")
            .stdin(Stdio::null());
        for name in LOCATING_VARIABLES {
            command.env_remove(name);
        }
        command
    }

    /// Runs one command and returns its output.
    pub fn output(&self, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        self.answer(arguments)?
            .ok_or_else(|| failure(arguments[0], "it exited with status 1"))
    }

    pub(crate) fn lines(&self, arguments: &[&str]) -> Result<Vec<String>, Error> {
        let output = self.output(arguments)?;
        Ok(String::from_utf8_lossy(&output)
            .lines()
            .map(String::from)
            .collect())
    }

    /// Runs one command on some input, and returns its output.
    pub(crate) fn filter(&self, arguments: &[&str], input: String) -> Result<Vec<u8>, Error> {
        let name = arguments[0];
        let (reader, mut writer) = io::pipe().map_err(|cause| failure(name, cause))?;
        // If git stops reading, its own status says why.
        thread::spawn(move || writer.write_all(input.as_bytes()));
        let mut command = self.command();
        command.args(arguments).stdin(reader);
        run(name, command)?.ok_or_else(|| failure(name, "it exited with status 1"))
    }

    /// The id of the commit that `revision` names.
    pub fn commit(&self, revision: &str) -> Result<String, Error> {
        let wanted = format!("{revision}^{{commit}}");
        let id = self.answer(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &wanted,
        ])?;
        id.map(first_line)
            .ok_or_else(|| Error::UnknownRevision(revision.to_owned()))
    }

    /// The last commit that two commits share.
    pub fn merge_base(&self, base: &str, head: &str) -> Result<String, Error> {
        self.answer(&["merge-base", base, head])?
            .map(first_line)
            .ok_or(Error::NoMergeBase)
    }

    /// Whether `path` is ignored and holds no tracked file.
    pub fn ignores(&self, path: &Path) -> Result<bool, Error> {
        let path = Path::new(".").join(path);
        let mut command = self.command();
        command.args(["check-ignore", "--quiet", "--"]).arg(path);
        Ok(run("check-ignore", command)?.is_some())
    }

    pub(crate) fn is_sparse(&self) -> Result<bool, Error> {
        let setting = self.answer(&["config", "--bool", "core.sparseCheckout"])?;
        Ok(setting.is_some_and(|it| first_line(it) == "true"))
    }

    /// The index as `ls-files --stage` lists it. During `git commit --all`, the index that is about
    /// to be committed is not the usual one, and git names it to its hooks.
    pub(crate) fn staged(&self) -> Result<Vec<u8>, Error> {
        let mut command = self.command();
        command.args(["ls-files", "--stage", "-z"]);
        command.envs(std::env::var_os("GIT_INDEX_FILE").map(|file| ("GIT_INDEX_FILE", file)));
        run("ls-files", command)?.ok_or_else(|| failure("ls-files", "it exited with status 1"))
    }

    fn answer(&self, arguments: &[&str]) -> Result<Option<Vec<u8>>, Error> {
        let mut command = self.command();
        command.args(arguments.iter().map(OsStr::new));
        run(arguments[0], command)
    }
}

/// The output of `command`, or `None` if it said "no" by exiting with status 1.
fn run(name: &str, mut command: Command) -> Result<Option<Vec<u8>>, Error> {
    let spawned = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child = spawned.map_err(Error::GitMissing)?;
    let (stdout, mut stderr) = child
        .stdout
        .take()
        .zip(child.stderr.take())
        .expect("both are piped");
    let complaint = thread::spawn(move || {
        let mut text = Vec::new();
        let _ = stderr
            .by_ref()
            .take(MAX_STDERR_BYTES)
            .read_to_end(&mut text);
        let _ = io::copy(&mut stderr, &mut io::sink());
        String::from_utf8_lossy(&text)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    });
    // Past the limit the pipe closes, which ends git.
    let mut output = Vec::new();
    let read = stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output);
    let status = child.wait().and_then(|status| read.map(|_| status));
    match status.map_err(|cause| failure(name, cause))?.code() {
        _ if output.len() as u64 == MAX_OUTPUT_BYTES => Err(Error::TooManyFiles(MAX_FILES)),
        Some(0) => Ok(Some(output)),
        Some(1) => Ok(None),
        _ => Err(failure(name, complaint.join().unwrap_or_default())),
    }
}

fn first_line(output: Vec<u8>) -> String {
    String::from_utf8_lossy(&output)
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned()
}

pub(crate) fn failure(command: &str, message: impl ToString) -> Error {
    Error::Git {
        command: command.to_owned(),
        message: message.to_string(),
    }
}
