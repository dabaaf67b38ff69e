//! Works out each submission's label from its directory, `submissions.yaml` and DOMjudge's tags.

mod expected;
mod pattern;
mod rule;
mod tags;
mod verdicts;

use glovebox_client::pb;

pub use self::{expected::Label, tags::any_has_score};
use self::{
    pattern::Pattern,
    rule::Rule,
    tags::{Tags, verdict_named},
    verdicts::{FAILURES, OF_CASES, Verdicts},
};
use crate::{
    data::Data,
    error::{Error, Result},
    judgement::Verdict,
    metadata::{Kind, Metadata, Version},
    program::Hints,
    tree::Tree,
    yaml::Mapping,
};

const FILE: &str = "submissions/submissions.yaml";
const DOMJUDGE_FILE: &str = "submissions.json";
/// The keys of an entry, apart from those of its rule and its patterns of cases.
const OTHER_KEYS: [&str; 4] = ["language", "entrypoint", "authors", "model_solution"];

pub struct Labeller<'a> {
    entries: Vec<Entry>,
    domjudge: Mapping,
    /// Whether the default directories constrain each case, and not just the whole verdict.
    has_rules: bool,
    is_scoring: bool,
    full_score: Option<f64>,
    data: &'a Data,
}

/// What `submissions.yaml` has under one pattern.
struct Entry {
    submissions: Pattern,
    settings: Mapping,
    rules: Vec<Rule>,
}

impl<'a> Labeller<'a> {
    pub fn read(
        tree: &Tree,
        metadata: &Metadata,
        data: &'a Data,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let text = tree.settings(FILE)?;
        let file = Mapping::parse(FILE, text.as_deref().unwrap_or_default())?;
        let entries = file
            .keys()
            .map(|key| Entry::read(&file, key, data, warnings));
        let domjudge = tree
            .settings(DOMJUDGE_FILE)?
            .map(|text| serde_json::from_str(&text));
        let domjudge = domjudge
            .transpose()
            .map_err(|cause| Error::new(DOMJUDGE_FILE, cause))?;
        let (least, greatest) = data.groups.total().range;
        let best = if metadata.minimizes { least } else { greatest };
        let is_scoring = metadata.is(Kind::Scoring);
        Ok(Self {
            entries: entries.collect::<Result<_>>()?,
            domjudge: Mapping::new(DOMJUDGE_FILE, domjudge.unwrap_or_default())?,
            has_rules: (metadata.version == Version::Current || text.is_some())
                && !(is_scoring && data.groups.graded),
            is_scoring,
            full_score: best.is_finite().then_some(best),
            data,
        })
    }

    /// `path` is relative to `submissions/`, here and below.
    pub fn hints(&self, path: &str) -> Result<Hints> {
        let domjudge = self.domjudge.mapping(&format!("submissions/{path}/"))?;
        let mut hints = Hints {
            language: None,
            entry: domjudge.text("entry_point")?,
        };
        for entry in self.matching(path) {
            hints.language = entry.settings.text("language")?.or(hints.language);
            hints.entry = entry.settings.text("entrypoint")?.or(hints.entry);
        }
        Ok(hints)
    }

    /// Gives `None` if nothing in the package says what to expect.
    pub fn label(
        &self,
        path: &str,
        files: &[pb::SourceFile],
        warnings: &mut Vec<String>,
    ) -> Option<Label> {
        let directory = path.split_once('/').map_or("", |(directory, _)| directory);
        let mut label = Label {
            name: directory.into(),
            is_partial: directory == "partially_accepted",
            full_score: self.full_score,
            ..Label::default()
        };
        let named = verdict_named(directory);
        let mut tags = Tags::read(files);
        if tags.is_open || directory == "check_manually" {
            return None;
        }
        if named.is_some_and(|it| !tags.verdicts.is_empty() && !tags.verdicts.contains(&it)) {
            warnings.push(format!(
                "submissions/{path}: its @EXPECTED_RESULTS@ contradicts its directory, and is ignored"
            ));
            tags = Tags::default();
        }
        let is_redefined = self.entries.iter().any(|it| it.redefines(directory));
        let default_rule = Rule::of_directory(directory).filter(|_| self.has_rules);
        if is_redefined || (default_rule.is_some() && (named.is_some() || tags.verdicts.is_empty()))
        {
            label.rules.extend(default_rule.filter(|_| !is_redefined));
        } else if !tags.verdicts.is_empty() {
            label.overall = Some(Verdicts::new(&tags.verdicts));
        } else {
            label.overall = match directory {
                "partially_accepted" if self.data.groups.graded => Some(&[Verdict::Accepted][..]),
                "rejected" => Some(&FAILURES[..]),
                "brute_force" => Some(&[Verdict::TimeLimit, Verdict::RunTimeError][..]),
                _ => named.as_ref().map(std::slice::from_ref),
            }
            .map(Verdicts::new);
        }
        label
            .rules
            .extend(self.matching(path).flat_map(|it| it.rules.iter().cloned()));
        if self.is_scoring {
            label.scores = label.rules.iter().flat_map(|it| self.scores(it)).collect();
            label.scores.extend(tags.score.map(|it| (None, (it, it))));
        }
        let says_something = label.overall.is_some()
            || label.is_partial
            || !label.rules.is_empty()
            || !label.scores.is_empty();
        says_something.then_some(label)
    }

