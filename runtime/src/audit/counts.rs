//! Counts of events that are too frequent to get a record each, such as failed handshakes.

use std::collections::{BTreeMap, HashMap};

use glovebox_common::identity::Caller;
use parking_lot::Mutex;
use serde_json::json;

use super::record::{Event, Kind};

/// Past this many rows in one interval, a count no longer names its caller.
const MAX_ROWS: usize = 256;

pub(super) struct Counts {
    refusals_per_interval: u32,
    interval: Mutex<Interval>,
}

#[derive(Default)]
struct Interval {
    rows: BTreeMap<(Option<Caller>, String), u64>,
    /// How many of each caller's refusals got a record.
    recorded: HashMap<Caller, u32>,
}

impl Counts {
    pub fn new(refusals_per_interval: u32) -> Self {
        Self {
            refusals_per_interval,
            interval: Mutex::default(),
        }
    }

    /// Whether one more refusal of `caller` may have a record of its own.
    pub fn may_record(&self, caller: &Caller) -> bool {
        let mut interval = self.interval.lock();
        let recorded = interval.recorded.entry(caller.clone()).or_default();
        *recorded = recorded.saturating_add(1);
        *recorded <= self.refusals_per_interval
    }

    pub fn add(&self, caller: Option<&Caller>, reason: &str) {
        let rows = &mut self.interval.lock().rows;
        let mut row = (caller.cloned(), reason.to_owned());
        if rows.len() >= MAX_ROWS && !rows.contains_key(&row) {
            row.0 = None;
        }
        *rows.entry(row).or_default() += 1;
    }

    /// Ends the interval, with one event for each caller and reason.
    pub fn take(&self) -> impl Iterator<Item = Event> + use<> {
        let rows = std::mem::take(&mut *self.interval.lock()).rows;
        rows.into_iter().map(|((caller, reason), count)| {
            let event = Event::new(Kind::Counts, json!({ "reason": reason, "count": count }));
            match caller {
                Some(caller) => event.of(caller.as_str(), None),
                None => event,
            }
        })
    }
}
