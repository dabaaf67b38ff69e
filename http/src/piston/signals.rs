//! Piston names signals, and the executor numbers them as Linux does.

/// In the order of their numbers, which begin at 1.
const NAMES: [&str; 31] = [
    "SIGHUP",
    "SIGINT",
    "SIGQUIT",
    "SIGILL",
    "SIGTRAP",
    "SIGABRT",
    "SIGBUS",
    "SIGFPE",
    "SIGKILL",
    "SIGUSR1",
    "SIGSEGV",
    "SIGUSR2",
    "SIGPIPE",
    "SIGALRM",
    "SIGTERM",
    "SIGSTKFLT",
    "SIGCHLD",
    "SIGCONT",
    "SIGSTOP",
    "SIGTSTP",
    "SIGTTIN",
    "SIGTTOU",
    "SIGURG",
    "SIGXCPU",
    "SIGXFSZ",
    "SIGVTALRM",
    "SIGPROF",
    "SIGWINCH",
    "SIGIO",
    "SIGPWR",
    "SIGSYS",
];

pub fn name(signal: i32) -> String {
    let named = (1..).zip(NAMES).find(|(number, _)| *number == signal);
    named.map_or(format!("SIG{signal}"), |(_, name)| name.into())
}

pub fn number(name: &str) -> Option<i32> {
    (1..)
        .zip(NAMES)
        .find(|(_, own)| *own == name)
        .map(|(number, _)| number)
}
