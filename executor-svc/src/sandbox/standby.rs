//! The runtime that a sandbox starts ahead of its program.

use std::{sync::Arc, time::Duration};

use glovebox_supervisor::message::{Launch, Standby};

use super::{Streams, launch_for};
use crate::{
    language::{Language, Placeholders, WarmStart},
    limits::Limits,
};

/// With less than these, starting a standby could take too long or run out of memory.
const MIN_CPU_MILLICORES: u32 = 250;
const MIN_MEMORY_BYTES: u64 = 64 << 20;

/// It comes from the language's definition and the limits, and holds nothing of a caller's.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct StandbySpec {
    launch: Launch,
    /// Set if the command can be a fork server.
    imports: Option<Vec<String>>,
}

impl StandbySpec {
    /// For the language's `run` command.
    pub fn for_program(
        language: &Language,
        limits: &Limits,
        streams: Streams,
    ) -> Option<Arc<Self>> {
        Self::new(language, &language.warm_start, limits, streams)
    }

    pub fn for_compiler(language: &Language, limits: &Limits) -> Option<Arc<Self>> {
        Self::new(
            language,
            &language.compile_warm_start,
            limits,
            Streams::PIPES,
        )
    }

    /// The standby of a container that serves one run. It has no imports, whose memory would count
    /// against a program that does not use them.
    pub fn in_container(&self) -> Launch {
        self.launch.clone()
    }

    pub fn in_cells(&self) -> Standby {
        let mut launch = self.launch.clone();
        let Some(imports) = &self.imports else {
            return Standby::Started(launch);
        };
        launch.argv.push("--fork".into());
        launch.argv.extend_from_slice(imports);
        Standby::Forked(launch)
    }

    fn new(
        language: &Language,
        start: &WarmStart,
        limits: &Limits,
        streams: Streams,
    ) -> Option<Arc<Self>> {
        let has_room =
            limits.cpu_millicores >= MIN_CPU_MILLICORES && limits.memory_bytes >= MIN_MEMORY_BYTES;
        if start.command.is_empty() || !has_room || language.env_needs_request() {
            return None;
        }
        let placeholders = Placeholders::new(limits);
        let launch = Launch {
            // The run brings its own, and runs with different times can share a container.
            cpu_time: Duration::ZERO,
            ..launch_for(language, &start.command, &placeholders, streams)
        };
        let imports = start.forks.then(|| start.imports.clone());
        Some(Arc::new(Self { launch, imports }))
    }
}
