//! How a checker or an interactor is called, and what its exit code, messages and files mean.

use glovebox_common::{path::RelativePath, text::quote};
use glovebox_supervisor::BUILD_DIR;

use super::{
    CaseInput, Data, DataFile,
    setup::{Finished, Setup},
};
use crate::{
    job::{Outcome, Verdict},
    sandbox::File,
};

const MAX_FEEDBACK_BYTES: usize = 16 << 10;
// These are in the build directory.
const INPUT: &str = "case/input";
pub const OUTPUT: &str = "case/output";
const EXPECTED: &str = "case/expected";
const FEEDBACK_DIR: &str = "case/feedback/";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Convention {
    Glovebox,
    Testlib,
    Kattis,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CheckerScore {
    Points(f64),
    /// From 0 to 1.
    Multiplier(f64),
}

/// What is decided about one run of the solution.
#[derive(Clone)]
pub struct Ruling {
    pub verdict: Verdict,
    pub score: Option<CheckerScore>,
    pub feedback: String,
    pub team_feedback: String,
}

/// The input of a pass, and the feedback files that the passes before it left.
#[derive(Default)]
pub struct Pass {
    pub input: Data,
    pub feedback: Vec<File>,
}

impl Ruling {
    pub fn new(verdict: Verdict, feedback: String) -> Self {
        Self {
            verdict,
            score: None,
            feedback,
            team_feedback: String::new(),
        }
    }
}

impl Convention {
    /// What a judge is given. `output` is the solution's, and is empty for an interactor.
    pub fn setup(self, case: &CaseInput, pass: &Pass, output: Data, feedback_bytes: u64) -> Setup {
        let file = |path, data| DataFile {
            path: RelativePath::new(path).expect("the name is valid"),
            data,
            executable: false,
        };
        let expected = case.expected_stdout.clone().unwrap_or_default();
        let mut setup = Setup {
            files: vec![file(INPUT, pass.input.clone()), file(EXPECTED, expected)],
            ..Setup::default()
        };
        let paths = if self == Self::Kattis {
            setup.stdin = output;
            setup.directory = FEEDBACK_DIR.strip_suffix('/');
            setup.wanted = Some((FEEDBACK_DIR, feedback_bytes));
            let left = pass.feedback.iter().cloned();
            setup.files.extend(left.map(DataFile::from));
            [INPUT, EXPECTED, FEEDBACK_DIR]
        } else {
            setup.files.push(file(OUTPUT, output));
            [INPUT, OUTPUT, EXPECTED]
        };
        setup.args = paths.map(|path| format!("{BUILD_DIR}/{path}")).into();
        setup.args.extend_from_slice(&case.checker_args);
        setup
    }

    /// The judge's ruling, and the pass that it asks for next. The error says how the judge failed.
    pub fn read(self, judge: &Finished) -> Result<(Ruling, Option<Pass>), String> {
        let Finished { result, output, .. } = judge;
        let printed = message(&[&output.stdout[..], &output.stderr].concat());
        let code = match result.exit_code {
            Some(code) if result.outcome == Outcome::Exited && result.message.is_empty() => code,
            _ => return Err(with_detail(result.message.clone(), &printed)),
        };
        let files = judge.files.as_deref().ok_or(
            "the files that it wrote are above its output limit, or are not all regular files",
        )?;
        let ruling = |verdict| Ok((Ruling::new(verdict, printed.clone()), None));
        match (self, code) {
            (Self::Kattis, _) => read_kattis(code, files, printed),
            (Self::Testlib, _) if let Some(points) = testlib_points(code, &output.stderr) => {
                let points = number(&points).ok_or_else(|| exited(code, &printed))?;
                let verdict = accepted_if(points > 0.0);
                let score = Some(CheckerScore::Points(points));
                Ok((
                    Ruling {
                        score,
                        ..Ruling::new(verdict, printed)
                    },
                    None,
                ))
            }
            (_, 0) => ruling(Verdict::Accepted),
            (_, 1) | (Self::Testlib, 2 | 4 | 8) => ruling(Verdict::WrongAnswer),
            (Self::Glovebox, 2 | 4 | 7 | 8 | 42 | 43) => Err(format!(
                "{}; if that is a verdict of testlib's or Kattis's, choose that checker convention",
                exited(code, &printed)
            )),
            _ => Err(exited(code, &printed)),
        }
    }

    /// Whether a judge that ended so may have accepted.
    pub fn may_accept(self, exit_code: Option<i32>, stderr: &[u8]) -> bool {
        match (self, exit_code) {
            (Self::Kattis, code) => code == Some(42),
            (Self::Testlib, Some(code)) if testlib_points(code, stderr).is_some() => true,
            (_, code) => code == Some(0),
        }
    }
}

/// The text of the points in testlib's message, if its verdict is one that has points. The code of a
/// partial verdict is its points, so only the message tells it from the others.
fn testlib_points(code: i32, stderr: &[u8]) -> Option<String> {
    const PARTIAL: &str = "partially correct (";
    const VERDICTS: [&str; 6] = ["ok", "wrong", "unexpected eof", "FAIL", "points", PARTIAL];
    let stderr = String::from_utf8_lossy(stderr);
    // Later lines may quote the solution's output.
    let is_verdict = |line: &&str| VERDICTS.iter().any(|word| line.starts_with(word));
    let line = stderr.lines().find(is_verdict).unwrap_or_default();
    let points = match line.strip_prefix(PARTIAL) {
        Some(rest) => {
            let is_exit_code = |it: &&str| it.parse().is_ok_and(|points: i32| points % 256 == code);
            rest.split(')').next().filter(is_exit_code)?
        }
        None if code == 7 => line.split_whitespace().nth(1).unwrap_or_default(),
        None => return None,
    };
    Some(points.into())
}

fn read_kattis(
    code: i32,
    files: &[File],
    printed: String,
) -> Result<(Ruling, Option<Pass>), String> {
    let is_named = |file: &File, name| file.path.as_str().strip_prefix(FEEDBACK_DIR) == Some(name);
    let content = |name| Some(&files.iter().find(|file| is_named(file, name))?.content);
    let text = |name| content(name).map(|bytes| message(bytes));
    if !matches!(code, 42 | 43) {
        let said = [
            text("judgeerror.txt"),
            text("judgemessage.txt"),
            Some(printed),
        ];
        let said: Vec<_> = said
            .into_iter()
            .flatten()
            .filter(|it| !it.is_empty())
            .collect();
        return Err(exited(code, &said.join("\n")));
    }
    let mut ruling = Ruling {
        team_feedback: text("teammessage.txt").unwrap_or_default(),
        ..Ruling::new(
            accepted_if(code == 42),
            text("judgemessage.txt").unwrap_or(printed),
        )
    };
    let next_input = content("nextpass.in");
    if code == 43 {
        return match next_input {
            Some(_) => Err("it rejected the output, and still wrote nextpass.in".into()),
            None => Ok((ruling, None)),
        };
    }
    ruling.score = match (text("score.txt"), text("score_multiplier.txt")) {
        (None, None) => None,
        (Some(_), Some(_)) => return Err("it wrote both score.txt and score_multiplier.txt".into()),
        (Some(text), None) => {
            Some(CheckerScore::Points(number(&text).ok_or_else(|| {
                format!("its score.txt holds {}, and no number", quote(&text))
            })?))
        }
        (None, Some(text)) => {
            let fraction = number(&text).filter(|it| (0.0..=1.0).contains(it));
            Some(CheckerScore::Multiplier(fraction.ok_or_else(|| {
                format!(
                    "its score_multiplier.txt holds {}, and no number from 0 to 1",
                    quote(&text)
                )
            })?))
        }
    };
    let next = next_input.map(|input| Pass {
        input: Data::Inline(input.clone()),
        feedback: files
            .iter()
            .filter(|file| !is_named(file, "nextpass.in"))
            .cloned()
            .collect(),
    });
    Ok((ruling, next))
}

fn accepted_if(accepted: bool) -> Verdict {
    if accepted {
        Verdict::Accepted
    } else {
        Verdict::WrongAnswer
    }
}

pub fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|it: &f64| it.is_finite())
}

/// The start of what a judge said. An ellipsis marks a cut.
pub fn message(bytes: &[u8]) -> String {
    let bytes = bytes.trim_ascii_end();
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_FEEDBACK_BYTES)]);
    let mark = if bytes.len() > MAX_FEEDBACK_BYTES {
        "…"
    } else {
        ""
    };
    format!("{start}{mark}")
}

pub fn exited(code: i32, said: &str) -> String {
    with_detail(format!("it exited with code {code}"), said)
}

fn with_detail(ending: String, said: &str) -> String {
    if said.is_empty() {
        ending
    } else {
        format!("{ending}: {said}")
    }
}
