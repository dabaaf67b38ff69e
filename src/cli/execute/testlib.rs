//! Finds testlib.h for a checker that includes it. No image has that header.

use std::path::Path;

use anyhow::{Result, ensure};
use glovebox_client::pb;

use super::files::read_named;

const HEADER: &str = "testlib.h";

/// Says whether `program`, which was read from `path`, uses testlib. If it lacks the header, this
/// adds the one at `given`, or else the one beside `path`.
pub fn supply(program: &mut pb::Program, path: &Path, given: Option<&Path>) -> Result<bool> {
    if !program
        .files
        .iter()
        .any(|file| includes_header(&file.content))
    {
        return Ok(false);
    }
    if !program
        .files
        .iter()
        .any(|file| Path::new(&file.path).ends_with(HEADER))
    {
        let header = match given {
            Some(folder) if folder.is_dir() => folder.join(HEADER),
            Some(file) => file.into(),
            None => path.with_file_name(HEADER),
        };
        ensure!(
            header.exists(),
            "{} includes {HEADER}, and there is no {}; say where it is with --testlib",
            path.display(),
            header.display()
        );
        program.files.push(pb::SourceFile {
            path: HEADER.into(),
            ..read_named(&header)?
        });
    }
    Ok(true)
}

fn includes_header(source: &[u8]) -> bool {
    let text =
        glovebox_common::text::decode(source).unwrap_or_else(|_| String::from_utf8_lossy(source));
    text.lines().any(|line| {
        let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
        directive.is_some_and(|it| it.starts_with("include") && it.contains(HEADER))
    })
}
