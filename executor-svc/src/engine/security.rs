//! A container's security options, and the paths that it may not see or write.

use glovebox_supervisor::confinement::READ_ONLY_IN_PROC;

use super::{EngineInfo, seccomp};

/// The name of the profile in [`APPARMOR_PROFILE`].
pub const APPARMOR_PROFILE_NAME: &str = "glovebox-cells";
/// What a host with AppArmor must have loaded, for containers that hold cells.
pub const APPARMOR_PROFILE: &str = include_str!("../../data/apparmor/glovebox-cells");
/// Under `userns-remap` the engine would let the program's user write there.
const CGROUP: &str = "/sys/fs/cgroup";
/// With each core's `thermal_throttle`, these are the parts of /sys that Docker hides.
const MASKED_IN_SYS: [&str; 2] = ["/sys/firmware", "/sys/devices/virtual/powercap"];

pub struct Security {
    pub options: Vec<String>,
    /// A request can only replace Docker's own list, so this must repeat it.
    pub read_only_paths: Vec<String>,
    /// `None` leaves Docker's own list.
    pub masked_paths: Option<Vec<String>>,
}

impl Security {
    pub fn offline() -> Self {
        Self::with_filter(&seccomp::OFFLINE)
    }

    pub fn networked() -> Self {
        Self::with_filter(&seccomp::NETWORKED)
    }

    /// The kernel mounts a new /proc only where the old one is wholly visible. So the container's is
    /// left as it is, and each cell covers it with a masked one.
    pub fn for_cells(engine: Option<&EngineInfo>) -> Self {
        let mut options = Self::with_filter(&seccomp::FOR_CELLS).options;
        if engine.is_some_and(|engine| engine.has_apparmor) {
            options.push(format!("apparmor={APPARMOR_PROFILE_NAME}"));
        }
        let of_cores = (0..engine.map_or(0, |engine| engine.cores))
            .map(|core| format!("/sys/devices/system/cpu/cpu{core}/thermal_throttle"));
        let masked = MASKED_IN_SYS.map(String::from).into_iter().chain(of_cores);
        Self {
            options,
            read_only_paths: vec![CGROUP.into()],
            masked_paths: Some(masked.collect()),
        }
    }

    fn with_filter(filter: &str) -> Self {
        let read_only = READ_ONLY_IN_PROC.into_iter().chain([CGROUP]);
        Self {
            options: vec!["no-new-privileges".into(), filter.into()],
            read_only_paths: read_only.map(String::from).collect(),
            masked_paths: None,
        }
    }
}
