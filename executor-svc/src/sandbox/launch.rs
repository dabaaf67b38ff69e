//! The command line and environment with which the supervisor starts one of a language's commands.

use glovebox_supervisor::{
    TEMP_DIR, WORK_DIR,
    message::{Launch, Mode, Stdin},
};

use crate::language::{Language, Placeholders};

/// Runtimes size their thread pools by the host's cores unless they are told otherwise.
const THREAD_VARIABLES: [&str; 6] = [
    "GOMAXPROCS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
];

/// How a program's stdin and stdout are set up.
#[derive(Debug, Clone, Copy)]
pub struct Streams {
    pub stdin: Stdin,
    /// Whether the runtime's buffering is turned off, so that a client sees output as it is printed.
    pub unbuffered: bool,
}

impl Streams {
    /// As in a shell's pipeline.
    pub const PIPES: Self = Self {
        stdin: Stdin::Pipe,
        unbuffered: false,
    };
    /// What a run has unless it asks for something else.
    pub const LIVE: Self = Self {
        unbuffered: true,
        ..Self::PIPES
    };
    /// As in `program < file`.
    pub const FROM_FILE: Self = Self {
        stdin: Stdin::File,
        ..Self::PIPES
    };
}

/// Fills in `template`. In the result, a later variable replaces an earlier one of the same name.
pub fn launch_for(
    language: &Language,
    template: &[String],
    placeholders: &Placeholders<'_>,
    streams: Streams,
) -> Launch {
    let limits = placeholders.limits;
    let basics = [
        ("HOME", TEMP_DIR),
        ("LANG", "C.UTF-8"),
        // The search for leaks, which AddressSanitizer makes at exit, needs `ptrace`.
        ("LSAN_OPTIONS", "detect_leaks=0"),
        ("PWD", WORK_DIR),
        ("USER", "nobody"),
    ];
    let mut env: Vec<(String, String)> = basics
        .map(|(name, value)| (name.into(), value.into()))
        .into();
    env.extend(THREAD_VARIABLES.map(|name| (name.into(), limits.cores().to_string())));
    env.extend(language_environment(language, placeholders, streams));
    Launch {
        argv: placeholders.command(template, &language.stack_args),
        env,
        directory: None,
        mode: Mode::Alone,
        terminal: None,
        cpu_time: limits.cpu_time,
        cpu_millicores: limits.cpu_millicores,
        disk_bytes: limits.disk_bytes,
        stdin: streams.stdin,
        stack_bytes: match limits.stack_bytes.unwrap_or(limits.memory_bytes) {
            bytes if language.unlimited_stack && bytes >= limits.memory_bytes => Some(u64::MAX),
            _ => limits.stack_bytes,
        },
        memory_bytes: (limits.stdin_room_bytes > 0).then_some(limits.memory_bytes),
        suits_standby: false,
    }
}

/// The variables that the language's own definition sets.
pub fn language_environment(
    language: &Language,
    placeholders: &Placeholders<'_>,
    streams: Streams,
) -> Vec<(String, String)> {
    let live = language.live_env.iter().filter(|_| streams.unbuffered);
    let has_stack = placeholders.limits.stack_bytes.is_some();
    let stack = language.stack_env.iter().filter(|_| has_stack);
    let all = language.env.iter().chain(live).chain(stack);
    all.map(|(name, value)| (name.clone(), placeholders.word(value)))
        .collect()
}