    /// The label of a submission that the user names, and that has none of its own.
    pub fn accepted(&self) -> Label {
        Label {
            overall: Some(Verdicts::new(&[Verdict::Accepted])),
            full_score: self.full_score,
            ..Label::default()
        }
    }

    /// The patterns that match none of `paths`, which are probably misspelt.
    pub fn unused(&self, paths: &[String]) -> impl Iterator<Item = String> {
        let is_unused = |entry: &&Entry| {
            !paths.iter().any(|it| entry.submissions.matches(it))
                && Rule::of_directory(entry.submissions.text.trim_end_matches(['/', '*'])).is_none()
        };
        let unused = self.entries.iter().filter(is_unused);
        unused.map(|it| format!("{FILE}: `{}` matches no submission", it.submissions.text))
    }

    fn matching(&self, path: &str) -> impl Iterator<Item = &Entry> {
        self.entries
            .iter()
            .filter(move |it| it.submissions.matches(path))
    }

    fn scores(&self, rule: &Rule) -> Vec<(Option<String>, (f64, f64))> {
        let groups = self.data.groups.all.iter().map(|it| &it.rules.name);
        match (rule.score, &rule.cases) {
            (None, _) => Vec::new(),
            (Some(range), None) => vec![(None, range)],
            (Some(range), Some(pattern)) => groups
                .filter(|name| !name.is_empty() && pattern.matches_exactly(name))
                .map(|name| (Some(name.clone()), range))
                .collect(),
        }
    }
}

impl Entry {
    fn read(file: &Mapping, key: &str, data: &Data, warnings: &mut Vec<String>) -> Result<Self> {
        let pattern = |settings: &Mapping, key: &str| {
            Pattern::new(key)
                .map_err(|cause| settings.invalid(key, format!("is not a glob: {}", cause.kind())))
        };
        let settings = file.mapping(key)?;
        let anything = || Rule::new(&OF_CASES, &OF_CASES);
        let base = Rule::of_directory(key.trim_end_matches('/')).unwrap_or_else(anything);
        let mut rules = vec![base.with(&settings)?];
        let is_known = |key: &&str| rule::KEYS.contains(key) || OTHER_KEYS.contains(key);
        for key in settings.keys().filter(|key| !is_known(key)) {
            if !settings.has_mapping(key) {
                warnings.push(
                    settings
                        .invalid(key, "is an unknown key, and is ignored")
                        .to_string(),
                );
                continue;
            }
            let (cases, inner) = (pattern(&settings, key)?, settings.mapping(key)?);
            inner.warn_of_unknown_keys(&rule::KEYS.join(" "), warnings);
            if !data.cases.iter().any(|it| cases.matches(&it.message.name)) {
                warnings.push(settings.invalid(key, "matches no test case").to_string());
            }
            let mut rule = anything().with(&inner)?;
            rule.cases = Some(cases);
            rules.push(rule);
        }
        Ok(Self {
            submissions: pattern(file, key)?,
            settings,
            rules,
        })
    }

    /// Whether it takes the place of the default rule of `directory`.
    fn redefines(&self, directory: &str) -> bool {
        self.submissions.text.trim_end_matches('/') == directory
    }
}
