//! A request's `test_framework`.

use glovebox_common::{pb, text::quote};
use glovebox_runtime::status::invalid;
use tonic::Status;

use crate::language::Language;

/// The command, with its placeholders, that runs `program` as a suite of `framework`.
pub fn command(
    framework: &str,
    program: &pb::Program,
    language: &Language,
) -> Result<Vec<String>, Status> {
    for (field, is_set) in [
        ("command", !program.command.is_empty()),
        ("compile_args", !program.compile_args.is_empty()),
        ("strict_compile", program.strict_compile),
    ] {
        if is_set {
            return Err(invalid(
                format!("program.{field}"),
                "it is not for a test suite, which `test_framework` compiles and runs",
            ));
        }
    }
    let frameworks = &language.test_frameworks;
    frameworks.get(framework).cloned().ok_or_else(|| {
        let names: Vec<_> = frameworks.keys().map(String::as_str).collect();
        let known = match names.is_empty() {
            true => "none".into(),
            false => names.join(", "),
        };
        let (language, asked) = (&language.name, quote(framework));
        invalid(
            "test_framework",
            format!("{language} has no framework called {asked}; it has {known}"),
        )
    })
}
