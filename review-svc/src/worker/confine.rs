//! Confines a worker with resource limits and a seccomp filter, so that it can only compute and use
//! its pipes.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::threads::Threads;

/// The main thread's stack grows on demand up to this. The kernel leaves at least 128 MiB of
/// address space free below it, so the limit can be raised after the process has started.
const STACK_BYTES: u64 = 96 << 20;

/// Allowed with any arguments.
const HARMLESS_CALLS: [i64; 18] = [
    libc::SYS_brk,
    libc::SYS_munmap,
    libc::SYS_mremap,
    libc::SYS_madvise,
    // Threads that wait for each other.
    libc::SYS_futex,
    libc::SYS_sched_yield,
    // Seeds hash tables.
    libc::SYS_getrandom,
    // Where the vDSO cannot answer.
    libc::SYS_clock_gettime,
    // The CPU time limit of each job.
    libc::SYS_setitimer,
    // `abort`, and the runtime's handler of stack overflows.
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack,
    libc::SYS_restart_syscall,
    libc::SYS_exit,
    libc::SYS_exit_group,
];

/// Starts up to `threads` threads, confines the whole process, and checks on each thread that it
/// worked.
pub(super) fn confine(memory: u64, threads: usize) -> io::Result<Threads> {
    limit(Resource::As, memory)?;
    limit(Resource::Stack, STACK_BYTES)?;
    // A core dump would contain callers' code. The limit is 1 because a limit of 0 does not stop a
    // dump that is piped to a program, and 1 does.
    limit(Resource::Core, 1)?;
    limit(Resource::Fsize, 0)?;
    let threads = Threads::start(threads, memory);
    let program = filter().map_err(io::Error::other)?;
    seccompiler::apply_filter_all_threads(&program).map_err(io::Error::other)?;
    let holds = AtomicBool::new(true);
    threads.each(&|| _ = holds.fetch_and(is_filtered(), Ordering::Relaxed));
    match holds.into_inner() {
        true => Ok(threads),
        false => Err(io::Error::other("the seccomp filter has no effect")),
    }
}

fn is_filtered() -> bool {
    let is_denied = |error: io::Error| error.kind() == io::ErrorKind::PermissionDenied;
    let no_files = std::fs::File::open("/").is_err_and(is_denied);
    let no_sockets = std::os::unix::net::UnixDatagram::unbound().is_err_and(is_denied);
    no_files && no_sockets
}

fn limit(resource: Resource, wanted: u64) -> io::Result<()> {
    let value = Some(
        getrlimit(resource)
            .maximum
            .map_or(wanted, |most| most.min(wanted)),
    );
    let both = Rlimit {
        current: value,
        maximum: value,
    };
    Ok(setrlimit(resource, both)?)
}

/// Puts the calling thread alone under a worker's filter. It can then allocate memory, read
/// standard input, write standard output and error, and end. Every other system call fails with
/// `EPERM`.
pub fn deny_system_calls() -> io::Result<()> {
    let program = filter().map_err(io::Error::other)?;
    seccompiler::apply_filter(&program).map_err(io::Error::other)
}

fn filter() -> Result<BpfProgram, seccompiler::BackendError> {
    let flag = |bits: i32| u64::from(bits.cast_unsigned());
    let argument =
        |index, test, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value);
    let first_is = |value| SeccompRule::new(vec![argument(0, SeccompCmpOp::Eq, value)?]);
    let not_executable = argument(2, SeccompCmpOp::MaskedEq(flag(libc::PROT_EXEC)), 0)?;
    let anonymous = flag(libc::MAP_ANONYMOUS);
    let not_a_file = argument(3, SeccompCmpOp::MaskedEq(anonymous), anonymous)?;

    let mut calls: BTreeMap<_, _> = HARMLESS_CALLS.map(|call| (call, Vec::new())).into();
    calls.extend([
        (libc::SYS_read, vec![first_is(0)?]),
        (libc::SYS_write, vec![first_is(1)?, first_is(2)?]),
        (
            libc::SYS_mmap,
            vec![SeccompRule::new(vec![not_executable.clone(), not_a_file])?],
        ),
        (
            libc::SYS_mprotect,
            vec![SeccompRule::new(vec![not_executable])?],
        ),
        // `abort` signals its own process.
        (libc::SYS_tgkill, vec![first_is(std::process::id().into())?]),
    ]);
    let refuse = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(calls, refuse, SeccompAction::Allow, architecture)?.try_into()
}

/// Has the kernel end this process with SIGPROF once its threads together have used so much more
/// CPU time. Unlike a deadline, that does not depend on the machine's load, and it stops a loop
/// inside C code.
#[allow(unsafe_code, reason = "rustix has no setitimer")]
pub(super) fn allow_cpu_time(time: Duration) -> io::Result<()> {
    let timer = libc::itimerval {
        it_interval: libc::timeval {
            tv_sec: 0,
            tv_usec: 0,
        },
        it_value: libc::timeval {
            tv_sec: time.as_secs().try_into().map_err(io::Error::other)?,
            tv_usec: time.subsec_micros().into(),
        },
    };
    let no_old_value = std::ptr::null_mut::<libc::itimerval>();
    // SAFETY: `timer` is initialised and outlives the call, which only reads it; the pointer for
    // the previous value may be null.
    let result = unsafe {
        libc::syscall(
            libc::SYS_setitimer,
            libc::ITIMER_PROF,
            &raw const timer,
            no_old_value,
        )
    };
    if result == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}
