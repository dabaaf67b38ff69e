//! The limits on the number of list elements in a request.

/// The most words that fit in a program's `args`, the longest list that no setting governs.
const MAX_ARGUMENTS: usize = 32_768;

/// How many elements one message may have.
#[derive(Debug, Clone, Copy)]
pub struct ListLimits {
    pub(super) each: usize,
    pub(super) total: usize,
}

impl ListLimits {
    /// `longest` is the longest list that the service's configuration allows. One list may be twice
    /// as long, so that a list that is slightly too long reaches its handler, whose error names the
    /// configured limit. The limit on all of a message's lists together is `lists` times the limit
    /// on one.
    pub fn above(longest: usize, lists: usize) -> Self {
        let each = longest.max(MAX_ARGUMENTS).saturating_mul(2);
        Self {
            each,
            total: each.saturating_mul(lists),
        }
    }
}
