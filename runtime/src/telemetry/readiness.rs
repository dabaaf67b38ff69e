//! Whether the service is ready and alive, as the probes and the `glovebox_ready` metric report it.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{runtime::Handle, time::timeout};

/// A service that takes longer than this to run an empty task is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(4);

static HEALTHY: AtomicBool = AtomicBool::new(true);

/// Unset until the service takes calls.
static SERVICE_RUNTIME: OnceLock<Handle> = OnceLock::new();

/// Says that the service takes calls. From now on, `/livez` watches the caller's runtime.
pub fn set_started() {
    SERVICE_RUNTIME.get_or_init(Handle::current);
}

/// Says whether the service can do its work. `/readyz` needs this, and [`set_started`].
pub fn set_healthy(healthy: bool) {
    HEALTHY.store(healthy, Ordering::Relaxed);
}

pub(super) fn is_ready() -> bool {
    SERVICE_RUNTIME.get().is_some() && HEALTHY.load(Ordering::Relaxed)
}

/// Whether the service's runtime still runs tasks. A failed Docker engine does not count, because
/// restarting the service would not fix it.
pub(super) async fn is_alive() -> bool {
    match SERVICE_RUNTIME.get() {
        Some(runtime) => timeout(STUCK_AFTER, runtime.spawn(async {})).await.is_ok(),
        None => true,
    }
}
