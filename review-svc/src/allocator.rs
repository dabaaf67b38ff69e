//! The allocator of every program that holds a reviewer. It replaces `malloc` too, so it also
//! serves the parsers, which make a few small allocations for each token.

use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A worker's whole environment. By default the allocator reserves address space a gibibyte at
/// a time, which would put much of a worker's limit out of reach.
pub const WORKER_VARIABLES: [(&str, &str); 1] = [("MIMALLOC_ARENA_RESERVE", "32M")];

/// After work that took this long, [`release`] and the page faults that follow cost little by
/// comparison.
pub const WORTH_RELEASING: Duration = Duration::from_millis(500);

/// Gives free memory back to the system. The allocator does so only while it is in use, so an
/// idle process would otherwise stay at its peak.
pub fn release() {
    mimalloc::collect(true);
}
