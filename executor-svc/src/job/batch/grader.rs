//! Has a caller's program decide a group's grade, in the ICPC package format's terms.

use glovebox_common::text::quote;

use super::{
    Data, GroupRules,
    convention::{exited, message, number},
    runner::Runner,
    setup::{Finished, Setup},
};
use crate::job::{Client, Grade, JobError, Verdict, error::JudgeFault};

pub async fn grade(
    grader: &mut Runner<'_>,
    client: &mut impl Client,
    (rules, args): (&GroupRules, &[String]),
    members: &[Grade],
) -> Result<Grade, JobError> {
    let line = |member: &Grade| format!("{} {}\n", code(member.verdict), member.score);
    let setup = Setup {
        stdin: Data::Inline(members.iter().map(line).collect::<String>().into()),
        args: args.into(),
        ..Setup::default()
    };
    let graded = read(&grader.run(client, &setup).await?, members);
    Ok(graded.unwrap_or_else(|cause| {
        Grade::judge_error(JudgeFault {
            role: "grader",
            cause: format!("on {}, {cause}", rules.label()),
        })
    }))
}

fn read(Finished { result, output, .. }: &Finished, members: &[Grade]) -> Result<Grade, String> {
    match result.exit_code {
        _ if result.succeeded() => {}
        Some(code) if result.message.is_empty() => {
            return Err(exited(code, &message(&output.stderr)));
        }
        _ => return Err(result.message.clone()),
    }
    let printed = message(&output.stdout);
    let parse = || {
        let [verdict, score] = printed.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        // A member's verdict is the more precise where two have one code.
        let plain = [
            Verdict::Accepted,
            Verdict::WrongAnswer,
            Verdict::TimeLimit,
            Verdict::RuntimeError,
        ];
        let mut verdicts = members.iter().map(|member| member.verdict).chain(plain);
        Some(Grade::new(
            verdicts.find(|it| code(*it) == verdict)?,
            number(score)?,
        ))
    };
    parse().ok_or_else(|| {
        format!(
            "it printed {}, and not AC, WA, TLE or RTE with a score",
            quote(&printed)
        )
    })
}

fn code(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Accepted => "AC",
        Verdict::TimeLimit => "TLE",
        Verdict::RuntimeError | Verdict::MemoryLimit | Verdict::OutputLimit => "RTE",
        Verdict::WrongAnswer | Verdict::Skipped | Verdict::CompileError | Verdict::JudgeError => {
            "WA"
        }
    }
}
