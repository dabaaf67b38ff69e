//! A clock of its own for one child process, through libfaketime. Its timers keep the real pace.

use std::{fs, process::Command};

use tempfile::TempDir;

use super::{command, succeed};

pub struct Clock(TempDir);

impl Clock {
    /// A clock that runs `seconds` ahead of the real one, or behind it.
    pub fn ahead_by(seconds: i64) -> Self {
        let clock = Self(TempDir::new().unwrap());
        clock.set_ahead_by(seconds);
        clock
    }

    /// Processes that are already running follow at once.
    pub fn set_ahead_by(&self, seconds: i64) {
        let next = self.0.path().join("next");
        fs::write(&next, format!("{seconds:+}\n")).unwrap();
        fs::rename(next, self.0.path().join("offset")).unwrap();
    }

    pub fn command(&self, program: &str) -> Command {
        // `faketime` itself would stand between the test and the process, and pass on no signal.
        let library =
            succeed(command("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]));
        let mut command = command(program);
        command
            .env("LD_PRELOAD", library.trim())
            .env("FAKETIME_TIMESTAMP_FILE", self.0.path().join("offset"))
            .env("FAKETIME_NO_CACHE", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        command
    }
}
