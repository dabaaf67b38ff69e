//! Shares out the CPU that live sessions may use while no call of theirs holds a slot.
//!
//! A session counts with what it really uses, so an idle one costs nothing. When together they want
//! more than the budget, each that wants more than a fair share is held to that share.

use std::{collections::HashMap, sync::Arc};

use glovebox_runtime::telemetry::metrics::{Gauge, on_scrape};
use parking_lot::Mutex;
use tokio::sync::watch;

/// The lowest quota that the kernel keeps to.
const MIN_SHARE: u32 = 10;
/// When the fair share is below this, no more background work is taken on.
const MIN_USEFUL_SHARE: u32 = 100;
/// A share is rounded down to this many binary digits, since each change is a call to the engine.
const SHARE_DIGITS: u32 = 4;

#[derive(Clone)]
pub struct CpuBudget {
    pub millicores: u32,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    members: HashMap<u64, Member>,
    last_id: u64,
    /// Unset while the budget covers what everyone wants.
    fair_share: Option<u32>,
}

struct Member {
    /// The session's own limit.
    limit: u32,
    load: u32,
    /// What it would use if it were not held back.
    demand: u32,
    /// Its runs that hold a slot. While there is one, it has its own limit.
    runs: usize,
    quota: watch::Sender<u32>,
}

/// A session's part in the budget.
pub struct CpuShare {
    budget: CpuBudget,
    id: u64,
    /// What its container should be held to, in millicores.
    pub quota: watch::Receiver<u32>,
}

/// Gives a session its own limit until this is dropped.
pub struct Foreground(Arc<CpuShare>);

impl CpuBudget {
    pub fn new(millicores: u32) -> Self {
        let state = Arc::default();
        Self { millicores, state }
    }

    /// Whether one more busy session would still get a useful share.
    pub fn has_room(&self) -> bool {
        let state = self.state.lock();
        let demands = state.members.values().map(|it| it.demand);
        let share = fair_share(self.millicores, demands.chain([MIN_USEFUL_SHARE]));
        state.fair_share.is_none() || share.is_none_or(|share| share >= MIN_USEFUL_SHARE)
    }

    /// For a session whose own CPU limit is `limit`.
    pub fn join(&self, limit: u32) -> Arc<CpuShare> {
        let (sender, quota) = watch::channel(limit);
        let mut state = self.state.lock();
        state.last_id += 1;
        let (id, budget) = (state.last_id, self.clone());
        let member = Member {
            limit,
            load: 0,
            demand: 0,
            runs: 0,
            quota: sender,
        };
        state.members.insert(id, member);
        Arc::new(CpuShare { budget, id, quota })
    }

    /// Reports the budget and its use at each scrape.
    pub fn export_gauges(&self) {
        let help = "The CPU that live sessions may use in the background";
        Gauge::new("background_millicores", help, []).set([], self.millicores.into());
        let help = "The CPU that live sessions are using in the background";
        let in_use = Gauge::new("background_millicores_in_use", help, []);
        let state = Arc::downgrade(&self.state);
        on_scrape(move || {
            if let Some(state) = state.upgrade() {
                in_use.set(
                    [],
                    state
                        .lock()
                        .members
                        .values()
                        .map(|it| f64::from(it.load))
                        .sum(),
                );
            }
        });
    }

    fn rebalance(&self, state: &mut State) {
        let demands = state.members.values().map(|it| it.demand);
        state.fair_share = fair_share(self.millicores, demands).map(round_down);
        state
            .members
            .values()
            .for_each(|it| it.publish(state.fair_share));
    }
}

impl CpuShare {
    /// Takes what the session has lately used in the background.
    pub fn report(&self, millicores: u32) {
        let mut state = self.budget.state.lock();
        let fair_share = state.fair_share;
        if let Some(member) = state.members.get_mut(&self.id) {
            let is_held = member
                .share(fair_share)
                .is_some_and(|share| millicores >= share / 4 * 3);
            member.load = millicores.min(member.limit);
            member.demand = if is_held { member.limit } else { member.load };
        }
        self.budget.rebalance(&mut state);
    }

