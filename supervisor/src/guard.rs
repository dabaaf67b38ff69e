//! Keeps the program from touching the supervisor, although both have the same user.

use std::{collections::BTreeMap, io};

use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

const SUPERVISOR: u64 = 1;

/// The program can then read neither our memory, nor our descriptors, nor our files in /proc.
pub fn hide_self() -> io::Result<()> {
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// Children inherit the filter, so it costs a run nothing. In a cell, it protects the cell's PID 1.
pub fn protect_first_process() -> io::Result<()> {
    let filter = filter().map_err(io::Error::other)?;
    seccompiler::apply_filter(&filter).map_err(io::Error::other)
}

/// Refuses the calls by which a process may change another's limits, priority or processors, when
/// they are aimed at us. Later runs would inherit the change. Arguments are compared as 32 bits,
/// which is how the kernel reads them.
fn filter() -> Result<BpfProgram, seccompiler::BackendError> {
    let argument_is = |index, value| {
        let condition =
            SeccompCondition::new(index, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value);
        SeccompRule::new(vec![condition?])
    };
    let mut rules = BTreeMap::new();
    for call in [
        libc::SYS_prlimit64,
        libc::SYS_sched_setaffinity,
        libc::SYS_sched_setattr,
        libc::SYS_sched_setparam,
        libc::SYS_sched_setscheduler,
    ] {
        rules.insert(call, vec![argument_is(0, SUPERVISOR)?]);
    }
    // `setpriority` can also name us by our group or our user.
    let by_user = argument_is(0, u64::from(libc::PRIO_USER))?;
    rules.insert(
        libc::SYS_setpriority,
        vec![argument_is(1, SUPERVISOR)?, by_user],
    );
    let refuse = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, SeccompAction::Allow, refuse, architecture)?.try_into()
}
