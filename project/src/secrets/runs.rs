//! Runs of bytes of one kind.

/// The length of the run of bytes at the start of `bytes` that `belongs` accepts, up to `limit`.
pub(super) fn run_length(bytes: &[u8], limit: usize, belongs: impl Fn(u8) -> bool) -> usize {
    let run = bytes.iter().take(limit);
    run.take_while(|byte| belongs(**byte)).count()
}

/// The same for the run at the end of `bytes`.
pub(super) fn run_length_back(bytes: &[u8], limit: usize, belongs: impl Fn(u8) -> bool) -> usize {
    let run = bytes.iter().rev().take(limit);
    run.take_while(|byte| belongs(**byte)).count()
}
