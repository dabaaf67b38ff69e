//! A bare copy of each repository, kept so that a push costs only its new objects.
//!
//! Nothing is ever checked out, so no hook, filter, submodule or link of the repository takes
//! effect. The copies are a cache, and may be deleted whenever the bridge is stopped.

use std::{
    env,
    fs::{self, File},
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, SystemTime},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use glovebox_common::{text::printable, units::ByteSize};
use glovebox_repo::Git;
use ring::digest::{SHA256, digest};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{io::AsyncReadExt, task::block_in_place};

use crate::{error::Error, hosts::Remote, queue::Key};

const UNUSED_FOR: Duration = Duration::from_secs(14 * 24 * 60 * 60);
const SIZE_CHECK_INTERVAL: Duration = Duration::from_millis(500);
const MAX_STDERR_BYTES: u64 = 2_000;
const BASE: &str = "refs/glovebox/base";
const HEAD: &str = "refs/glovebox/head";

pub struct Mirrors {
    directory: PathBuf,
    max_size: ByteSize,
}

impl Mirrors {
    pub fn open(state_dir: &Path, max_size: ByteSize) -> io::Result<Self> {
        let directory = state_dir.canonicalize()?.join("mirrors");
        fs::create_dir_all(&directory)?;
        Ok(Self {
            directory,
            max_size,
        })
    }

    /// Brings the mirror up to date, and returns it with the ids of the base and the head.
    pub async fn fetch(&self, key: &Key, remote: &Remote) -> Result<(Git, String, String), Error> {
        let name = digest(
            &SHA256,
            format!("{} {}", remote.url, key.repository).as_bytes(),
        );
        let git = Git::bare(
            &self
                .directory
                .join(format!("repo-{}", BASE64_URL_SAFE_NO_PAD.encode(name))),
        );
        block_in_place(|| self.remove_unused());
        if let Err(error) = self.update(&git, remote).await {
            // A killed fetch may have left a lock or a partial object, so delete the mirror and
            // start over.
            let _ = block_in_place(|| fs::remove_dir_all(git.directory()));
            return Err(error);
        }
        let (base, head) =
            block_in_place(|| Ok::<_, Error>((git.commit(BASE)?, git.commit(HEAD)?)))?;
        Ok((git, base, head))
    }

    async fn update(&self, git: &Git, remote: &Remote) -> Result<(), Error> {
        if remote.base_branch.contains([':', '*']) {
            return Err(Error::Unexpected(
                "the base branch's name is not valid".into(),
            ));
        }
        if !git.directory().exists() {
            fs::create_dir(git.directory()).map_err(failed)?;
            let format = format!("--object-format={}", remote.object_format);
            self.run(
                git,
                remote,
                &["init", "--quiet", "--bare", "--template=", &format],
            )
            .await?;
        }
        File::open(git.directory())
            .and_then(|it| it.set_modified(SystemTime::now()))
            .map_err(failed)?;
        let base = format!("+refs/heads/{}:{BASE}", remote.base_branch);
        let head = format!("+{}:{HEAD}", remote.head_ref);
        let fetch = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            "--",
            &remote.url,
            &base,
            &head,
        ];
        self.run(git, remote, &fetch).await
    }

    async fn run(&self, git: &Git, remote: &Remote, arguments: &[&str]) -> Result<(), Error> {
        let mut command = isolated(git, remote);
        command
            .args(arguments)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .process_group(0);
        let spawned = tokio::process::Command::from(command).spawn();
        let mut running = Running(spawned.map_err(glovebox_repo::Error::GitMissing)?);

        let mut stderr = running.0.stderr.take().expect("it is piped");
        let finished = async {
            let mut message = Vec::new();
            (&mut stderr)
                .take(MAX_STDERR_BYTES)
                .read_to_end(&mut message)
                .await?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
            Ok((running.0.wait().await?, message))
        };
        let is_too_large = || block_in_place(|| size(git.directory())) > self.max_size.0;
        let outgrown = async {
            while !is_too_large() {
                tokio::time::sleep(SIZE_CHECK_INTERVAL).await;
            }
        };
        let (status, message) = tokio::select! {
            () = outgrown => return Err(Error::TooLarge),
            finished = finished => finished.map_err(failed)?,
        };
        match status.success() {
            _ if is_too_large() => Err(Error::TooLarge),
            true => Ok(()),
            false => Err(Error::Fetch(printable(
                String::from_utf8_lossy(&message).trim(),
            ))),
        }
    }

    fn remove_unused(&self) {
        for mirror in fs::read_dir(&self.directory)
            .into_iter()
            .flatten()
            .flatten()
        {
            let used = mirror.metadata().and_then(|metadata| metadata.modified());
            if used.is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > UNUSED_FOR)) {
                let _ = fs::remove_dir_all(mirror.path());
            }
        }
    }
}

/// Git with none of this machine's settings, proxies or credentials, which follows no redirect.
/// The token travels in the environment, where other users cannot read it, and is never stored.
fn isolated(git: &Git, remote: &Remote) -> std::process::Command {
    let mut settings = vec![
        (
            "http.extraHeader",
            format!("Authorization: {}", remote.authorization),
        ),
        ("http.followRedirects", "false".to_owned()),
        ("gc.autoDetach", "false".to_owned()),
        ("maintenance.autoDetach", "false".to_owned()),
    ];
    settings.extend(
        remote
            .ca_file
            .iter()
            .map(|file| ("http.sslCAInfo", file.display().to_string())),
    );
    let mut command = git.command();
    command
        .env_clear()
        .envs(env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_ALLOW_PROTOCOL", "http:https")
        .env("GIT_CONFIG_COUNT", settings.len().to_string());
    for (index, (key, value)) in settings.into_iter().enumerate() {
        command
            .env(format!("GIT_CONFIG_KEY_{index}"), key)
            .env(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    command
}

/// Stops git and its helpers when a fetch is abandoned. On SIGTERM, git removes its locks.
struct Running(tokio::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(group, Signal::TERM);
        }
    }
}

fn size(directory: &Path) -> u64 {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let size_of = |entry: fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => size(&entry.path()),
        metadata => metadata.map_or(0, |metadata| metadata.len()),
    };
    entries.map(size_of).sum()
}

fn failed(cause: io::Error) -> Error {
    Error::Fetch(cause.to_string())
}
