//! Which directories are groups, and how each gets its verdict and its score.

use glovebox_client::pb::{self, ScoreAggregation, VerdictAggregation};
use glovebox_common::text::quote;

use super::{
    directory::{Directory, Member},
    inherited::Inherited,
};
use crate::{
    error::Result,
    metadata::{Kind, Metadata, Version},
    yaml::Mapping,
};

const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

pub struct Groups {
    /// Each comes before the groups inside it. The first is the whole of the data.
    pub all: Vec<Group>,
    /// Whether the legacy format's graders decide the groups, and not the rules of 2025-09.
    pub graded: bool,
}

pub struct Group {
    pub rules: pb::Group,
    /// The least and the greatest score.
    pub range: (f64, f64),
}

impl Groups {
    /// Packages of one version often keep the settings of another, so the keys decide.
    pub fn read(data: &Directory, metadata: &Metadata) -> Result<Self> {
        let graded = !data.sets_any(&["max_score", "score_aggregation", "scoring"])
            && (metadata.version == Version::Legacy
                || data.sets_any(&["on_reject", "grading", "grader_flags", "accept_score"]));
        let mut groups = Self {
            all: Vec::new(),
            graded,
        };
        if graded {
            let outermost = Inherited::default().with(Some(&metadata.grading));
            groups.add_graded(data, &outermost, metadata)?;
        } else {
            groups.add_aggregated(data, metadata)?;
        }
        Ok(groups)
    }

    /// The group whose score is the submission's.
    pub fn total(&self) -> &Group {
        let secret = self.find("secret").filter(|_| !self.graded);
        secret.unwrap_or(&self.all[0])
    }

    pub fn find(&self, name: &str) -> Option<&Group> {
        self.all.iter().find(|group| group.rules.name == name)
    }

    /// DOMjudge gives `accept_score` once to a group whose cases all pass, and not to each case. A
    /// group without one scores only what the validator gives, and samples then do not count.
    pub fn score_as_domjudge(&mut self) {
        let names: Vec<String> = self.all.iter().map(|it| it.rules.name.clone()).collect();
        for Group { rules, .. } in &mut self.all {
            let prefix = format!("{}/", rules.name);
            let is_innermost = prefix != "/" && !names.iter().any(|it| it.starts_with(&prefix));
            if is_innermost && rules.accepted_case_score.is_some() {
                rules.set_score_aggregation(ScoreAggregation::Min);
            }
            rules.ignored |= rules.name == "sample" && rules.accepted_case_score.is_none();
            rules.accepted_case_score.get_or_insert(0.0);
            rules.set_verdict_aggregation(VerdictAggregation::FirstError);
        }
    }

    fn add_graded(
        &mut self,
        directory: &Directory,
        outer: &Inherited,
        metadata: &Metadata,
    ) -> Result<()> {
        let settings = outer.with(directory.settings.as_ref());
        let stops = [
            ("break", true),
            ("continue", false),
            ("first_error", true),
            ("worst_error", false),
            ("grade", false),
        ];
        let stops = settings.get("on_reject", |it, key| it.choice(key, &stops))?;
        let graders = [("default", false), ("custom", true)];
        let use_grader = settings.get("grading", |it, key| it.choice(key, &graders))?;
        let flags = settings
            .get("grader_flags", Mapping::words)?
            .unwrap_or_default();
        let reject_score = settings.get("reject_score", Mapping::number)?;
        let mut rules = pb::Group {
            name: directory.name.clone(),
            stop_on_failure: stops.unwrap_or(true),
            accepted_case_score: settings.get("accept_score", Mapping::number)?,
            rejected_case_score: reject_score.unwrap_or(0.0),
            requires_checker_score: metadata.is(Kind::ValidatorScores),
            use_grader: use_grader.unwrap_or(false),
            ..Default::default()
        };
        if rules.use_grader {
            rules.grader_args.clone_from(&flags);
        } else {
            apply_default_grader(&mut rules, &flags);
        }
        let ignores_sample = directory.name.is_empty()
            && directory.members.len() > 1
            && !rules.use_grader
            && flags.iter().any(|flag| flag == "ignore_sample");
        let range = settings.get("range", Mapping::range)?.unwrap_or(UNBOUNDED);
        self.all.push(Group { rules, range });
        for inner in directory.directories() {
            let index = self.all.len();
            self.add_graded(inner, &settings, metadata)?;
            self.all[index].rules.ignored = ignores_sample && inner.name == "sample";
        }
        Ok(())
    }

    fn add_aggregated(&mut self, directory: &Directory, metadata: &Metadata) -> Result<()> {
        if is_aggregated_group(directory) {
            let mut group = Group {
                rules: pb::Group {
                    name: directory.name.clone(),
                    stop_on_failure: !metadata.is(Kind::Scoring),
                    ..Default::default()
                },
                range: UNBOUNDED,
            };
            if metadata.is(Kind::Scoring) && directory.name.starts_with("secret") {
                self.apply_scoring(&mut group, directory)?;
            }
            self.all.push(group);
        }
        let mut inner = directory.directories();
        inner.try_for_each(|inner| self.add_aggregated(inner, metadata))
    }

