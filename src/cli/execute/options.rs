//! Flags that several commands share.

use std::collections::BTreeMap;

use glovebox_client::pb;
use glovebox_common::units::{ByteSize, TimeSpan};

use crate::cli::messages::warn;

#[derive(clap::Args)]
#[command(next_help_heading = "Limits (default: the language's)")]
pub struct LimitArgs {
    /// Wall time, such as 500ms or 30s
    #[arg(long, visible_alias = "timeout", value_name = "TIME")]
    wall_time: Option<TimeSpan>,
    /// CPU time
    #[arg(long, value_name = "TIME")]
    cpu_time: Option<TimeSpan>,
    /// Memory, such as 512MiB
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// Stack size, up to the memory limit
    #[arg(long, value_name = "SIZE")]
    stack: Option<ByteSize>,
    /// Number of processes and threads
    #[arg(long, value_name = "COUNT")]
    processes: Option<u32>,
    /// Disk space for files
    #[arg(long, value_name = "SIZE")]
    disk: Option<ByteSize>,
    /// Size of stdout and stderr together
    #[arg(long, value_name = "SIZE")]
    output_limit: Option<ByteSize>,
    /// CPU share in millicores; 1000 is one core
    #[arg(long, value_name = "COUNT")]
    cpu_millicores: Option<u32>,
}

#[derive(clap::Args)]
pub struct LabelArgs {
    /// A label for the audit log
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = pair)]
    labels: Vec<(String, String)>,
}

#[derive(clap::Args)]
pub struct IsolationArgs {
    /// What keeps the run apart from others [default: the operator's choice, or else container]
    #[arg(long, value_enum)]
    isolation: Option<Isolation>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Isolation {
    /// A new container
    Container,
    /// New namespaces in a container that stays, which is much faster under load
    Cell,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl IsolationArgs {
    pub fn message(&self) -> pb::Isolation {
        match self.isolation {
            None => pb::Isolation::Unspecified,
            Some(Isolation::Container) => pb::Isolation::Container,
            Some(Isolation::Cell) => pb::Isolation::Cell,
        }
    }
}

/// Tells a user who asked for a cell that `result` came from a container.
pub fn warn_of_fallback(asked: pb::Isolation, result: &pb::RunResult) {
    if asked == pb::Isolation::Cell && result.isolation() != asked {
        warn(
            "this ran in a new container, not a cell; `glovebox doctor` on the executor's host says why",
        );
    }
}

impl LimitArgs {
    pub fn message(&self) -> pb::Limits {
        pb::Limits {
            wall_time: duration(self.wall_time),
            cpu_time: duration(self.cpu_time),
            memory_bytes: self.memory.map(|size| size.0),
            processes: self.processes,
            disk_bytes: self.disk.map(|size| size.0),
            output_bytes: self.output_limit.map(|size| size.0),
            cpu_millicores: self.cpu_millicores,
            stack_bytes: self.stack.map(|size| size.0),
        }
    }
}

impl LabelArgs {
    pub fn message(&self) -> BTreeMap<String, String> {
        self.labels.iter().cloned().collect()
    }
}

pub fn duration(time: Option<TimeSpan>) -> Option<prost_types::Duration> {
    time?.0.try_into().ok()
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("it has no `=`")
}
