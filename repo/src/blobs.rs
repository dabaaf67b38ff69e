//! Reading blobs through one long-lived `git cat-file`.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process::{Child, ChildStdin, ChildStdout, Stdio},
};

use crate::{Error, Git, git::failure};

/// With more of a blob left unread, starting again is cheaper than reading it to its end.
const MAX_SKIPPED_BYTES: u64 = 4 << 20;

pub(crate) struct Blobs {
    git: Git,
    process: Option<CatFile>,
}

struct CatFile {
    child: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Blobs {
    pub fn new(git: &Git) -> Self {
        Self {
            git: git.clone(),
            process: None,
        }
    }

    /// Lets `read` take as much of a blob as it wants.
    pub fn stream<T>(
        &mut self,
        id: &str,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T, Error> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => CatFile::start(&self.git)?,
        };
        let (result, is_reusable) = process
            .stream(id, read)
            .map_err(|cause| failure("cat-file", cause))?;
        self.process = is_reusable.then_some(process);
        Ok(result)
    }
}

impl CatFile {
    fn start(git: &Git) -> Result<Self, Error> {
        let mut command = git.command();
        command
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command
            .stderr(Stdio::null())
            .spawn()
            .map_err(Error::GitMissing)?;
        let (requests, answers) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .expect("both are piped");
        Ok(Self {
            child,
            requests,
            answers: BufReader::new(answers),
        })
    }

    /// Also tells whether the process is ready for another request.
    fn stream<T>(
        &mut self,
        id: &str,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> io::Result<(T, bool)> {
        self.requests.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        let size = header
            .trim_end()
            .split_once(" blob ")
            .and_then(|(_, size)| size.parse().ok());
        let size: u64 = size.ok_or_else(|| {
            io::Error::other(format!(
                "object {id} is missing; if this is a partial clone, clone again without `--filter`"
            ))
        })?;
        let mut content = (&mut self.answers).take(size);
        let result = read(&mut content)?;
        // If git died, the content was cut short, and what should follow it is missing.
        if content.limit() > MAX_SKIPPED_BYTES {
            return content.read_exact(&mut [0]).map(|()| (result, false));
        }
        io::copy(&mut content, &mut io::sink())?;
        self.answers.read_exact(&mut [0; "\n".len()])?;
        Ok((result, true))
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
