//! Fills an idle container's file cache with its toolchain.
//!
//! With most storage drivers, containers share the cache of their image's files. With the others,
//! such as rootless Docker's fuse-overlayfs, each would read its interpreter or compiler cold.

use glovebox_common::path::RelativePath;
use glovebox_supervisor::message::Launch;

use super::{Streams, launch_for};
use crate::{
    language::{Language, Placeholders},
    limits::Limits,
};

/// It comes from the language's definition, and never from a caller.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct WarmUp {
    pub files: Vec<(RelativePath, String)>,
    pub launch: Launch,
}

impl WarmUp {
    /// The warm-up for a container with `limits`. If they leave room for the language's compiler, it
    /// compiles a sample program. Otherwise it runs the language's `warm_up` command.
    pub fn new(language: &Language, limits: &Limits) -> Option<Self> {
        let snippet = RelativePath::new(&language.snippet).ok()?;
        let compiler = Limits::COMPILE.with(&language.compile_limits);
        let (files, template, limits) = match &language.warm_up_source {
            Some(code) if language.has_room_to_compile(limits) => {
                let all = language.default_files.iter();
                let files = all
                    .chain([(&language.snippet, code)])
                    .filter_map(|(path, text)| Some((RelativePath::new(path).ok()?, text.clone())));
                (files.collect(), &language.compile, compiler)
            }
            _ if limits.has_room_for(&Limits::RUN) && !language.warm_up.is_empty() => {
                (Vec::new(), &language.warm_up, Limits::RUN)
            }
            _ => return None,
        };
        let placeholders = Placeholders {
            entry: snippet.as_str(),
            sources: &[&snippet],
            compile_args: &language.default_compile_args,
            ..Placeholders::new(&limits)
        };
        let launch = launch_for(language, template, &placeholders, Streams::PIPES);
        Some(Self { files, launch })
    }
}
