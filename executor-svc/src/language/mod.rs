//! Languages, as data: how each is named, built into an image, compiled and run.

mod giving_way;
mod recipe;
mod template;
mod warm_start;

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use glovebox_common::{path::RelativePath, units::ByteSize};
use glovebox_runtime::config::{self, ConfigError};
use glovebox_source::{
    detect,
    detect::has_extension,
    runnable::{Encoding, SourceError},
};
use serde::Deserialize;
use toml::{Table, Value};

pub(crate) use self::recipe::CrateRequirement;
pub use self::{recipe::Recipe, template::Placeholders, warm_start::WarmStart};
use crate::limits::{LimitChoices, LimitError, Limits};

const BUILT_IN: &str = include_str!("../../data/languages.toml");
/// What names a language, and so is not inherited through `extends`.
const OWN_KEYS: [&str; 4] = ["aliases", "shebangs", "image", giving_way::KEY];
/// Images of ours that are not a language's.
const RESERVED_NAMES: [&str; 2] = ["base", "proxy"];

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Language {
    #[serde(skip)]
    pub name: String,
    /// The tag of the image that it runs in.
    #[serde(skip)]
    pub tag: String,
    /// Another language, whose keys are this one's defaults and whose image this one's is built on.
    pub extends: Option<String>,
    pub disabled: bool,
    /// Whether it is a built-in language that leaves its name, aliases, extensions and shebangs to
    /// any other language that has them.
    pub gives_way: bool,
    pub aliases: Vec<String>,
    pub extensions: Vec<String>,
    /// Of files that are source text, but are not handed to the compiler.
    pub header_extensions: Vec<String>,
    /// Paths that are source whatever their extension, such as a build script's.
    pub script_paths: Vec<String>,
    pub shebangs: Vec<String>,
    /// The file that a request's `code` is saved as.
    pub snippet: String,
    pub encoding: Encoding,
    /// Added for the compiler when the request has no file of the name.
    pub default_files: BTreeMap<String, String>,
    pub version: Vec<String>,
    pub compile: Vec<String>,
    /// Each is left out if `compile_args` has the same option, up to its `=`.
    pub default_compile_args: Vec<String>,
    /// For an interpreted language, a command that fails if a source has a syntax error.
    pub syntax_check: Vec<String>,
    pub run: Vec<String>,
    /// What `{stack_args}` stands for, and further variables, in a run that has a stack limit.
    pub stack_args: Vec<String>,
    pub stack_env: BTreeMap<String, String>,
    /// Whether the kernel sets no limit on the stack, unless a run's is below its memory limit.
    pub unlimited_stack: bool,
    /// For each test framework, the command that runs a suite and reports its tests.
    pub test_frameworks: BTreeMap<String, Vec<String>>,
    /// Keeps a session's state from run to run.
    pub interpreter: Vec<String>,
    /// A command that reads what a run will, for an idle container to fill its file cache with.
    pub warm_up: Vec<String>,
    /// A program that an idle compiler's container compiles, to the same end.
    pub warm_up_source: Option<String>,
    /// How the runtime of `run` is started ahead.
    pub warm_start: WarmStart,
    /// The same for `compile`.
    pub compile_warm_start: WarmStart,
    pub env: BTreeMap<String, String>,
    /// Added when output is streamed, to turn the runtime's buffering off.
    pub live_env: BTreeMap<String, String>,
    /// What the runtime prints as it dies of its own heap limit.
    pub out_of_memory: Option<String>,
    pub(crate) limits: LimitChoices,
    pub(crate) compile_limits: LimitChoices,
    pub request_bytes: Option<ByteSize>,
    /// An image that the operator provides, in place of one built from `recipe`.
    pub image: Option<String>,
    pub recipe: Recipe,
}

/// Every language, by name.
#[derive(Debug)]
pub struct Catalogue(BTreeMap<String, Arc<Language>>);

