//! DOMjudge's labels: the names of its verdicts, and its tags in a submission's source.

use std::sync::LazyLock;

use glovebox_client::pb;
use regex::bytes::Regex;

use crate::judgement::Verdict;

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)@EXPECTED_(?:RESULTS|SCORE)@: +([\w., \t-]+)").expect("the pattern is valid")
});

#[derive(Default)]
pub struct Tags {
    /// The submission must get one of these.
    pub verdicts: Vec<Verdict>,
    pub score: Option<f64>,
}

impl Tags {
    /// Words that name no verdict, such as `CHECK-MANUALLY`, are left out.
    pub fn read(files: &[pb::SourceFile]) -> Self {
        let mut tags = Self::default();
        for found in files
            .iter()
            .flat_map(|file| TAG.captures_iter(&file.content))
        {
            for word in String::from_utf8_lossy(&found[1]).split([',', ' ', '\t']) {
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
