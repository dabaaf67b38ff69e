//! Other people's servers as child processes, and the plain HTTP port of ours.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::Child,
    sync::atomic::{AtomicU32, Ordering},
};

use crate::prelude::*;

pub const EXECUTOR: &str = env!("CARGO_BIN_EXE_glovebox-executor");
pub const REVIEWER: &str = env!("CARGO_BIN_EXE_glovebox-review");

/// A Flask view whose request parameter reaches a shell.
pub const INJECTION: &str = "\
import os
from flask import request

def ping():
    os.system('ping ' + request.args['host'])
";

/// A file of this repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A script of this repository, told to use the binaries under test.
pub fn script(path: &str) -> Command {
    let mut script = command(repo(path));
    script.env("GLOVEBOX_BINARIES", Path::new(EXECUTOR).parent().unwrap());
    script
}

/// A port for a server that cannot choose its own, or that must come back on the same one. It is
/// below the range from which the kernel gives ports out, so nobody takes it in between.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || std::process::id() * 97 + TAKEN.fetch_add(1, Ordering::Relaxed);
    std::iter::repeat_with(next)
        .map(|number| 20_000 + u16::try_from(number % 10_000).unwrap())
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// The status and the body of a GET on loopback. The status is 0 if nothing answers.
pub fn get(port: u16, path: &str) -> (u16, String) {
    exchange(port, &format!("GET {path} HTTP/1.0\r\n\r\n"))
}

pub fn exchange(port: u16, request: &str) -> (u16, String) {
    let answer = || {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).ok()?;
        socket.set_read_timeout(Some(PATIENCE)).ok()?;
        socket.write_all(request.as_bytes()).ok()?;
        let mut text = String::new();
        socket.read_to_string(&mut text).ok()?;
        let (head, body) = text.split_once("\r\n\r\n")?;
        Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
    };
    answer().unwrap_or_default()
}

/// The present value of one series, written as on the metrics page; 0 if it is not there yet.
pub fn metric(port: u16, series: &str) -> f64 {
    let page = get(port, "/metrics").1;
    let value = page.lines().find_map(|line| {
        let (name, value) = line.rsplit_once(' ')?;
        (name.trim_end_matches("{}") == series).then_some(value)
    });
    value.map_or(0.0, |value| value.parse().unwrap())
}

pub fn json_lines(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    text.lines().map(parse).collect()
}

pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
pub fn text(string: &Value) -> &str {
    string.as_str().expect("a string")
}

pub fn review_of(path: &str, code: &str) -> pb::ReviewRequest {
    pb::ReviewRequest {
        files: vec![file(path, code)],
        ..Default::default()
    }
}

/// A child process that is killed on drop.
pub struct Daemon {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let output = || log.as_file().try_clone().unwrap();
        let child = command.stdout(output()).stderr(output()).spawn();
        let child = child.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, log }
    }

    /// Its stdout and stderr.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into()
    }

    /// Waits until `ready` holds, which it must before the process ends.
    pub async fn wait_until(&mut self, mut ready: impl FnMut() -> bool) {
        eventually("the server is ready", async || {
            assert_eq!(self.child.try_wait().unwrap(), None);
            ready()
        })
        .await;
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let end = log.ceil_char_boundary(log.len().saturating_sub(3000));
            eprintln!("--- end of a log ---\n{}", &log[end..]);
        }
    }
}