    fn apply_scoring(&self, group: &mut Group, directory: &Directory) -> Result<()> {
        let is_secret = directory.name == "secret";
        let own = directory.settings.clone().unwrap_or_default();
        let (settings, score_key, aggregation_key) = if own.has("scoring") {
            // As 2023-07-draft has it.
            let scoring = own.mapping("scoring")?;
            let key = if scoring.has("score") {
                "score"
            } else {
                "max_score"
            };
            (scoring, key, "aggregation")
        } else {
            (own, "max_score", "score_aggregation")
        };
        let max_score = match settings.text(score_key)?.as_deref() {
            Some("unbounded") => None,
            Some(_) => settings.number(score_key)?,
            None => is_secret.then_some(100.0),
        };
        let aggregations = [
            ("pass-fail", ScoreAggregation::PassFail),
            ("sum", ScoreAggregation::Sum),
            ("min", ScoreAggregation::Min),
        ];
        let aggregation = match settings.choice(aggregation_key, &aggregations)? {
            Some(aggregation) => aggregation,
            None if is_secret => ScoreAggregation::Sum,
            None => ScoreAggregation::PassFail,
        };
        if max_score.is_some_and(|it| it < 0.0)
            || (max_score.is_none() && aggregation == ScoreAggregation::PassFail)
        {
            return Err(settings.invalid(score_key, "must be a number of 0 or more in this group"));
        }
        let rules = &mut group.rules;
        rules.set_score_aggregation(aggregation);
        rules.max_score = max_score;
        rules.stop_on_failure = aggregation != ScoreAggregation::Sum;
        rules.requires_checker_score = max_score.is_none();
        rules.max_case_score = match aggregation {
            ScoreAggregation::Sum => max_score.map(|it| it / own_cases(directory).max(1) as f64),
            _ => max_score,
        };
        rules.accepted_case_score = rules.max_case_score;
        for name in settings.words("require_pass")?.unwrap_or_default() {
            rules
                .required_groups
                .extend(self.earlier(&name, directory, &settings)?);
        }
        group.range = (0.0, max_score.unwrap_or(f64::INFINITY));
        Ok(())
    }

    /// The group that `require_pass` means by `name`. With no samples, `sample` means none.
    fn earlier(&self, name: &str, of: &Directory, settings: &Mapping) -> Result<Option<String>> {
        let has_ended =
            |name: &String| self.find(name).is_some() && !of.name.starts_with(&format!("{name}/"));
        match [name.into(), format!("secret/{name}")]
            .into_iter()
            .find(has_ended)
        {
            None if name != "sample" => Err(settings.invalid(
                "require_pass",
                format!("has {}, which is not a group before this one", quote(name)),
            )),
            found => Ok(found),
        }
    }
}

/// The last of two flags that conflict wins. As in problemtools, other words are ignored.
fn apply_default_grader(rules: &mut pb::Group, flags: &[String]) {
    let mut verdict = VerdictAggregation::WorstError;
    for flag in flags {
        match flag.as_str() {
            "worst_error" | "no_errors" => verdict = VerdictAggregation::WorstError,
            "first_error" => verdict = VerdictAggregation::FirstError,
            "always_accept" => verdict = VerdictAggregation::AlwaysAccept,
            "accept_if_any_accepted" => rules.accept_if_any_accepted = true,
            "sum" => rules.set_score_aggregation(ScoreAggregation::Sum),
            "avg" => rules.set_score_aggregation(ScoreAggregation::Average),
            "min" => rules.set_score_aggregation(ScoreAggregation::Min),
            "max" => rules.set_score_aggregation(ScoreAggregation::Max),
            _ => {}
        }
    }
    // These two agree in a group that stops, and this one still holds if it is made to run on.
    if rules.stop_on_failure && verdict == VerdictAggregation::WorstError {
        verdict = VerdictAggregation::FirstError;
    }
    rules.set_verdict_aggregation(verdict);
}

fn is_aggregated_group(directory: &Directory) -> bool {
    match directory.name.as_str() {
        "" | "sample" | "secret" => true,
        name => name.starts_with("secret/") && directory.settings.is_some(),
    }
}

/// How many cases belong to `directory`, and to no group inside it.
fn own_cases(directory: &Directory) -> usize {
    let count = |member: &Member| match member {
        Member::Case(_) => 1,
        Member::Directory(inner) if is_aggregated_group(inner) => 0,
        Member::Directory(inner) => own_cases(inner),
    };
    directory.members.iter().map(count).sum()
}
