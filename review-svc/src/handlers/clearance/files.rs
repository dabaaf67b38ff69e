//! Turns a program into the files that the executor would write for it.

use glovebox_common::path::RelativePath;
use glovebox_common::pb;
use glovebox_common::text::quote;
use glovebox_engine::Language;
use glovebox_runtime::status;
use tonic::Status;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The files as the executor would save them, and the one that it would start.
pub(super) fn files_and_entrypoint(
    program: pb::Program,
    language: Language,
) -> Result<(Vec<pb::SourceFile>, String), Status> {
    let normal = |field: &str, path: &str| match RelativePath::new(path) {
        Ok(path) => Ok(path.to_string()),
        Err(cause) => Err(status::invalid(field, format!("{cause}: {}", quote(path)))),
    };
    let mut files = program.files;
    for (index, file) in files.iter_mut().enumerate() {
        file.path = normal(&format!("program.files[{index}].path"), &file.path)?;
    }
    let mut entrypoint = files.first().map(|file| file.path.clone());
    if !program.code.is_empty() {
        let stem = if language == Language::Java {
            "Main"
        } else {
            "main"
        };
        let path = format!("{stem}.{}", language.extension());
        // The byte-order mark overrides any coding line, which matches how the executor treats
        // `code`.
        let marked = format!(
            "{BYTE_ORDER_MARK}{}",
            program.code.trim_start_matches(BYTE_ORDER_MARK)
        );
        entrypoint = Some(path.clone());
        files.push(source_file(path, marked.into_bytes()));
    }
    if !program.entrypoint.is_empty() {
        entrypoint = Some(normal("program.entrypoint", &program.entrypoint)?);
    }
    match entrypoint {
        None => Err(status::invalid(
            "program",
            "it has neither `code` nor `files`",
        )),
        Some(path) if files.iter().any(|file| file.path == path) => Ok((files, path)),
        Some(path) => Err(status::invalid(
            "program.entrypoint",
            format!("{} is not among the files", quote(&path)),
        )),
    }
}

pub(super) fn source_file(path: String, content: Vec<u8>) -> pb::SourceFile {
    pb::SourceFile {
        path,
        content: content.into(),
        executable: false,
    }
}
