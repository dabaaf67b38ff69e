//! The command line and environment with which the supervisor starts one of a language's commands.

use glovebox_supervisor::{
    TEMP_DIR, WORK_DIR,
    message::{Launch, Mode},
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

/// Fills in `template`. `live` says whether the output is streamed to the client. In the result, a
/// later variable replaces an earlier one of the same name.
pub fn launch_for(
    language: &Language,
    template: &[String],
    placeholders: &Placeholders<'_>,
    live: bool,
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
    let own = language
        .env
        .iter()
        .chain(language.live_env.iter().filter(|_| live));
    env.extend(own.map(|(name, value)| (name.clone(), placeholders.word(value))));
    Launch {
        argv: placeholders.command(template),
        env,
        mode: Mode::Alone,
        terminal: None,
        cpu_time: limits.cpu_time,
        cpu_millicores: limits.cpu_millicores,
        disk_bytes: limits.disk_bytes,
        stdin_file: None,
        suits_standby: false,
    }
}
