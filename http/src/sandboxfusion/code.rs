//! `run_code`: its request and its response.

use std::{sync::LazyLock, time::Duration};

use regex::Regex;
use serde_json::{Value, json};

use super::{
    fields::{self, Fields, Invalid, Request},
    response::{stage, status},
};
use crate::{
    access::Account,
    languages::{Mapping, Mappings},
    run::{Ending, Finished},
};

/// verl waits for both timeouts and 10 s more, and scores a case as failed if that passes. So a run
/// may queue for its `compile_timeout` and this long, which leaves it the time to run.
const QUEUE_MARGIN: Duration = Duration::from_secs(5);
/// A run is stopped this long after both timeouts, so that verl still takes its answer.
const ANSWER_MARGIN: Duration = Duration::from_secs(9);

/// Java's compiler demands that a file is named after its public class.
static PUBLIC_CLASS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:^|;[ \t]*)(?:@\w+(?:\([^)]*\))?\s+)*public\s+(?:(?:final|abstract)\s+)*class\s+(\w+)").expect("the pattern is valid")
});

pub fn read<'a>(
    mut fields: Fields,
    languages: &'a Mappings,
    account: &Account,
) -> Result<(Request, &'a Mapping), Invalid> {
    let mut code: String = fields.required("code", "string_type")?;
    let language: String = fields.required("language", "string_type")?;
    let mapping = fields::language(languages, account, "language", &language)?;
    if let Some(tag) = &mapping.opening_tag {
        let start = code.trim_start();
        code = format!("{tag} {}", start.strip_prefix(tag).unwrap_or(start));
    }
    let stdin: Option<String> = fields.optional("stdin", "string_type")?;
    let compile_time = fields.time("compile_timeout", 10.0)?;
    let patience = compile_time.saturating_add(QUEUE_MARGIN);
    let wall_time = fields.time("run_timeout", 10.0)?;
    let name = match mapping.file.split_once("{class}") {
        Some((start, end)) => {
            let class = PUBLIC_CLASS.captures(&code).and_then(|found| found.get(1));
            [start, class.map_or("Main", |class| class.as_str()), end].concat()
        }
        None => mapping.file.clone(),
    };
    let mut request = fields.into_request(mapping, (&name, code), wall_time, patience)?;
    request.job.stdin = stdin.unwrap_or_default().into();
    let both = compile_time.saturating_add(wall_time);
    request.job.stop_after = Some(both.saturating_add(ANSWER_MARGIN));
    Ok((request, mapping))
}

pub fn describe(finished: Finished, mapping: &Mapping) -> Value {
    let finished = if mapping.compiled {
        finished
    } else {
        finished.without_compile_stage()
    };
    let Finished {
        compile_output,
        stdout,
        stderr,
        ending,
        usage,
        compile_usage,
        ..
    } = finished.with_note_printed();
    let failed = ending.is_compile_failure();
    let compile_ending = if failed { ending } else { Ending::Exited(0) };
    json!({
        "status": status(ending),
        "compile_result": mapping.compiled.then(|| stage(compile_ending, compile_usage, b"", &compile_output)),
        "run_result": (!failed).then(|| stage(ending, usage, &stdout, &stderr)),
    })
}
