//! The properties by which containers are interchangeable.

use std::sync::Arc;

use super::{NetworkSettings, StandbySpec, WarmUp};
use crate::{
    engine::{Image, Resources},
    limits::Limits,
};

/// All that is fixed when a container starts. Runs of one shape can use each other's containers.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    pub image: Arc<Image>,
    pub resources: Resources,
    pub disk_bytes: u64,
    /// Whether it is for a live session, and so has a home directory.
    pub live: bool,
    pub route: Option<Route>,
    pub isolation: Isolation,
    pub warm_up: Option<Arc<WarmUp>>,
    pub standby: Option<Arc<StandbySpec>>,
}

/// What keeps a run apart from other runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Isolation {
    #[default]
    Container,
    Cell,
}

impl Isolation {
    /// As the audit trail spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Container => "container",
            Self::Cell => "cell",
        }
    }
}

/// How a sandbox reaches the outside.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub settings: Arc<NetworkSettings>,
    pub proxy_image: Arc<Image>,
}

impl Shape {
    pub fn new(image: Arc<Image>, limits: &Limits, route: Option<Route>) -> Self {
        let resources = Resources {
            memory_bytes: limits.sandbox_memory_bytes(),
            processes: limits.processes,
            cpu_millicores: limits.cpu_millicores,
        };
        Self {
            image,
            resources,
            disk_bytes: limits.disk_bytes,
            live: false,
            route,
            isolation: Isolation::Container,
            warm_up: None,
            standby: None,
        }
    }

    /// Whether a container of this shape can be turned into one of `other`. One that holds cells
    /// has fitted its limits and its first cell to its own shape.
    pub fn can_become(&self, other: &Self) -> bool {
        [self.isolation, other.isolation] == [Isolation::Container; 2]
            && (&self.image, self.disk_bytes, self.live, &self.route)
                == (&other.image, other.disk_bytes, other.live, &other.route)
    }
}
