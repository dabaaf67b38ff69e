//! DOMjudge's labels: the names of its verdicts, and its tags in a submission's source.

use std::sync::LazyLock;

use glovebox_client::pb;
use regex::bytes::Regex;

use crate::{
    judgement::Verdict,
    program::Sources,
    tree::{Tree, join},
};

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)@EXPECTED_(?:RESULTS|SCORE)@: +([\w., \t-]+)").expect("the pattern is valid")
});

#[derive(Default)]
pub struct Tags {
    /// The submission must get one of these.
    pub verdicts: Vec<Verdict>,
    pub score: Option<f64>,
    /// Whether a tag says that no verdict can be expected.
    pub is_open: bool,
}

impl Tags {
    pub fn read(files: &[pb::SourceFile]) -> Self {
        let mut tags = Self::default();
        for found in files
            .iter()
            .flat_map(|file| TAG.captures_iter(&file.content))
        {
            for word in String::from_utf8_lossy(&found[1]).split([',', ' ', '\t']) {
                tags.is_open |= word == "CHECK-MANUALLY" || word.starts_with("NONE-");
                let new = verdict_named(word).filter(|it| !tags.verdicts.contains(it));
                tags.verdicts.extend(new);
                tags.score = tags
                    .score
                    .or(word.parse().ok().filter(|it: &f64| it.is_finite()));
            }
        }
        tags
    }
}

/// Whether a submission of the package states its score, as only DOMjudge's packages do. Whatever
/// cannot be read is reported when it is to be judged.
pub fn any_has_score(tree: &Tree, sources: &Sources) -> bool {
    let inside = |directory: &str| {
        let names = tree.list(directory).unwrap_or_default();
        names
            .iter()
            .map(|name| join(directory, name))
            .collect::<Vec<_>>()
    };
    let has_score = |path: String| {
        let files = sources.read(tree, &path);
        files.is_ok_and(|files| Tags::read(&files).score.is_some())
    };
    inside("submissions")
        .iter()
        .flat_map(|it| inside(it))
        .any(has_score)
}

/// The verdict that a tag's word, or a directory of `submissions/`, is named after.
pub fn verdict_named(name: &str) -> Option<Verdict> {
    Some(match name.to_lowercase().replace(['-', '_'], "").as_str() {
        "accepted" | "correct" => Verdict::Accepted,
        "wronganswer" | "nooutput" | "presentationerror" => Verdict::WrongAnswer,
        "timelimitexceeded" | "timelimit" => Verdict::TimeLimit,
        "runtimeerror"
        | "runerror"
        | "memorylimit"
        | "memorylimitexceeded"
        | "outputlimit"
        | "outputlimitexceeded" => Verdict::RunTimeError,
        "compilererror" | "compileerror" => Verdict::CompileError,
        _ => return None,
    })
}