impl Catalogue {
    pub(crate) fn new(overrides: Table, image_prefix: &str) -> Result<Self, ConfigError> {
        let mut tables: Table = BUILT_IN
            .parse()
            .map_err(|cause| ConfigError::new("languages", cause))?;
        add_built_in_names(&mut tables);
        giving_way::make_room(&mut tables, &overrides);
        for (name, table) in &mut tables {
            if let (Value::Table(table), Some(Value::Table(over))) = (table, overrides.get(name)) {
                drop_outdated(table, over);
            }
        }
        config::merge(&mut tables, overrides);
        let mut languages = BTreeMap::new();
        for name in tables.keys() {
            let fail = |cause: String| ConfigError::new(format!("languages.{name}"), cause);
            let table = inherit(&tables, name, tables.len()).map_err(fail)?;
            let mut language: Language =
                config::from_table(table).map_err(|error| fail(error.to_string()))?;
            language.name = name.clone();
            language.tag = language
                .image
                .clone()
                .unwrap_or(format!("{image_prefix}/{name}"));
            language.check().map_err(fail)?;
            languages.insert(name.clone(), Arc::new(language));
        }
        let catalogue = Self(languages);
        for language in catalogue.0.values() {
            catalogue.check_base(language).map_err(|cause| {
                ConfigError::new(format!("languages.{}.recipe.base", language.name), cause)
            })?;
        }
        for language in catalogue.all() {
            let taken = |name: &&String| catalogue.all().filter(|l| l.is_called(name)).count() > 1;
            if let Some(alias) = language.aliases.iter().find(taken) {
                let origin = format!("languages.{}.aliases", language.name);
                return Err(ConfigError::new(
                    origin,
                    format!("`{alias}` names two languages"),
                ));
            }
        }
        Ok(catalogue)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Language>> {
        self.0.values().filter(|language| !language.disabled)
    }

    /// By name or alias, in any letter case.
    pub fn find(&self, name: &str) -> Option<&Arc<Language>> {
        self.all().find(|language| language.is_called(name))
    }

    /// The language that `language` extends, even if that is disabled.
    pub fn parent(&self, language: &Language) -> Option<&Arc<Language>> {
        self.0.get(language.extends.as_ref()?)
    }

    /// The language on whose image that of `language` is built. An image that the operator provides
    /// need not be Debian, so it is never a recipe's `base`.
    pub fn image_parent(&self, language: &Language) -> Option<&Arc<Language>> {
        let Some(name) = &language.recipe.base else {
            return self.parent(language);
        };
        self.0.get(name).filter(|base| base.image.is_none())
    }

    fn check_base(&self, language: &Arc<Language>) -> Result<(), String> {
        let Some(name) = &language.recipe.base else {
            return Ok(());
        };
        if !self.0.contains_key(name) {
            return Err(format!("`{name}` is not a language"));
        }
        let mut layers = std::iter::successors(Some(language), |it| self.image_parent(it));
        match layers.nth(self.0.len()) {
            Some(_) => Err("the images are built on each other in a circle".into()),
            None => Ok(()),
        }
    }

    /// For a message: "bash, c, cpp, ...".
    pub fn names(&self) -> String {
        self.all()
            .map(|language| language.name.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl Language {
    pub fn is_compiled(&self) -> bool {
        !self.compile.is_empty()
    }

    /// Whether the compiler is given every source file, and not only the entry point.
    pub fn compiles_all_sources(&self) -> bool {
        self.compile
            .iter()
            .any(|word| word == "{sources}" || word == "{entry_dir}")
    }

    /// The file that the compiler must make, if `run` starts that file itself.
    pub(crate) fn executable(&self) -> Option<&str> {
        self.run.first()?.strip_prefix("{build}/")
    }

    /// Whether the compiler is given this file.
    pub(crate) fn compiles(&self, path: &RelativePath) -> bool {
        has_extension(path.as_str(), &self.extensions)
    }

    /// Compilers go by the extension, in lower case. This is the name that a source needs, if its
    /// own will not do.
    pub(crate) fn name_for_compiler(
        &self,
        path: &RelativePath,
        is_entry: bool,
    ) -> Option<RelativePath> {
        let name = match path.extension().filter(|_| self.compiles(path)) {
            Some(own) if self.extensions.iter().any(|known| known == own) => return None,
            Some(own) => format!("{}{}", path.as_str().strip_suffix(own)?, own.to_lowercase()),
            None if is_entry => format!("{path}.{}", self.extensions.first()?),
            None => return None,
        };
        RelativePath::new(&name).ok()
    }

    /// Whether this file is program text, and not data.
    pub(crate) fn is_source(&self, path: &RelativePath) -> bool {
        self.compiles(path)
            || has_extension(path.as_str(), &self.header_extensions)
            || self.script_paths.iter().any(|it| it == path.as_str())
            || self.default_files.contains_key(path.as_str())
    }

    /// The bytes to run for a source file.
    pub(crate) fn clean_file(&self, saved: Bytes) -> Result<Bytes, SourceError> {
        self.encoding.clean_file(saved, self.syntax())
    }

    /// The bytes to run for a request's `code`.
    pub(crate) fn clean_text(&self, code: &str) -> Bytes {
        self.encoding.clean_text(code, self.syntax())
    }

    /// The built-in language that this one is written in, going by the name of its snippet.
    fn syntax(&self) -> Option<glovebox_source::Language> {
        detect::languages(&self.snippet, "").first().copied()
    }

    /// The limits for a run of the program alone.
    pub(crate) fn run_limits(
        &self,
        asked: &LimitChoices,
        ceiling: &Limits,
    ) -> Result<Limits, LimitError> {
        Limits::RUN.grant(&self.limits, asked, ceiling)
    }

    /// The limits for a compiler, and by default for a command or session, which may run one.
    pub(crate) fn toolchain_limits(
        &self,
        asked: &LimitChoices,
        ceiling: &Limits,
    ) -> Result<Limits, LimitError> {
        if self.is_compiled() {
            Limits::COMPILE.grant(&self.compile_limits, asked, ceiling)
        } else {
            self.run_limits(asked, ceiling)
        }
    }

    /// The limits for a live session, whose disk is half of its memory unless it is asked for.
    pub(crate) fn live_limits(
        &self,
        asked: &LimitChoices,
        ceiling: &Limits,
    ) -> Result<Limits, LimitError> {
        let mut base = self
            .toolchain_limits(&LimitChoices::default(), ceiling)?
            .at_least(&Limits::LIVE);
        base.disk_bytes = asked.disk.map_or(u64::MAX, |_| base.memory_bytes / 2);
        base.grant(&LimitChoices::default(), asked, ceiling)
    }

    /// Whether a program's variables are known only once there is a request.
    pub(crate) fn env_needs_request(&self) -> bool {
        let tables = [&self.env, &self.live_env, &self.stack_env];
        let mut values = tables.into_iter().flat_map(BTreeMap::values);
        values.any(|value| warm_start::needs_request(value))
    }

    /// Whether it is compiled, and a container with `limits` is likely to be its compiler's.
    pub(crate) fn has_room_to_compile(&self, limits: &Limits) -> bool {
        self.is_compiled() && limits.has_room_for(&Limits::COMPILE.with(&self.compile_limits))
    }

    fn is_called(&self, name: &str) -> bool {
        self.aliases
            .iter()
            .chain([&self.name])
            .any(|own| own.eq_ignore_ascii_case(name))
    }

    fn check(&self) -> Result<(), String> {
        let plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
        if self.name.is_empty()
            || !self.name.bytes().all(plain)
            || RESERVED_NAMES.contains(&&*self.name)
        {
            return Err(
                "a name is lower-case letters, digits, `-` and `.`, and not `base` or `proxy`"
                    .into(),
            );
        }
        // The tag goes into the path of the engine's URLs.
        if self.tag.contains("..")
            || !self
                .tag
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"-_./:@".contains(&b))
        {
            return Err(format!("`{}` is not an image name", self.tag));
        }
        if self.run.is_empty() {
            return Err("`run` is missing".into());
        }
        if let Some((name, _)) = self.test_frameworks.iter().find(|(_, it)| it.is_empty()) {
            return Err(format!("`test_frameworks.{name}` has no command"));
        }
        for path in self.default_files.keys().chain([&self.snippet]) {
            RelativePath::new(path)
                .map_err(|cause| format!("`snippet` or `default_files`: {cause}"))?;
        }
        let unbounded = Limits::CEILING.with(&self.limits);
        let nothing = LimitChoices::default();
        self.run_limits(&nothing, &unbounded)
            .and(self.toolchain_limits(&nothing, &unbounded))
            .map_err(|error| format!("the limit {}: {}", error.field, error.cause))?;
        self.recipe.check()?;
        self.warm_start.check()?;
        self.compile_warm_start.check()?;
        let commands = self
            .run
            .iter()
            .chain(&self.compile)
            .chain(&self.syntax_check)
            .chain(&self.stack_args)
            .chain(self.test_frameworks.values().flatten())
            .chain(&self.interpreter)
            .chain(&self.warm_up);
        commands
            .chain(self.env.values())
            .chain(self.live_env.values())
            .chain(self.stack_env.values())
            .try_for_each(|word| template::check(word))
    }
}

/// Gives the built-in languages their aliases and interpreters, which the reviewer knows too.
fn add_built_in_names(tables: &mut Table) {
    for language in glovebox_source::Language::ALL {
        if let Some(Value::Table(table)) = tables.get_mut(language.name()) {
            table.insert("aliases".into(), language.aliases().to_vec().into());
            table.insert("shebangs".into(), language.interpreters().to_vec().into());
        }
    }
}

/// For a language's `table` that `over` is about to be laid over. Another interpreter may have
/// another syntax, and must not have its tests run by the old one.
fn drop_outdated(table: &mut Table, over: &Table) {
    warm_start::drop_if_outdated(table, over);
    if over.contains_key("run") {
        table.remove("syntax_check");
        table.remove("test_frameworks");
    }
}

/// The table of `name` laid over those of its ancestors, of which there may be `depth`.
fn inherit(tables: &Table, name: &str, depth: usize) -> Result<Table, String> {
    let own = tables
        .get(name)
        .and_then(Value::as_table)
        .ok_or(format!("`{name}` is not a language's table"))?;
    let Some(parent) = own.get("extends").and_then(Value::as_str) else {
        return Ok(own.clone());
    };
    let mut table = inherit(
        tables,
        parent,
        depth.checked_sub(1).ok_or("`extends` goes in a circle")?,
    )?;
    // The parent's recipe is in the image that this one is built on.
    table.retain(|key, _| !OWN_KEYS.contains(&key) && key != "recipe" && key != "disabled");
    drop_outdated(&mut table, own);
    config::merge(&mut table, own.clone());
    Ok(table)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn catalogue(overrides: &str) -> Result<Catalogue, String> {
        Catalogue::new(overrides.parse().unwrap(), "glovebox").map_err(|error| error.to_string())
    }

    #[test]
    fn an_operator_changes_one_key_and_children_inherit_it() {
        let catalogue = catalogue("python.env.TZ = 'UTC'\nphp.disabled = true").unwrap();
        let data = catalogue.find("PYTHON-DATA").unwrap();
        assert_eq!(
            (&*data.env["TZ"], &*data.env["PYTHONPATH"]),
            ("UTC", "/work")
        );
        assert_eq!(catalogue.find("py").unwrap().tag, "glovebox/python");
        assert!(catalogue.find("php").is_none());
    }

    #[test]
    fn a_built_in_name_means_the_same_language_to_the_reviewer() {
        for language in catalogue("").unwrap().all() {
            for name in language.aliases.iter().chain([&language.name]) {
                let known = glovebox_source::Language::from_request_name(name);
                assert_eq!(known, language.syntax(), "{name}");
            }
        }
    }

    #[test]
    fn an_operator_replaces_the_built_in_aliases() {
        let catalogue = catalogue("python.aliases = ['snake']").unwrap();
        assert_eq!(catalogue.find("snake").unwrap().name, "python");
        assert!(catalogue.find("py").is_none());
    }

    #[test]
    fn a_warm_start_is_not_kept_for_another_command_or_image() {
        let starts_warm = |overrides, name| {
            let catalogue = catalogue(overrides).unwrap();
            !catalogue.find(name).unwrap().warm_start.command.is_empty()
        };
        assert!(starts_warm("python.warm_start.imports = []", "python-data"));
        assert!(!starts_warm("python.run = ['pypy', '{entry}']", "python"));
        assert!(!starts_warm(
            "python.run = ['pypy', '{entry}']",
            "python-data"
        ));
        assert!(!starts_warm(
            "old = { extends = 'python', image = 'a' }",
            "old"
        ));
        let both = "python = { image = 'a', warm_start.command = ['b'] }";
        assert!(starts_warm(both, "python"));
    }

    #[test]
    fn a_base_lends_its_image_and_nothing_else() {
        let built_in = catalogue("").unwrap();
        let kotlin = built_in.find("kotlin").unwrap();
        assert_eq!(built_in.image_parent(kotlin).unwrap().name, "java");
        assert!(built_in.parent(kotlin).is_none());
        assert!(kotlin.compile_warm_start.command.is_empty());
        let with_own_java = catalogue("java.image = 'a'").unwrap();
        assert!(with_own_java.image_parent(kotlin).is_none());
    }

    #[test]
    fn a_bad_language_is_named_with_its_fault() {
        for (overrides, fault) in [
            ("new.snippet = 'a'", "languages.new: `run` is missing"),
            ("c.runn = []", "runn"),
            ("c.test_frameworks.a = []", "has no command"),
            ("c.run = ['{entyr}']", "{entyr}"),
            ("a.extends = 'b'\nb.extends = 'a'", "circle"),
            ("c.recipe.base = 'none'", "`none` is not a language"),
            ("c.recipe.base = 'haskell'", "circle"),
            ("c.recipe.npm = ['--global']", "not a package"),
            ("c.recipe.crates = ['a[b']", "NAME[FEATURE,...]@VERSION"),
            ("c.recipe.conda = ['other::a']", "conda-forge"),
            ("c.recipe.conda = ['a[channel=other]']", "conda-forge"),
            ("c.aliases = ['py']", "`py` names two languages"),
            ("c.image = '../containers/x'", "not an image name"),
            ("c.limits.processes = 0", "processes"),
            ("python.warm_start.imports = ['a-b']", "not a module"),
            ("c.warm_start.imports = ['a']", "need `forks`"),
            ("c.warm_start.command = ['{entry}']", "{entry}"),
            (
                "c.recipe.packages = ['--allow-unauthenticated']",
                "not a package",
            ),
        ] {
            let error = catalogue(overrides).unwrap_err();
            assert!(error.contains(fault), "{error}");
        }
    }
}
