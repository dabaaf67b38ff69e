//! The allocator of every program that holds a reviewer. It replaces `malloc` too, so it also
//! serves the parsers, which make a few small allocations for each token.

use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A worker's whole environment.
pub const WORKER_VARIABLES: [(&str, &str); 2] = [
    // By default, address space is reserved a gibibyte at a time. That would put much of a
    // worker's limit out of reach.
    ("MIMALLOC_ARENA_RESERVE", "32M"),
    // Huge pages cost memory and save CPU time, nearly all of which is spent in workers.
    ("MIMALLOC_ALLOW_THP", "1"),
];

/// After work that took this long, [`release`] and the page faults that follow cost little by
/// comparison.
pub const WORTH_RELEASING: Duration = Duration::from_millis(500);

/// Gives free memory back to the system. The allocator does so only while it is in use, so an
/// idle process would otherwise stay at its peak.
pub fn release() {
    mimalloc::collect(true);
}

/// Undoes the refusal of huge pages that a worker inherits from its parent's allocator.
pub fn allow_huge_pages() {
    // A kernel that has none, or a sandbox that forbids the call, only costs some speed.
    let _ = rustix::thread::disable_transparent_huge_pages(false);
}
