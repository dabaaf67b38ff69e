//! Fields that several requests have.

use std::{collections::BTreeMap, time::Duration};

use glovebox_common::{
    path::PathError,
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
const MAX_LIVE_WORDS_BYTES: ByteSize = ByteSize(1536 << 10);
const MAX_REPEATED_PATH_BYTES: usize = 2048;
/// A tmpfs gives each file whole pages.
const PAGE_BYTES: u64 = 4096;

/// What a request's field of limits asks for.
pub struct AskedLimits {
    field: &'static str,
    pub choices: LimitChoices,
    pub stack_bytes: Option<u64>,
}

impl AskedLimits {
    /// Adds the stack to the limits that were `granted`, or words their refusal.
    pub fn complete(&self, granted: Result<Limits, LimitError>) -> Result<Limits, Status> {
        granted
            .and_then(|limits| limits.with_stack(self.stack_bytes))
            .map_err(|error| self.refusal(error.field, error.cause))
    }

    pub fn refusal(&self, limit: &str, cause: String) -> Status {
        invalid(format!("{}.{limit}", self.field), cause)
    }
}

pub fn limits(field: &'static str, limits: Option<pb::Limits>) -> Result<AskedLimits, Status> {
    let limits = limits.unwrap_or_default();
    let choices = LimitChoices {
        wall_time: time(&format!("{field}.wall_time"), limits.wall_time)?,
        cpu_time: time(&format!("{field}.cpu_time"), limits.cpu_time)?,
        memory: limits.memory_bytes.map(ByteSize),
        processes: limits.processes,
        disk: limits.disk_bytes.map(ByteSize),
        output: limits.output_bytes.map(ByteSize),
        cpu_millicores: limits.cpu_millicores,
    };
    Ok(AskedLimits {
        field,
        choices,
        stack_bytes: limits.stack_bytes,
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
    arguments_within(field, arguments, MAX_WORDS_BYTES)
}

/// For a live session, where agents pass whole files as arguments.
pub fn long_arguments(field: &str, arguments: &[String]) -> Result<(), Status> {
    arguments_within(field, arguments, MAX_LIVE_WORDS_BYTES)
}

fn arguments_within(field: &str, arguments: &[String], limit: ByteSize) -> Result<(), Status> {
    let numbered = arguments.iter().enumerate();
    words(
        field,
        numbered.map(|(index, word)| (index.to_string(), word, word.len())),
        limit,
    )
}

/// Checks what the response must have room to repeat. Whether each is a path is reported there.
pub fn paths<'a>(
    field: &str,
    paths: impl IntoIterator<Item = &'a String>,
    most: usize,
) -> Result<(), Status> {
    let lengths: Vec<usize> = paths.into_iter().map(String::len).collect();
    if lengths.len() > most {
        let cause = format!(
            "there are {} paths, above the limit of {most}",
            lengths.len()
        );
        return Err(invalid(field, cause));
    }
    match lengths
        .iter()
        .any(|length| *length > MAX_REPEATED_PATH_BYTES)
    {
        true => Err(invalid(field, PathError::TooLong)),
        false => Ok(()),
    }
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
        MAX_WORDS_BYTES,
    )
}

/// Each word comes with what names it, and with its size as `exec` sees it.
fn words<'a>(
    field: &str,
    words: impl Iterator<Item = (String, &'a String, usize)>,
    limit: ByteSize,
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
        if total > limit.as_usize() {
            return Err(invalid(
                field,
                format!("together they are larger than {limit}"),
            ));
        }
    }
    Ok(())
}

pub fn enumeration<T: TryFrom<i32>>(field: &str, number: i32) -> Result<T, Status> {
    T::try_from(number).map_err(|_| invalid(field, format!("{number} is not a known value")))
}

pub fn sizes(files: &[File]) -> impl Iterator<Item = u64> {
    files.iter().map(|file| file.content.len() as u64)
}

/// Refuses files of these `sizes` if they would not fit in the disk limit.
pub fn check_fit(
    field: &str,
    sizes: impl Iterator<Item = u64>,
    limits: &Limits,
) -> Result<(), Status> {
    let bytes: u64 = sizes.map(|size| size.next_multiple_of(PAGE_BYTES)).sum();
    if bytes > limits.disk_bytes {
        let (needed, limit) = (ByteSize(bytes), ByteSize(limits.disk_bytes));
        return Err(invalid(
            field,
            format!("the files take {needed}, above the disk limit of {limit} (limits.disk_bytes)"),
        ));
    }
    Ok(())
}
