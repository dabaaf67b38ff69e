//! What a run may use, and how the limits that a request asks for are granted.

use std::{fmt::Display, time::Duration};

use glovebox_common::units::{ByteSize, TimeSpan};
use glovebox_runtime::policy::Ceilings;

const MEBIBYTE: u64 = 1 << 20;
/// Room for files comes in steps, because each limit has containers of its own.
const ROOM_STEP: u64 = 16 * MEBIBYTE;
/// Added to the default CPU time, so that the wall time limit is reached first unless the request
/// sets a CPU time.
const CPU_MARGIN: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub wall_time: Duration,
    pub cpu_time: Duration,
    pub memory_bytes: u64,
    pub processes: u32,
    pub disk_bytes: u64,
    pub output_bytes: u64,
    pub cpu_millicores: u32,
    /// Unset, the runtime has its usual stack.
    pub stack_bytes: Option<u64>,
    /// Memory that the sandbox has beyond `memory_bytes`, for the file that is the program's stdin.
    pub stdin_room_bytes: u64,
}

/// Limits of which any may be left to a default. A policy's ceilings have the same keys.
pub type LimitChoices = Ceilings;

/// A limit that cannot be granted. `field` is its name in the contract.
#[derive(Debug, PartialEq, Eq)]
pub struct LimitError {
    pub field: &'static str,
    pub cause: String,
}

impl Limits {
    pub const RUN: Self = Self {
        wall_time: Duration::from_secs(10),
        cpu_time: Duration::from_secs(11),
        memory_bytes: 256 * MEBIBYTE,
        processes: 64,
        disk_bytes: 64 * MEBIBYTE,
        output_bytes: MEBIBYTE,
        cpu_millicores: 1000,
        stack_bytes: None,
        stdin_room_bytes: 0,
    };
    pub const COMPILE: Self = Self {
        wall_time: Duration::from_secs(60),
        cpu_time: Duration::from_secs(61),
        memory_bytes: 1024 * MEBIBYTE,
        processes: 128,
        disk_bytes: 256 * MEBIBYTE,
        ..Self::RUN
    };
    /// The least that a live session has by default.
    pub const LIVE: Self = Self {
        wall_time: Duration::from_secs(60),
        memory_bytes: 512 * MEBIBYTE,
        processes: 256,
        output_bytes: 16 * MEBIBYTE,
        ..Self::RUN
    };
    pub const CEILING: Self = Self {
        wall_time: Duration::from_secs(300),
        cpu_time: Duration::from_secs(1201),
        memory_bytes: 4096 * MEBIBYTE,
        processes: 1024,
        disk_bytes: 2048 * MEBIBYTE,
        output_bytes: 2048 * MEBIBYTE,
        cpu_millicores: 4000,
        ..Self::RUN
    };
    /// Below these, a container does not start or the kernel does not keep to the limit.
    const FLOOR: Self = Self {
        wall_time: Duration::from_millis(1),
        cpu_time: Duration::from_millis(1),
        memory_bytes: 8 * MEBIBYTE,
        processes: 1,
        disk_bytes: 4096,
        output_bytes: 1,
        cpu_millicores: 10,
        ..Self::RUN
    };

    /// These limits, with those that `choices` sets in their place.
    pub fn with(self, choices: &LimitChoices) -> Self {
        Self {
            wall_time: choices.wall_time.map_or(self.wall_time, |time| time.0),
            cpu_time: choices.cpu_time.map_or(self.cpu_time, |time| time.0),
            memory_bytes: choices.memory.map_or(self.memory_bytes, |size| size.0),
            processes: choices.processes.unwrap_or(self.processes),
            disk_bytes: choices.disk.map_or(self.disk_bytes, |size| size.0),
            output_bytes: choices.output.map_or(self.output_bytes, |size| size.0),
            cpu_millicores: choices.cpu_millicores.unwrap_or(self.cpu_millicores),
            ..self
        }
    }

    /// The lower of each limit.
    pub fn capped(self, ceiling: &Self) -> Self {
        Self {
            wall_time: self.wall_time.min(ceiling.wall_time),
            cpu_time: self.cpu_time.min(ceiling.cpu_time),
            memory_bytes: self.memory_bytes.min(ceiling.memory_bytes),
            processes: self.processes.min(ceiling.processes),
            disk_bytes: self.disk_bytes.min(ceiling.disk_bytes),
            output_bytes: self.output_bytes.min(ceiling.output_bytes),
            cpu_millicores: self.cpu_millicores.min(ceiling.cpu_millicores),
            ..self
        }
    }

    /// The higher of the limits on wall time, memory, processes and output.
    pub fn at_least(self, floor: &Self) -> Self {
        Self {
            wall_time: self.wall_time.max(floor.wall_time),
            memory_bytes: self.memory_bytes.max(floor.memory_bytes),
            processes: self.processes.max(floor.processes),
            output_bytes: self.output_bytes.max(floor.output_bytes),
            ..self
        }
    }

