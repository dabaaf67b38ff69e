//! Source retention: each distinct program as one JSON file, named by that file's digest.

use std::{
    fs, io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use glovebox_common::pb;
use serde_json::{Value, json};

use super::{log, record::VERSION};
use crate::digest::Digest;

pub(super) const DIRECTORY: &str = "sources";

/// Returns once `program` is on disk in `dir`.
pub(super) fn keep(dir: &Path, program: &pb::Program) -> io::Result<Digest> {
    static ATTEMPTS: AtomicU64 = AtomicU64::new(0);
    let document = serde_json::to_vec(&describe(program))?;
    let digest = Digest::of(&document);
    let path = path(dir, &digest);
    if !path.exists() {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(dir)?;
        let temporary = dir.join(format!("{}.new", ATTEMPTS.fetch_add(1, Ordering::Relaxed)));
        let _ = fs::remove_file(&temporary);
        log::create(&temporary, &document)?;
        fs::rename(temporary, path)?;
    }
    // Even if the file was there: another call may have put it there a moment ago.
    fs::File::open(dir)?.sync_all()?;
    Ok(digest)
}

pub(super) fn path(dir: &Path, digest: &Digest) -> PathBuf {
    dir.join(format!("{digest}.json"))
}

fn describe(program: &pb::Program) -> Value {
    let file = |file: &pb::SourceFile| match str::from_utf8(&file.content) {
        Ok(text) => json!({ "path": file.path, "executable": file.executable, "text": text }),
        Err(_) => {
            json!({ "path": file.path, "executable": file.executable, "base64": BASE64.encode(&file.content) })
        }
    };
    json!({
        "version": VERSION,
        "language": program.language,
        "code": program.code,
        "files": program.files.iter().map(file).collect::<Vec<_>>(),
        "entrypoint": program.entrypoint,
        "args": program.args,
        "env": program.env,
        "command": program.command,
        "compile_args": program.compile_args,
        "compile_entrypoint_only": program.compile_entrypoint_only,
    })
}
