//! A whole package, read and checked before anything runs.

use std::path::{Path, PathBuf};

use crate::{
    data::{Checking, Data},
    error::{Error, Result},
    label::{Labeller, any_has_score},
    metadata::{Kind, Metadata, Version},
    program::{Builder, Languages, Program, Sources},
    submissions::{self, Submission},
    time_limit::{TimeLimit, TimeLimitSource, Timing},
    tree::{MARKERS, Tree},
    validators::{self, InputValidator, Validator},
};

/// The user's choices.
#[derive(Default)]
pub struct Options {
    /// The submissions to judge, if not the package's own.
    pub submissions: Vec<PathBuf>,
    pub languages: Languages,
    /// In seconds.
    pub time_limit: Option<f64>,
    /// Directories outside the package to which its links may lead.
    pub allowed_links: Vec<PathBuf>,
    pub testlib: Option<PathBuf>,
    /// The name of the output validator, where there are several.
    pub validator: Option<String>,
    pub check_inputs: bool,
}

pub struct Package {
    pub submissions: Vec<Submission>,
    /// The package's own submissions that are run only to work out the time limit.
    pub references: Vec<Submission>,
    /// Whether `submissions` are the package's own, and not the user's choice.
    pub judges_its_own: bool,
    pub timing: Timing,
    pub validator: Option<Validator>,
    pub grader: Option<Validator>,
    pub input_validators: Vec<InputValidator>,
    pub warnings: Vec<String>,
    pub(crate) metadata: Metadata,
    pub(crate) data: Data,
}

impl Package {
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        let tree = Tree::open(path, &options.allowed_links)?;
        ensure_is_package(&tree, path)?;
        let mut warnings = Vec::new();
        let metadata = Metadata::read(&tree, &mut warnings)?;
        let mut timing = metadata.timing;
        if let Some(seconds) = options.time_limit {
            let source = TimeLimitSource::Flag;
            timing.stated = Some(TimeLimit { seconds, source });
        }
        let builder = Builder {
            tree: &tree,
            sources: Sources::new(&metadata.constants),
            languages: &options.languages,
            version: metadata.version,
        };
        let validators = validators::Finder {
            builder: &builder,
            testlib: options.testlib.as_deref(),
        };
        let validator =
            validators.output_validator(&metadata, options.validator.as_deref(), &mut warnings)?;
        let checking = match validator {
            Some(_) => Checking::CustomValidator,
            None => Checking::DefaultValidator,
        };
        let mut data = Data::read(&tree, &metadata, checking, &mut warnings)?;
        if metadata.is(Kind::Scoring)
            && data.groups.graded
            && any_has_score(&tree, &builder.sources)
        {
            data.groups.score_as_domjudge();
            warnings.push(
                "data: a submission has @EXPECTED_SCORE@, so `accept_score` counts once for each group, as in DOMjudge".into(),
            );
        }
        let needs_grader = data.groups.all.iter().any(|it| it.rules.use_grader);
        let grader = needs_grader.then(|| validators.grader()).transpose()?;
        let input_validators = options
            .check_inputs
            .then(|| validators.input_validators(&mut warnings));
        let input_validators = input_validators.transpose()?.unwrap_or_default();
        if tree.is_directory("static_validator")? {
            warnings.push("static_validator: static validators are not run".into());
        }

        let finder = submissions::Finder {
            builder: &builder,
            labeller: Labeller::read(&tree, &metadata, &data, &mut warnings)?,
            allowed_links: &options.allowed_links,
            code_limit: metadata.limits.code,
        };
        let (mut submissions, mut references) = (Vec::new(), Vec::new());
        for given in &options.submissions {
            submissions.extend(finder.named(given, &mut warnings)?);
        }
        if options.submissions.is_empty() {
            submissions = finder.own(&mut warnings)?;
        } else if timing.stated.is_none() {
            references = finder.own(&mut Vec::new())?;
            let names = || data.cases.iter().map(|it| &it.message.name);
            references.retain(|it| names().any(|name| it.label.bounds_time_limit(name)));
        }
        if submissions.is_empty() {
            return Err(Error::new("submissions", "there is no submission to judge"));
        }
        Ok(Self {
            submissions,
            references,
            judges_its_own: options.submissions.is_empty(),
            timing,
            validator,
            grader,
            input_validators,
            warnings,
            metadata,
            data,
        })
    }

    pub fn format(&self) -> &'static str {
        match self.metadata.version {
            Version::Legacy => "legacy",
            Version::Draft => "2023-07-draft",
            Version::Current => "2025-09",
        }
    }

    pub fn is_scoring(&self) -> bool {
        self.metadata.is(Kind::Scoring)
    }

    pub fn case_names(&self) -> impl Iterator<Item = &str> {
        self.data.cases.iter().map(|it| it.message.name.as_str())
    }

    /// The groups below the whole, each before those inside it, with the range of its scores.
    pub fn groups(&self) -> impl Iterator<Item = (&str, (f64, f64))> {
        let groups = self.data.groups.all.iter().skip(1);
        groups.map(|it| (it.rules.name.as_str(), it.range))
    }

    /// The executor's languages that judging needs.
    pub fn languages(&self) -> Vec<String> {
        let submissions = self.submissions.iter().chain(&self.references);
        let submissions = submissions.filter_map(|it| match &it.program {
            Program::Runnable(program) => Some(program),
            Program::Absent(_) => None,
        });
        let validators = self.input_validators.iter().map(|it| &it.validator);
        let validators = validators.chain(&self.validator).chain(&self.grader);
        let programs = submissions.chain(validators.map(|it| &it.program));
        let mut names: Vec<String> = programs.map(|it| it.language().into()).collect();
        names.sort();
        names.dedup();
        names
    }
}

fn ensure_is_package(tree: &Tree, path: &Path) -> Result<()> {
    let has_marker = |directory: &str| {
        let is_there = |name| !matches!(tree.find(&format!("{directory}{name}")), Ok(None));
        MARKERS.iter().any(is_there)
    };
    if has_marker("") {
        return Ok(());
    }
    let mut inside = tree.list("")?;
    inside.retain(|name| has_marker(&format!("{name}/")));
    let cause = match inside.as_slice() {
        [] => "it is missing, so this is not a problem package".into(),
        _ => format!(
            "it is missing; judge one of the packages inside: {}",
            inside.join(", ")
        ),
    };
    Err(Error::new(path.join(MARKERS[0]).display(), cause))
}
