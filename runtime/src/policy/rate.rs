//! A rate limit, as a policy file writes it.

use std::{num::NonZeroU32, time::Duration};

use glovebox_common::{text::quote, units::TimeSpan};
use serde::Deserialize;

const MAX_PERIOD: Duration = Duration::from_secs(366 * 86_400);

/// Calls in a length of time: `10/s`, `600/min`, `5/30s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate {
    pub(super) calls: NonZeroU32,
    pub(super) period: Duration,
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let rate = || {
            let (calls, period) = text.split_once('/')?;
            let period = period.trim();
            let is_bare_unit = period.starts_with(|first: char| first.is_ascii_alphabetic());
            let count = if is_bare_unit { "1" } else { "" };
            let TimeSpan(period) = format!("{count}{period}").parse().ok()?;
            let calls = calls.trim().parse().ok()?;
            (!period.is_zero() && period <= MAX_PERIOD).then_some(Self { calls, period })
        };
        rate().ok_or_else(|| format!("{} is not a rate such as 10/s or 600/min", quote(&text)))
    }
}
