//! How much of a service each caller is using, against what it may use.

use std::{collections::HashMap, num::NonZeroU32, sync::Arc, time::Duration};

use glovebox_common::{identity::Caller, units::ByteSize};
use parking_lot::Mutex;
use tokio::time::Instant;
use tonic::{Code, Status};

use super::{grant::Grant, rate::Rate};
use crate::status;

/// The retry delay for a caller at its limit. It is a guess, since a call can end at any time.
const BUSY_RETRY: Duration = Duration::from_millis(250);
/// Idle callers are removed from the table only once it has this many entries.
const SWEEP_FLOOR: usize = 1024;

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
    /// The rate in force, and when the caller's token bucket will be full again at that rate.
    full_at: Option<(Rate, Instant)>,
}

/// One call in progress. Dropping it makes room for another.
pub struct Permit {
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

    /// Counts a new call, or refuses it. A refused call uses none of the caller's quota.
    pub fn enter(&self, caller: &Caller, grant: &Grant) -> Result<Permit, Status> {
        let now = Instant::now();
        let mut state = self.state.lock();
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
            usage.spend(rate, grant.burst, now)?;
        }
        usage.calls += 1;
        Ok(Permit {
            quotas: self.clone(),
            caller: caller.clone(),
            request_memory: 0,
        })
    }
}

impl State {
    fn sweep(&mut self, now: Instant) {
        if self.callers.len() >= self.sweep_at {
            let is_refilling =
                |usage: &Usage| usage.full_at.is_some_and(|(_, full_at)| full_at > now);
            self.callers
                .retain(|_, usage| usage.calls > 0 || is_refilling(usage));
            self.sweep_at = SWEEP_FLOOR.max(2 * self.callers.len());
        }
    }
}

impl Usage {
    /// Takes one token from the caller's bucket. A new rate starts with a full bucket.
    fn spend(&mut self, rate: Rate, burst: Option<NonZeroU32>, now: Instant) -> Result<(), Status> {
        let owed = match self.full_at {
            Some((old, full_at)) if old == rate => full_at.saturating_duration_since(now),
            _ => Duration::ZERO,
        };
        let wait = rate.wait(owed, burst);
        if !wait.is_zero() {
            let message = format!("this caller may make {rate}");
            return Err(exhausted("RATE_LIMITED", message, wait));
        }
        self.full_at = Some((rate, now + owed + rate.interval()));
        Ok(())
    }
}

impl Permit {
    /// Reserves memory for a message of `bytes` before it arrives. Only a call's largest message
    /// counts.
    pub fn expect_message(&mut self, bytes: u64) -> Result<(), Status> {
        let Some(more) = bytes.checked_sub(self.request_memory) else {
            return Ok(());
        };
        let limit = self.quotas.max_request_memory;
        let mut state = self.quotas.state.lock();
        let usage = state.callers.entry(self.caller.clone()).or_default();
        // A caller's only call always passes, because the service has its own limit on one message.
        if usage.request_memory > self.request_memory && usage.request_memory + more > limit.0 {
            let message = format!("this caller's requests in progress may add up to {limit}");
            return Err(exhausted("CONCURRENCY_LIMITED", message, BUSY_RETRY));
        }
        usage.request_memory += more;
        self.request_memory = bytes;
        Ok(())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(usage) = self.quotas.state.lock().callers.get_mut(&self.caller) {
            usage.calls -= 1;
            usage.request_memory -= self.request_memory;
        }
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
        assert!(quotas.state.lock().callers.len() <= SWEEP_FLOOR);
    }

    #[tokio::test]
    async fn the_servers_own_limits_hold_above_any_grant() {
        let (quotas, grant, ann) = setup("concurrency = 50");
        let mut permits: Vec<_> = (0..3)
            .map(|_| quotas.enter(&ann, &grant).unwrap())
            .collect();
        assert!(quotas.enter(&ann, &grant).is_err());
        permits[0].expect_message(60).unwrap();
        permits[0].expect_message(70).unwrap();
        assert!(permits[1].expect_message(31).is_err());
        permits[1].expect_message(30).unwrap();
        permits.remove(0);
        quotas
            .enter(&ann, &grant)
            .unwrap()
            .expect_message(70)
            .unwrap();
    }
}
