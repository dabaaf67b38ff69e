//! Checks a program's command, compiler arguments and environment against the operator's
//! allow-lists.

use glovebox_common::pb;
use glovebox_common::text::quote;

use crate::config::clearance::Settings;

/// A failure for each part of `program` that changes how it runs and is not allowed.
pub(super) fn disallowed(settings: &Settings, program: &pb::Program) -> Vec<String> {
    let Settings {
        commands,
        compile_args,
        env,
        ..
    } = settings;
    let mut parts = Vec::new();
    if !program.command.is_empty() && !commands.contains(&program.command) {
        parts.push("`command`".to_owned());
    }
    for (index, argument) in program.compile_args.iter().enumerate() {
        let allows = |allowed: &String| match allowed.strip_suffix('*') {
            Some(prefix) => argument.starts_with(prefix),
            None => argument == allowed,
        };
        if !compile_args.iter().any(allows) {
            parts.push(format!("`compile_args[{index}]`"));
        }
    }
    for (name, value) in &program.env {
        if name.contains('=') || !(env.contains(name) || env.contains(&format!("{name}={value}"))) {
            parts.push(format!("the variable {}", quote(name)));
        }
    }
    parts
        .iter()
        .map(|part| format!("{part} is not on the operator's allow-list"))
        .collect()
}
