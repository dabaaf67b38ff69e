//! Shares out the CPU that live sessions may use while no call of theirs holds a slot.
//!
//! A session counts with what it really uses, so an idle one costs nothing. When together they want
//! more than the budget, it is shared equally among callers, and each caller's part among its sessions.

use std::{collections::HashMap, sync::Arc};

use glovebox_common::identity::Caller;
use glovebox_runtime::telemetry::metrics::{Gauge, on_scrape};
use parking_lot::Mutex;
use tokio::sync::watch;

/// The lowest quota that the kernel keeps to.
const MIN_SHARE: u32 = 10;
/// A caller whose sessions would each get less than this is refused more background work.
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
}

struct Member {
    caller: Caller,
    /// The session's own limit.
    limit: u32,
    load: u32,
    /// What it would use if it were not held back.
    demand: u32,
    /// The most for one session of its caller. Unset while that caller gets all that it wants.
    fair_share: Option<u32>,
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

    /// Whether one more busy session of `caller` would still get a useful share.
    pub fn has_room(&self, caller: &Caller) -> bool {
        let state = self.state.lock();
        let is_used_up = state.members.values().any(|it| it.fair_share.is_some());
        let shares = fair_shares(
            self.millicores,
            state.demands().chain([(caller, MIN_USEFUL_SHARE)]),
        );
        !is_used_up
            || shares
                .get(caller)
                .is_none_or(|share| *share >= MIN_USEFUL_SHARE)
    }

    /// For a session whose own CPU limit is `limit`.
    pub fn join(&self, caller: &Caller, limit: u32) -> Arc<CpuShare> {
        let (sender, quota) = watch::channel(limit);
        let mut state = self.state.lock();
        state.last_id += 1;
        let (id, budget) = (state.last_id, self.clone());
        let member = Member {
            caller: caller.clone(),
            limit,
            load: 0,
            demand: 0,
            fair_share: None,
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
        let shares = fair_shares(self.millicores, state.demands());
        for member in state.members.values_mut() {
            member.fair_share = shares.get(&member.caller).copied().map(round_down);
            member.publish();
        }
    }
}

impl State {
    fn demands(&self) -> impl Iterator<Item = (&Caller, u32)> {
        self.members.values().map(|it| (&it.caller, it.demand))
    }
}

impl CpuShare {
    /// Takes what the session has lately used in the background.
    pub fn report(&self, millicores: u32) {
        let mut state = self.budget.state.lock();
        if let Some(member) = state.members.get_mut(&self.id) {
            let is_held = member
                .share()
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
        if let Some(member) = self.budget.state.lock().members.get_mut(&self.id) {
            member.runs = change(member.runs);
            member.publish();
        }
    }
}

impl Member {
    /// What it is held to between runs. One that is far below the fair share is left alone.
    fn share(&self) -> Option<u32> {
        self.fair_share
            .filter(|share| *share < self.limit && self.demand > share / 2)
    }

    fn publish(&self) {
        let quota = self
            .share()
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

/// For each caller that cannot have all that its sessions want, the most that one of them may have.
fn fair_shares<'a>(
    budget: u32,
    demands: impl Iterator<Item = (&'a Caller, u32)>,
) -> HashMap<Caller, u32> {
    let mut by_caller: HashMap<&Caller, Vec<u32>> = HashMap::new();
    for (caller, demand) in demands {
        by_caller.entry(caller).or_default().push(demand);
    }
    let totals = by_caller.values().map(|own| own.iter().sum());
    let Some(part) = fair_share(budget, totals) else {
        return HashMap::new();
    };
    let within_part = |(caller, own): (&Caller, Vec<u32>)| {
        Some((caller.clone(), fair_share(part, own.into_iter())?))
    };
    by_caller.into_iter().filter_map(within_part).collect()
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
        let share = budget.join(&Caller::local(), 1000);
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
        assert!(budget.has_room(&Caller::local()));
        busy.push(using(&budget, 1000));
        assert!(!budget.has_room(&Caller::local()));
        busy.pop();
        assert!(budget.has_room(&Caller::local()));
    }

    #[test]
    fn a_caller_with_many_busy_sessions_neither_starves_another_nor_shuts_it_out() {
        let (budget, other) = (CpuBudget::new(1024), Caller::named("other"));
        let crowd: Vec<_> = (0..16).map(|_| using(&budget, 1000)).collect();
        assert!(!budget.has_room(&Caller::local()) && budget.has_room(&other));
        let single = budget.join(&other, 1000);
        single.report(1000);
        assert_eq!((quota(&single), quota(&crowd[0])), (512, 32));
    }
}
