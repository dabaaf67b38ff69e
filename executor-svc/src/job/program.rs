//! What to run, and the command lines and environment that run it.

use std::{collections::BTreeMap, net::SocketAddrV4, sync::Arc};

use glovebox_common::path::RelativePath;
use glovebox_supervisor::{
    TEMP_DIR, WORK_DIR,
    message::{Launch, Mode},
};

use crate::{
    language::{Language, Placeholders},
    limits::Limits,
    sandbox::{File, WarmUp},
};

/// Runtimes size their thread pools by the host's cores unless they are told otherwise.
const THREAD_VARIABLES: [&str; 6] = [
    "GOMAXPROCS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
];
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];

#[derive(Debug, Clone)]
pub struct Program {
    pub language: Arc<Language>,
    /// With the request's `code` first, if `has_snippet`.
    pub files: Vec<File>,
    pub has_snippet: bool,
    /// Absent only if there is a `command`.
    pub entry: Option<RelativePath>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub command: Vec<String>,
    pub compile_args: Vec<String>,
}

impl Program {
    pub fn needs_compiling(&self) -> bool {
        self.language.is_compiled() && self.command.is_empty()
    }

    /// Whether, in a session, it goes to the process that keeps variables from run to run.
    pub fn uses_interpreter(&self) -> bool {
        !self.language.interpreter.is_empty() && self.command.is_empty()
    }

    pub fn snippet_is_entry(&self) -> bool {
        self.has_snippet && self.entry.as_ref() == Some(&self.files[0].path)
    }

    /// The most memory that compiling it and then running it has at any one time.
    pub fn peak_memory(&self, limits: &Limits, compile_limits: &Limits) -> u64 {
        limits.memory_bytes.max(if self.needs_compiling() {
            compile_limits.memory_bytes
        } else {
            0
        })
    }

    pub fn entry(&self) -> &str {
        self.entry.as_ref().map_or("", RelativePath::as_str)
    }

    /// The caller's environment does not reach the compiler.
    pub fn compiler_launch(&self, limits: &Limits) -> Launch {
        let language = &self.language;
        let paths = self.files.iter().map(|file| &file.path);
        let mut sources: Vec<_> = paths.filter(|path| language.compiles(path)).collect();
        if let Some(entry) = self.entry.as_ref().filter(|entry| !sources.contains(entry)) {
            sources.push(entry);
        }
        let option = |argument: &str| argument.split('=').next().map(str::to_owned);
        let overridden = |default: &&String| {
            self.compile_args
                .iter()
                .any(|own| option(own) == option(default))
        };
        let defaults = language
            .default_compile_args
            .iter()
            .filter(|default| !overridden(default));
        let compile_args: Vec<String> = defaults.chain(&self.compile_args).cloned().collect();
        let placeholders = Placeholders {
            entry: self.entry(),
            sources: &sources,
            compile_args: &compile_args,
            limits,
        };
        launch(language, &language.compile, &placeholders, false)
    }

    /// `entry` is where the entry point is. `live` says whether someone is watching the output.
    pub fn launch(
        &self,
        entry: &str,
        limits: &Limits,
        live: bool,
        proxy: Option<SocketAddrV4>,
    ) -> Launch {
        let placeholders = Placeholders {
            entry,
            sources: &[],
            compile_args: &[],
            limits,
        };
        let mut launch = launch(&self.language, &self.language.run, &placeholders, live);
        if !self.command.is_empty() {
            launch.argv.clone_from(&self.command);
        }
        launch.argv.extend_from_slice(&self.args);
        launch.env.extend(proxy_environment(proxy));
        launch.env.extend(self.env.clone());
        launch
    }

    /// For the process that runs a session's snippets. Arguments and variables come with each of those.
    pub fn interpreter_launch(&self, limits: &Limits, proxy: Option<SocketAddrV4>) -> Launch {
        let placeholders = Placeholders {
            entry: "",
            sources: &[],
            compile_args: &[],
            limits,
        };
        let mut launch = launch(
            &self.language,
            &self.language.interpreter,
            &placeholders,
            true,
        );
        launch.env.extend(proxy_environment(proxy));
        Launch {
            mode: Mode::Interpreter,
            ..launch
        }
    }

    /// The language's default files that the request does not have.
    pub fn default_files(&self) -> Vec<File> {
        let defaults = self
            .language
            .default_files
            .iter()
            .filter_map(|(path, content)| {
                Some(File {
                    path: RelativePath::new(path).ok()?,
                    content: content.clone().into(),
                    executable: false,
                })
            });
        defaults
            .filter(|default| self.files.iter().all(|file| file.path != default.path))
            .collect()
    }
}

/// What an idle container with `limits` does to warm up: one with room for a compiler compiles.
pub fn warm_up(language: &Language, limits: &Limits) -> Option<WarmUp> {
    let has_room = |usual: Limits| {
        limits.memory_bytes >= usual.memory_bytes && limits.processes >= usual.processes
    };
    let snippet = RelativePath::new(&language.snippet).ok()?;
    let compiler = Limits::COMPILE.with(&language.compile_limits);
    let (files, template, limits) = match &language.warm_up_source {
        Some(code) if language.is_compiled() && has_room(compiler) => {
            let all = language.default_files.iter();
            let files = all
                .chain([(&language.snippet, code)])
                .filter_map(|(path, text)| Some((RelativePath::new(path).ok()?, text.clone())));
            (files.collect(), &language.compile, compiler)
        }
        _ if has_room(Limits::RUN) && !language.warm_up.is_empty() => {
            (Vec::new(), &language.warm_up, Limits::RUN)
        }
        _ => return None,
    };
    let placeholders = Placeholders {
        entry: snippet.as_str(),
        sources: &[&snippet],
        compile_args: &language.default_compile_args,
        limits: &limits,
    };
    let launch = launch(language, template, &placeholders, false);
    Some(WarmUp { files, launch })
}

/// A later variable replaces an earlier one of the same name.
pub(super) fn launch(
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
    }
}

fn proxy_environment(proxy: Option<SocketAddrV4>) -> Vec<(String, String)> {
    let Some(address) = proxy else {
        return Vec::new();
    };
    let proxies = PROXY_VARIABLES.map(|name| (name.into(), format!("http://{address}")));
    proxies
        .into_iter()
        .chain([("no_proxy".into(), "localhost,127.0.0.1".into())])
        .collect()
}
