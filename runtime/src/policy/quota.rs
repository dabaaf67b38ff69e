//! How much of a service each caller is using, against what it may use.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use glovebox_common::{
    identity::Caller,
    text::quote,
    units::{ByteSize, TimeSpan},
};
use serde::Deserialize;
use tokio::time::Instant;
use tonic::{Code, Status};

use super::Grant;
use crate::status;

/// Nobody knows when one of the caller's other calls will end.
const BUSY_RETRY: Duration = Duration::from_millis(250);
const MAX_PERIOD: Duration = Duration::from_secs(366 * 86_400);
/// Below this many callers, those that hold nothing are not worth sweeping away.
const SWEEP_FLOOR: usize = 1024;

/// Calls in a length of time: `10/s`, `600/min`, `5/30s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate {
    calls: NonZeroU32,
    period: Duration,
}

/// Every caller's use of one server. It outlasts a reload of the policy.
#[derive(Clone)]
pub struct Quotas {
    max_calls: NonZeroU32,
    max_request_memory: ByteSize,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    callers: HashMap<Caller, Usage>,
    sweep_at: usize,
}

#[derive(Default)]
struct Usage {
    calls: u32,
    request_memory: u64,
    /// The rate in force, and when the calls made so far will have been paid for at that rate.
    paid_at: Option<(Rate, Instant)>,
}

/// One call in progress. Dropping it makes room for another.
pub struct Place {
    quotas: Quotas,
    caller: Caller,
    request_memory: u64,
}

impl Quotas {
    /// The two limits hold for each caller, with or without a policy.
    pub fn new(max_calls: NonZeroU32, max_request_memory: ByteSize) -> Self {
        Self {
            max_calls,
            max_request_memory,
            state: Arc::default(),
        }
    }

    /// Counts a new call, or refuses it. A refused call costs the caller nothing.
    pub fn enter(&self, caller: &Caller, grant: &Grant) -> Result<Place, Status> {
        let now = Instant::now();
        let mut state = self.lock();
        state.sweep(now);
        let usage = state.callers.entry(caller.clone()).or_default();
        let limit = grant
            .concurrency
            .unwrap_or(self.max_calls)
            .min(self.max_calls);
        if usage.calls >= limit.get() {
            let message = format!("this caller may have {limit} calls in progress, and has");
            return Err(exhausted("CONCURRENCY_LIMITED", message, BUSY_RETRY));
        }
        if let Some(rate) = grant.rate {
            usage.spend(rate, grant.burst.unwrap_or(rate.calls), now)?;
        }
        usage.calls += 1;
        Ok(Place {
            quotas: self.clone(),
            caller: caller.clone(),
            request_memory: 0,
        })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn sweep(&mut self, now: Instant) {
        if self.callers.len() >= self.sweep_at {
            let owes = |usage: &Usage| usage.paid_at.is_some_and(|(_, paid_at)| paid_at > now);
            self.callers
                .retain(|_, usage| usage.calls > 0 || owes(usage));
            self.sweep_at = SWEEP_FLOOR.max(2 * self.callers.len());
        }
    }
}

impl Usage {
    /// A token bucket, kept as one instant. A new rate starts with a full bucket.
    fn spend(&mut self, rate: Rate, burst: NonZeroU32, now: Instant) -> Result<(), Status> {
        let cost = rate.period / rate.calls.get();
        let owed = match self.paid_at {
            Some((old, paid_at)) if old == rate => paid_at.saturating_duration_since(now),
            _ => Duration::ZERO,
        };
        let wait = (owed + cost).saturating_sub(cost.saturating_mul(burst.get()));
        if !wait.is_zero() {
            let (calls, period) = (rate.calls, TimeSpan(rate.period));
            let message = format!("this caller may make {calls} calls in {period}");
            return Err(exhausted("RATE_LIMITED", message, wait));
        }
        self.paid_at = Some((rate, now + owed + cost));
        Ok(())
    }
}

impl Place {
    /// Makes room for a message of `bytes`, before it arrives. A call is charged for its largest.
    pub fn expect_message(&mut self, bytes: u64) -> Result<(), Status> {
        let Some(more) = bytes.checked_sub(self.request_memory) else {
            return Ok(());
        };
        let limit = self.quotas.max_request_memory;
        let mut state = self.quotas.lock();
        let usage = state.callers.entry(self.caller.clone()).or_default();
        // A call that is alone always passes: the service has its own limit on one message.
        if usage.request_memory > self.request_memory && usage.request_memory + more > limit.0 {
            let message = format!("this caller's requests in progress may add up to {limit}");
            return Err(exhausted("CONCURRENCY_LIMITED", message, BUSY_RETRY));
        }
        usage.request_memory += more;
        self.request_memory = bytes;
        Ok(())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(usage) = self.quotas.lock().callers.get_mut(&self.caller) {
            usage.calls -= 1;
            usage.request_memory -= self.request_memory;
        }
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

fn exhausted(reason: &str, message: String, delay: Duration) -> Status {
    status::retry_after(Code::ResourceExhausted, reason, message, delay)
}

#[cfg(test)]
mod tests {
    use tonic_types::StatusExt;

    use super::*;

    fn setup(grant: &str) -> (Quotas, Grant, Caller) {
        let quotas = Quotas::new(NonZeroU32::new(3).unwrap(), ByteSize(100));
        (quotas, toml::from_str(grant).unwrap(), Caller::named("ann"))
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_passes_and_the_refusal_says_exactly_when_to_return() {
        let (quotas, grant, ann) = setup("rate = '6/min'\nburst = 2");
        for _ in 0..2 {
            assert!(quotas.enter(&ann, &grant).is_ok());
        }
        let refusal = quotas.enter(&ann, &grant).err().unwrap();
        let delay = refusal
            .get_details_retry_info()
            .unwrap()
            .retry_delay
            .unwrap();
        assert_eq!(delay, Duration::from_secs(10));
        assert!(quotas.enter(&Caller::named("bob"), &grant).is_ok());
        tokio::time::advance(delay).await;
        assert!(quotas.enter(&ann, &grant).is_ok());
        assert!(quotas.enter(&ann, &grant).is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn many_other_callers_do_not_clear_a_debt() {
        let (quotas, grant, ann) = setup("rate = '1/h'");
        assert!(quotas.enter(&ann, &grant).is_ok());
        for number in 0..3 * SWEEP_FLOOR {
            assert!(
                quotas
                    .enter(&Caller::named(&number.to_string()), &Grant::default())
                    .is_ok()
            );
        }
        assert!(quotas.enter(&ann, &grant).is_err());
        assert!(quotas.lock().callers.len() <= SWEEP_FLOOR);
    }

    #[tokio::test]
    async fn the_servers_own_limits_hold_above_any_grant() {
        let (quotas, grant, ann) = setup("concurrency = 50");
        let mut places: Vec<_> = (0..3)
            .map(|_| quotas.enter(&ann, &grant).unwrap())
            .collect();
        assert!(quotas.enter(&ann, &grant).is_err());
        places[0].expect_message(60).unwrap();
        places[0].expect_message(70).unwrap();
        assert!(places[1].expect_message(31).is_err());
        places[1].expect_message(30).unwrap();
        places.remove(0);
        quotas
            .enter(&ann, &grant)
            .unwrap()
            .expect_message(70)
            .unwrap();
    }
}
