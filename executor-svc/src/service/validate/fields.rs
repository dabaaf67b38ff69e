//! Fields that several requests have.

use std::{collections::BTreeMap, time::Duration};

use glovebox_common::{
    pb,
    text::quote,
    units::{ByteSize, TimeSpan},
};
use glovebox_runtime::status::invalid;
use tonic::Status;

use crate::{
    job::Globs,
    limits::{LimitChoices, LimitError, Limits},
    sandbox::File,
};

const MAX_LABELS: usize = 32;
const MAX_LABEL_KEY_BYTES: usize = 128;
const MAX_LABEL_VALUE_BYTES: usize = 1024;
/// Linux's own limit on one argument or variable, less its NUL.
const MAX_WORD_BYTES: usize = (128 << 10) - 1;
/// For each list of arguments, and for the environment, counting a pointer for each word.
const MAX_WORDS_BYTES: ByteSize = ByteSize(256 << 10);
/// A tmpfs gives each file whole pages.
const PAGE_BYTES: u64 = 4096;

pub fn limits(limits: Option<&pb::Limits>) -> Result<LimitChoices, Status> {
    let Some(limits) = limits else {
        return Ok(LimitChoices::default());
    };
    Ok(LimitChoices {
        wall_time: time("limits.wall_time", limits.wall_time)?,
        cpu_time: time("limits.cpu_time", limits.cpu_time)?,
        memory: limits.memory_bytes.map(ByteSize),
        processes: limits.processes,
        disk: limits.disk_bytes.map(ByteSize),
        output: limits.output_bytes.map(ByteSize),
        cpu_millicores: limits.cpu_millicores,
    })
}

pub fn limit_refusal(error: LimitError) -> Status {
    invalid(format!("limits.{}", error.field), error.cause)
}

pub fn time(field: &str, time: Option<prost_types::Duration>) -> Result<Option<TimeSpan>, Status> {
    let convert = |time| {
        Duration::try_from(time)
            .map(TimeSpan)
            .map_err(|_| invalid(field, "it is negative"))
    };
    time.map(convert).transpose()
}

pub fn globs(field: &str, patterns: &[String]) -> Result<Globs, Status> {
    Globs::new(patterns).map_err(|(index, cause)| invalid(format!("{field}[{index}]"), cause))
}

pub fn labels(labels: &BTreeMap<String, String>) -> Result<(), Status> {
    let too_long = |(key, value): (&String, &String)| {
        key.len() > MAX_LABEL_KEY_BYTES || value.len() > MAX_LABEL_VALUE_BYTES
    };
    if labels.len() > MAX_LABELS || labels.iter().any(too_long) {
        let cause = format!(
            "there may be {MAX_LABELS}, with keys of up to {MAX_LABEL_KEY_BYTES} bytes and values of up to {MAX_LABEL_VALUE_BYTES}"
        );
        return Err(invalid("labels", cause));
    }
    Ok(())
}

pub fn arguments(field: &str, arguments: &[String]) -> Result<(), Status> {
    words(
        field,
        arguments
            .iter()
            .enumerate()
            .map(|(index, word)| (index.to_string(), word, word.len())),
    )
}

pub fn environment(field: &str, env: &BTreeMap<String, String>) -> Result<(), Status> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
    };
    if let Some(name) = env.keys().find(|name| !is_name(name)) {
        let cause = format!(
            "{} is not a variable's name: use letters, digits and `_`, and no digit first",
            quote(name)
        );
        return Err(invalid(field, cause));
    }
    words(
        field,
        env.iter()
            .map(|(name, value)| (quote(name), value, name.len() + 1 + value.len())),
    )
}

/// Each word comes with what names it, and with its size as `exec` sees it.
fn words<'a>(
    field: &str,
    words: impl Iterator<Item = (String, &'a String, usize)>,
) -> Result<(), Status> {
    let mut total = 0;
    for (key, word, bytes) in words {
        if word.contains('\0') {
            return Err(invalid(format!("{field}[{key}]"), "it contains a NUL byte"));
        }
        if bytes > MAX_WORD_BYTES {
            return Err(invalid(
                format!("{field}[{key}]"),
                format!("it is longer than {MAX_WORD_BYTES} bytes"),
            ));
        }
        total += bytes + size_of::<usize>();
        if total > MAX_WORDS_BYTES.as_usize() {
            return Err(invalid(
                field,
                format!("together they are larger than {MAX_WORDS_BYTES}"),
            ));
        }
    }
    Ok(())
}

/// Refuses files that would not fit in the disk limit.
pub fn check_fit(field: &str, groups: &[&[File]], limits: &Limits) -> Result<(), Status> {
    let files = groups.iter().copied().flatten();
    let bytes: u64 = files
        .map(|file| (file.content.len() as u64).next_multiple_of(PAGE_BYTES))
        .sum();
    if bytes > limits.disk_bytes {
        let (needed, limit) = (ByteSize(bytes), ByteSize(limits.disk_bytes));
        return Err(invalid(
            field,
            format!("the files take {needed}, above the disk limit of {limit} (limits.disk_bytes)"),
        ));
    }
    Ok(())
}
