//! What to run, and the command lines and environment that run it.

use std::{collections::BTreeMap, net::SocketAddrV4, sync::Arc};

use glovebox_common::path::RelativePath;
use glovebox_supervisor::{
    BUILD_DIR,
    message::{Launch, Mode},
};

use crate::{
    language::{Language, Placeholders},
    limits::Limits,
    sandbox::{File, StandbySpec, Streams, launch_for},
};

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
    /// Whether the compiler is given no source but the entry point.
    pub compile_entry_only: bool,
    /// Whether a program that could never start counts as one that does not compile.
    pub strict: bool,
    /// Why one of its sources is not text. Unless it is `strict`, such a program is refused.
    pub defect: Option<String>,
    pub site: Site,
}

/// Where a program runs in its sandbox. Only a live session has another than the default.
#[derive(Debug, Clone)]
pub struct Site {
    /// Unset, it is the working directory.
    pub directory: Option<String>,
    pub build_dir: String,
    /// Laid over the language's variables, and under the request's.
    pub env: Vec<(String, String)>,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            directory: None,
            build_dir: BUILD_DIR.into(),
            env: Vec::new(),
        }
    }
}

impl Program {
    pub fn needs_compiling(&self) -> bool {
        let is_checked = self.strict && !self.language.syntax_check.is_empty();
        (self.language.is_compiled() || is_checked) && self.command.is_empty()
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
        limits
            .sandbox_memory_bytes()
            .max(if self.needs_compiling() {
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
        let mut sources: Vec<_> = paths
            .filter(|path| !self.compile_entry_only && language.compiles(path))
            .collect();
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
            ..self.placeholders(limits)
        };
        let template = match language.is_compiled() {
            true => &language.compile,
            false => &language.syntax_check,
        };
        launch_for(language, template, &placeholders, Streams::PIPES)
    }

    /// `entry` is where the entry point is.
    pub fn launch(
        &self,
        entry: &str,
        limits: &Limits,
        streams: Streams,
        proxy: Option<SocketAddrV4>,
    ) -> Launch {
        let placeholders = Placeholders {
            entry,
            ..self.placeholders(limits)
        };
        let mut launch = launch_for(&self.language, &self.language.run, &placeholders, streams);
        if !self.command.is_empty() {
            launch.argv.clone_from(&self.command);
        }
        launch.argv.extend_from_slice(&self.args);
        launch.directory.clone_from(&self.site.directory);
        launch
            .env
            .extend(launch.directory.clone().map(|it| ("PWD".into(), it)));
        launch.env.extend_from_slice(&self.site.env);
        launch.env.extend(proxy_environment(proxy));
        launch.env.extend(self.env.clone());
        launch
    }

    /// Fills in the placeholders of a `command` that is the language's own, and not a caller's.
    pub fn fill_in_command(&mut self, limits: &Limits) {
        let placeholders = Placeholders {
            entry: self.entry(),
            ..Placeholders::new(limits)
        };
        self.command = placeholders.command(&self.command, &self.language.stack_args);
    }

    /// The standby that could become it. There is none if the request changes how the runtime starts.
    pub fn standby(&self, limits: &Limits, streams: Streams) -> Option<Arc<StandbySpec>> {
        let is_usual = self.command.is_empty() && self.env.is_empty();
        StandbySpec::for_program(&self.language, limits, streams).filter(|_| is_usual)
    }

    /// For the process that runs a session's snippets. Arguments and variables come with each of those.
    pub fn interpreter_launch(&self, limits: &Limits, proxy: Option<SocketAddrV4>) -> Launch {
        let placeholders = self.placeholders(limits);
        let mut launch = launch_for(
            &self.language,
            &self.language.interpreter,
            &placeholders,
            Streams::LIVE,
        );
        launch.env.extend_from_slice(&self.site.env);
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

    fn placeholders<'a>(&'a self, limits: &'a Limits) -> Placeholders<'a> {
        Placeholders {
            build_dir: &self.site.build_dir,
            ..Placeholders::new(limits)
        }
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
