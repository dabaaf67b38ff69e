//! A rate limit, as a policy file writes it.

use std::{fmt, num::NonZeroU32, time::Duration};

use glovebox_common::{text::quote, units::TimeSpan};
use serde::Deserialize;

const MAX_PERIOD: Duration = Duration::from_secs(366 * 86_400);

/// Calls in a length of time: `10/s`, `600/min`, `5/30s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate {
    calls: NonZeroU32,
    period: Duration,
}

impl Rate {
    /// What one call adds to the time that a token bucket needs to fill again.
    pub fn interval(self) -> Duration {
        self.period / self.calls.get()
    }

    /// How long the next call must wait, if its bucket of `burst` calls needs `owed` to fill again.
    pub fn wait(self, owed: Duration, burst: Option<NonZeroU32>) -> Duration {
        let burst = burst.unwrap_or(self.calls).get();
        (owed + self.interval()).saturating_sub(self.interval().saturating_mul(burst))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} calls in {}",
            self.calls,
            TimeSpan(self.period)
        )
    }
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