    pub fn begin_run(self: &Arc<Self>) -> Foreground {
        self.change_runs(|runs| runs + 1);
        Foreground(self.clone())
    }

    fn change_runs(&self, change: fn(usize) -> usize) {
        let mut state = self.budget.state.lock();
        let fair_share = state.fair_share;
        if let Some(member) = state.members.get_mut(&self.id) {
            member.runs = change(member.runs);
            member.publish(fair_share);
        }
    }
}

impl Member {
    /// What it is held to between runs. One that is far below the fair share is left alone.
    fn share(&self, fair_share: Option<u32>) -> Option<u32> {
        fair_share.filter(|share| *share < self.limit && self.demand > share / 2)
    }

    fn publish(&self, fair_share: Option<u32>) {
        let quota = self
            .share(fair_share)
            .filter(|_| self.runs == 0)
            .unwrap_or(self.limit);
        self.quota
            .send_if_modified(|old| std::mem::replace(old, quota) != quota);
    }
}

impl Drop for CpuShare {
    fn drop(&mut self) {
        let mut state = self.budget.state.lock();
        state.members.remove(&self.id);
        self.budget.rebalance(&mut state);
    }
}

impl Drop for Foreground {
    fn drop(&mut self) {
        self.0.change_runs(|runs| runs - 1);
    }
}

/// The most that each may have, so that together they stay within `budget`. `None` if all fit.
fn fair_share(mut budget: u32, demands: impl Iterator<Item = u32>) -> Option<u32> {
    let mut demands: Vec<u32> = demands.filter(|demand| *demand > 0).collect();
    demands.sort_unstable();
    let count = u32::try_from(demands.len()).unwrap_or(u32::MAX);
    for (demand, left) in demands.into_iter().zip((1..=count).rev()) {
        if demand > budget / left {
            return Some(budget / left);
        }
        budget -= demand;
    }
    None
}

fn round_down(share: u32) -> u32 {
    let dropped = (u32::BITS - share.leading_zeros()).saturating_sub(SHARE_DIGITS);
    (share >> dropped << dropped).max(MIN_SHARE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn using(budget: &CpuBudget, millicores: u32) -> Arc<CpuShare> {
        let share = budget.join(1000);
        share.report(millicores);
        share
    }

    fn quota(share: &CpuShare) -> u32 {
        *share.quota.borrow()
    }

    #[test]
    fn busy_sessions_share_what_the_light_and_the_idle_leave() {
        let budget = CpuBudget::new(1000);
        let [idle, light, first] = [0, 40, 900].map(|load| using(&budget, load));
        assert_eq!([&idle, &light, &first].map(|it| quota(it)), [1000; 3]);
        let second = using(&budget, 1000);
        assert_eq!(
            [&idle, &light, &first, &second].map(|it| quota(it)),
            [1000, 1000, 480, 480]
        );
        // Using all of its share does not show that a session wants no more.
        [&first, &second].iter().for_each(|it| it.report(470));
        assert_eq!(quota(&first), 480);
        drop(second);
        assert_eq!(quota(&first), 960);
    }

    #[test]
    fn a_run_has_its_sessions_own_limit_for_as_long_as_it_lasts() {
        let budget = CpuBudget::new(200);
        let busy = using(&budget, 1000);
        let run = busy.begin_run();
        assert_eq!(quota(&busy), 1000);
        drop(run);
        assert_eq!(quota(&busy), 192);
        busy.report(0);
        assert_eq!(quota(&busy), 1000);
    }

    #[test]
    fn only_busy_sessions_use_up_the_room() {
        let budget = CpuBudget::new(300);
        let _idle: Vec<_> = (0..500).map(|_| using(&budget, 0)).collect();
        let mut busy = vec![using(&budget, 1000), using(&budget, 1000)];
        assert!(budget.has_room());
        busy.push(using(&budget, 1000));
        assert!(!budget.has_room());
        busy.pop();
        assert!(budget.has_room());
    }
}
