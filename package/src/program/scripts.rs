//! A program that brings its own `build` and `run` scripts.

use glovebox_client::pb;

pub const LANGUAGE: &str = "multi-file";
const SCRIPTS: [&str; 2] = ["build", "run"];
const ENTRY: &str = "glovebox-run";
/// The language runs the file `compile` first, and then the entry point, both with Bash.
const OWN_FILES: [(&str, &str); 2] = [
    (
        "compile",
        "set -e\n\
         if [ -f build ]; then ./build; fi\n\
         if [ ! -f run ]; then echo 'there is no file `run` after `build`' >&2; exit 1; fi\n\
         [ -x run ] || chmod +x run\n",
    ),
    (ENTRY, "exec ./run \"$@\"\n"),
];

pub fn is_script(path: &str) -> bool {
    SCRIPTS.contains(&path)
}

pub fn program(mut files: Vec<pb::SourceFile>) -> Result<pb::Program, String> {
    for file in &mut files {
        if OWN_FILES.iter().any(|(name, _)| *name == file.path) {
            return Err(format!(
                "a program with scripts cannot have a file `{}`",
                file.path
            ));
        }
        // A zip may have lost the modes, and one script may call another.
        file.executable |= is_script(&file.path) || file.content.starts_with(b"#!");
    }
    files.extend(OWN_FILES.map(|(path, content)| pb::SourceFile {
        path: path.into(),
        content: content.into(),
        executable: true,
    }));
    Ok(pb::Program {
        language: LANGUAGE.into(),
        files,
        entrypoint: ENTRY.into(),
        ..Default::default()
    })
}
