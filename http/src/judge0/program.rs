//! Turns a submission into a job.

use glovebox_common::path::RelativePath;

use super::{
    archive::{self, ArchiveLimits},
    settings::Limit,
    submission::Submission,
};
use crate::{
    api::Api,
    json::whole,
    languages::Mapping,
    run::{File, Job, seconds},
};

/// What is wrong, and in which field.
pub type FieldError = (&'static str, String);

/// Judge0 hands both of its strings of arguments to a shell, and removes these first.
const REMOVED: [char; 7] = ['$', '&', ';', '<', '>', '|', '`'];

pub fn job(
    submission: &Submission,
    mapping: &Mapping,
    archive: ArchiveLimits,
) -> Result<Job, FieldError> {
    let files = files(submission, mapping, archive).map_err(|cause| ("additional_files", cause))?;
    let limit = |limit| submission.limit(limit);
    let mut job = Job::new(
        Api::Judge0,
        mapping,
        files,
        seconds(limit(Limit::WallTimeLimit)),
    );
    job.args = words("command_line_arguments", &submission.command_line_arguments)?;
    if !mapping.ignores_options {
        add_options(
            &mut job,
            words("compiler_options", &submission.compiler_options)?,
            mapping,
        );
    }
    job.stdin = submission
        .stdin
        .clone()
        .map(|data| data.0)
        .unwrap_or_default();
    // Fast readers ask for the input's size. With no input, a pipe lets the program start warm.
    job.seekable_stdin = !job.stdin.is_empty();
    // To Judge0, a limit of zero is none.
    job.cpu_time = Some(limit(Limit::CpuTimeLimit))
        .filter(|time| *time > 0.0)
        .map(|time| seconds(time + limit(Limit::CpuExtraTime)));
    job.memory_bytes = Some(whole(limit(Limit::MemoryLimit) * 1024.0));
    job.processes = whole(limit(Limit::MaxProcessesAndOrThreads))
        .try_into()
        .ok();
    job.output_bytes = stream_limit(submission).map(|bytes| bytes.saturating_mul(2));
    Ok(job)
}

/// The most that each of stdout and stderr may hold.
pub fn stream_limit(submission: &Submission) -> Option<u64> {
    Some(whole(submission.limit(Limit::MaxFileSize) * 1024.0)).filter(|bytes| *bytes > 0)
}

/// With the entry point first.
fn files(
    submission: &Submission,
    mapping: &Mapping,
    limits: ArchiveLimits,
) -> Result<Vec<File>, String> {
    let zip = submission.additional_files.as_ref();
    let mut files = zip.map_or(Ok(Vec::new()), |zip| archive::unpack(&zip.0, limits))?;
    let mut take = |name: &str| {
        let index = files.iter().position(|file| file.path.as_str() == name)?;
        Some(files.remove(index))
    };
    let name = &mapping.file;
    let same_name = take(name);
    let entry = match &submission.source_code {
        Some(source) => File::new(
            RelativePath::new(name).map_err(|cause| cause.to_string())?,
            source.0.clone(),
        ),
        None => same_name
            .or_else(|| take(&format!("{name}.sh")))
            .ok_or(format!(
                "has no script called {name} or {name}.sh at its top level"
            ))?,
    };
    files.insert(
        0,
        File {
            executable: true,
            ..entry
        },
    );
    Ok(files)
}

fn words(field: &'static str, text: &Option<String>) -> Result<Vec<String>, FieldError> {
    let text = text
        .as_deref()
        .unwrap_or_default()
        .replace(REMOVED, "")
        .replace('\r', "");
    if text.contains('\0') {
        return Err((field, "has a NUL character".into()));
    }
    shlex::split(&text).ok_or((field, "has a quote that is not closed".into()))
}

/// The submission's options replace ours of the same name.
fn add_options(job: &mut Job, mut options: Vec<String>, mapping: &Mapping) {
    let name = |option: &str| option.split('=').next().map(str::to_owned);
    job.compile_args
        .retain(|own| options.iter().all(|option| name(option) != name(own)));
    // In Judge0, this is how further sources are compiled. Here they may be given to the compiler anyway.
    let entry = &job.files[0].path;
    let is_source = |path: &RelativePath| path.extension() == entry.extension();
    let is_given = |path: &RelativePath| path == entry || (!mapping.entry_only && is_source(path));
    options.retain(|option| {
        !RelativePath::new(option)
            .is_ok_and(|path| is_given(&path) && job.files.iter().any(|file| file.path == path))
    });
    job.compile_args.extend(options);
}
