//! What `problem.yaml` says about judging, with DOMjudge's own files for the time limit.

use serde_json::Value;

use crate::{
    constants::Constants,
    error::Result,
    time_limit::{TimeLimit, TimeLimitSource, Timing},
    tree::Tree,
    yaml::Mapping,
};

const FILE: &str = "problem.yaml";
const KEYS: &str = "problem_format_version type name uuid version author credits source source_url \
    license rights_owner embargo_until limits validation validator validator_flags grading scoring keywords \
    languages allow_file_writing constants";
const LIMIT_KEYS: &str = "time_limit time_resolution time_multipliers time_multiplier \
    time_safety_margin memory output code compilation_time compilation_memory validation_time \
    validation_memory validation_output validation_passes generator_time visualizer_time";

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Legacy,
    /// 2023-07-draft, whose packages mix the two others.
    Draft,
    /// 2025-09.
    Current,
}

/// A word of `type` or of `validation`. Tools put each in either.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    PassFail,
    Scoring,
    Interactive,
    MultiPass,
    SubmitAnswer,
    DefaultValidator,
    CustomValidator,
    ValidatorScores,
}

const KINDS: [(&str, Kind); 9] = [
    ("pass-fail", Kind::PassFail),
    ("scoring", Kind::Scoring),
    ("interactive", Kind::Interactive),
    ("multi-pass", Kind::MultiPass),
    ("multipass", Kind::MultiPass),
    ("submit-answer", Kind::SubmitAnswer),
    ("default", Kind::DefaultValidator),
    ("custom", Kind::CustomValidator),
    ("score", Kind::ValidatorScores),
];

pub struct Metadata {
    pub version: Version,
    kinds: Vec<Kind>,
    pub validator_flags: Vec<String>,
    /// Old packages set the groups' scores here.
    pub grading: Mapping,
    pub minimizes: bool,
    pub timing: Timing,
    pub limits: Limits,
    pub constants: Constants,
}

/// Sizes are in bytes, and times in seconds.
pub struct Limits {
    pub memory: Option<u64>,
    pub output: Option<u64>,
    pub code: Option<u64>,
    pub validation_time: f64,
    pub validation_memory: u64,
    pub validation_output: u64,
    pub passes: u32,
}

impl Metadata {
    pub fn read(tree: &Tree, warnings: &mut Vec<String>) -> Result<Self> {
        let problem = Mapping::parse(FILE, &tree.settings(FILE)?.unwrap_or_default())?;
        let limits = problem.mapping("limits")?;
        problem.warn_of_unknown_keys(KEYS, warnings);
        limits.warn_of_unknown_keys(LIMIT_KEYS, warnings);
        let versions = [
            ("legacy", Version::Legacy),
            ("legacy-icpc", Version::Legacy),
            ("2023-07-draft", Version::Draft),
            ("2023-07", Version::Draft),
            ("2025-09", Version::Current),
            ("2025-09-draft", Version::Current),
            ("draft", Version::Current),
        ];
        let version = problem.choice("problem_format_version", &versions)?;
        let version = version.unwrap_or(Version::Legacy);
        let grading = problem.mapping(if problem.has("scoring") {
            "scoring"
        } else {
            "grading"
        })?;
        let minimizes = grading.choice("objective", &[("min", true), ("max", false)])?;
        let mut kinds = read_kinds(&problem)?;
        // The format's first packages have both the kind of validator and its flags under one key.
        let mut validator_flags = problem.words("validator")?.unwrap_or_default();
        validator_flags.retain(|word| {
            let kind = KINDS.iter().find(|(name, _)| name == word);
            kinds.extend(kind.map(|(_, kind)| kind));
            kind.is_none()
        });
        validator_flags.extend(problem.words("validator_flags")?.unwrap_or_default());
        Ok(Self {
            version,
            kinds,
            validator_flags,
            grading,
            minimizes: minimizes.unwrap_or(false),
            timing: read_timing(tree, &limits, version, warnings)?,
            limits: Limits::read(&limits)?,
            constants: Constants::read(&problem.mapping("constants")?)?,
        })
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.kinds.contains(&kind)
    }

    /// Whether the validator talks with the submission, at once or from pass to pass.
    pub fn has_dialogue(&self) -> bool {
        self.is(Kind::Interactive) || self.is(Kind::MultiPass)
    }
}