    /// What a request for `asked` gets, where `defaults` are the language's own choices over `self`.
    ///
    /// A limit that was asked for is granted exactly or refused. One that was not is a default, which
    /// is adjusted to fit: CPU time follows wall time, and disk and memory make room for each other,
    /// because files are held in memory.
    pub fn grant(
        self,
        defaults: &LimitChoices,
        asked: &LimitChoices,
        ceiling: &Self,
    ) -> Result<Self, LimitError> {
        let base = self.with(defaults).capped(ceiling);
        let mut limits = base.with(asked);
        limits.check(ceiling)?;
        if asked.cpu_time.or(defaults.cpu_time).is_none() {
            limits.cpu_time = limits.wall_time * limits.cores() + CPU_MARGIN;
        }
        if asked.memory.is_none() {
            limits.memory_bytes += limits.disk_bytes.saturating_sub(base.disk_bytes);
        }
        limits = limits.capped(ceiling);
        if asked.disk.is_none() {
            limits.disk_bytes = limits.disk_bytes.min(limits.memory_bytes / 2);
        } else if limits.disk_bytes >= limits.memory_bytes {
            let memory = ByteSize(limits.memory_bytes);
            let cause =
                format!("it must be below the memory limit of {memory}: files count as memory");
            return Err(LimitError {
                field: "disk_bytes",
                cause,
            });
        }
        Ok(limits)
    }

    /// With the stack that was `asked` for, if any.
    pub fn with_stack(self, asked: Option<u64>) -> Result<Self, LimitError> {
        if let Some(bytes) = asked {
            within(
                "stack_bytes",
                [bytes, MEBIBYTE, self.memory_bytes].map(ByteSize),
            )?;
        }
        Ok(Self {
            stack_bytes: asked.or(self.stack_bytes),
            ..self
        })
    }

    /// With room for a stdin file of `bytes`. A small one shares the program's own memory.
    pub fn with_stdin_file(self, bytes: u64) -> Self {
        let is_small = bytes <= self.memory_bytes / 256;
        Self {
            stdin_room_bytes: if is_small { 0 } else { room_for(bytes) },
            ..self
        }
    }

    /// With room for files of `bytes` that the executor adds. Small ones share the program's own disk.
    pub fn with_added_files(self, bytes: u64) -> Self {
        let is_small = bytes <= self.disk_bytes / 4;
        let room = if is_small { 0 } else { room_for(bytes) };
        Self {
            memory_bytes: self.memory_bytes + room,
            disk_bytes: self.disk_bytes + room,
            ..self
        }
    }

    /// The most that the sandbox holds.
    pub fn sandbox_memory_bytes(&self) -> u64 {
        self.memory_bytes + self.stdin_room_bytes
    }

    /// Whether these allow as much memory, and as many processes, as `other`.
    pub fn has_room_for(&self, other: &Self) -> bool {
        self.memory_bytes >= other.memory_bytes && self.processes >= other.processes
    }

    /// The number of cores that runtimes should size their thread pools for.
    pub fn cores(&self) -> u32 {
        self.cpu_millicores.div_ceil(1000)
    }

    fn check(&self, ceiling: &Self) -> Result<(), LimitError> {
        let all = [self, &Self::FLOOR, ceiling];
        within("wall_time", all.map(|limits| TimeSpan(limits.wall_time)))?;
        within("cpu_time", all.map(|limits| TimeSpan(limits.cpu_time)))?;
        within(
            "memory_bytes",
            all.map(|limits| ByteSize(limits.memory_bytes)),
        )?;
        within("processes", all.map(|limits| limits.processes))?;
        within("disk_bytes", all.map(|limits| ByteSize(limits.disk_bytes)))?;
        within(
            "output_bytes",
            all.map(|limits| ByteSize(limits.output_bytes)),
        )?;
        within("cpu_millicores", all.map(|limits| limits.cpu_millicores))
    }
}

/// The kernel needs a little memory of its own for each page of a file.
fn room_for(bytes: u64) -> u64 {
    (bytes + bytes / 256).next_multiple_of(ROOM_STEP)
}

fn within<T: Ord + Display>(
    field: &'static str,
    [value, floor, ceiling]: [T; 3],
) -> Result<(), LimitError> {
    let cause = if value < floor {
        format!("{value} is below the minimum of {floor}")
    } else if value > ceiling {
        format!("{value} is above the ceiling of {ceiling}")
    } else {
        return Ok(());
    };
    Err(LimitError { field, cause })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grant(asked: &str) -> Result<Limits, LimitError> {
        let asked = toml::from_str(asked).unwrap();
        Limits::RUN.grant(&LimitChoices::default(), &asked, &Limits::CEILING)
    }

    #[test]
    fn nothing_asked_gives_the_defaults() {
        assert_eq!(grant(""), Ok(Limits::RUN));
    }

    #[test]
    fn defaults_are_adjusted_to_what_was_asked() {
        let limits = grant("wall_time = 60\ncpu_millicores = 1500").unwrap();
        assert_eq!(limits.cpu_time, Duration::from_secs(121));
        assert_eq!(grant("memory = '32MiB'").unwrap().disk_bytes, 16 * MEBIBYTE);
        assert_eq!(
            grant("disk = '1GiB'").unwrap().memory_bytes,
            1216 * MEBIBYTE
        );
    }

    #[test]
    fn what_was_asked_is_never_changed() {
        assert_eq!(
            grant("disk = '1GiB'\nmemory = '1GiB'").unwrap_err().field,
            "disk_bytes"
        );
        assert_eq!(grant("wall_time = 301").unwrap_err().field, "wall_time");
        assert_eq!(grant("processes = 0").unwrap_err().field, "processes");
    }
}
