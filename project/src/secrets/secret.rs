//! What the search for secrets reports.

use std::ops::Range;

use glovebox_source::Span;

use crate::rule::Alert;

/// A secret and where it is. Nothing here holds its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    pub alert: Alert,
    /// The part that must never be shown.
    pub value: Span,
}

impl Secret {
    pub(super) fn new(alert: Alert, value: Range<usize>) -> Self {
        Self {
            alert,
            value: Span::new(value),
        }
    }
}