impl Limits {
    fn read(limits: &Mapping) -> Result<Self> {
        #[expect(
            clippy::cast_possible_truncation,
            clippy::cast_sign_loss,
            reason = "an amount is positive and small"
        )]
        let whole = |key, unit: u32| -> Result<Option<u64>> {
            let amount = limits.amount(key)?;
            Ok(amount.map(|it| (it * f64::from(unit)).ceil() as u64))
        };
        let passes = whole("validation_passes", 1)?.and_then(|it| it.try_into().ok());
        Ok(Self {
            memory: whole("memory", 1 << 20)?,
            output: whole("output", 1 << 20)?,
            code: whole("code", 1 << 10)?,
            validation_time: limits.amount("validation_time")?.unwrap_or(60.0),
            validation_memory: whole("validation_memory", 1 << 20)?.unwrap_or(1024 << 20),
            validation_output: whole("validation_output", 1 << 20)?.unwrap_or(8 << 20),
            passes: passes.unwrap_or(2),
        })
    }
}

fn read_kinds(problem: &Mapping) -> Result<Vec<Kind>> {
    let mut kinds = Vec::new();
    for key in ["type", "validation"] {
        let words = if problem.has_mapping(key) {
            // An early draft has `validation: { interactive: true }`.
            let switches = problem.mapping(key)?;
            let is_on = |key: &&str| {
                switches
                    .text(key)
                    .is_ok_and(|it| it.as_deref() == Some("true"))
            };
            switches.keys().filter(is_on).map(String::from).collect()
        } else {
            problem.words(key)?.unwrap_or_default()
        };
        for word in words {
            kinds.push(problem.choose(key, word.trim_end_matches(','), &KINDS)?);
        }
    }
    if kinds.contains(&Kind::SubmitAnswer) {
        let cause = "is submit-answer, which has no programs to run and is not supported";
        return Err(problem.invalid("type", cause));
    }
    Ok(kinds)
}

fn read_timing(
    tree: &Tree,
    limits: &Mapping,
    version: Version,
    warnings: &mut Vec<String>,
) -> Result<Timing> {
    let multipliers = limits.mapping("time_multipliers")?;
    multipliers.warn_of_unknown_keys("ac_to_time_limit time_limit_to_tle", warnings);
    let (multiplier, margin) = match version {
        Version::Legacy => (5.0, 2.0),
        Version::Draft | Version::Current => (2.0, 1.5),
    };
    let factor = |key, old_key, default: f64| -> Result<f64> {
        let stated = multipliers.amount(key)?.or(limits.amount(old_key)?);
        Ok(stated.unwrap_or(default).max(1.0))
    };
    Ok(Timing {
        stated: stated_time_limit(tree, limits)?,
        multiplier: factor("ac_to_time_limit", "time_multiplier", multiplier)?,
        margin: factor("time_limit_to_tle", "time_safety_margin", margin)?,
        resolution: limits.amount("time_resolution")?.unwrap_or(1.0),
    })
}

fn stated_time_limit(tree: &Tree, limits: &Mapping) -> Result<Option<TimeLimit>> {
    const INI: &str = "domjudge-problem.ini";
    const PLAIN: &str = ".timelimit";
    let parse = |file: &str, text: &str| {
        let value = Value::from_iter([("timelimit", text.trim().trim_matches(['"', '\'']))]);
        Mapping::new(file, value)?.amount("timelimit")
    };
    let limit = |seconds: Option<f64>, source| seconds.map(|seconds| TimeLimit { seconds, source });
    if let Some(seconds) = limits.amount("time_limit")? {
        return Ok(limit(Some(seconds), TimeLimitSource::ProblemYaml));
    }
    if let Some(text) = tree.settings(PLAIN)? {
        return Ok(limit(parse(PLAIN, &text)?, TimeLimitSource::TimeLimitFile));
    }
    let ini = tree.settings(INI)?.unwrap_or_default();
    let mut pairs = ini
        .lines()
        .filter_map(|line| line.split(';').next()?.split_once('='));
    match pairs.rfind(|(key, _)| key.trim() == "timelimit") {
        Some((_, text)) => Ok(limit(parse(INI, text)?, TimeLimitSource::DomjudgeIni)),
        None => Ok(None),
    }
}
