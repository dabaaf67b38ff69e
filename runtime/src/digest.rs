//! SHA-256 digests, which stand for code and input in audit records and clearances.

use std::fmt;

use glovebox_common::pb;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

/// A SHA-256 digest in lower-case hexadecimal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Digest(String);

/// Digests a sequence of values so that no other sequence gives the same bytes: a number is eight
/// bytes, big-endian, and a string follows its length.
#[derive(Clone)]
pub struct Hasher(Context);

impl Digest {
    /// What `sha256sum` prints for `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(hex::encode(ring::digest::digest(&SHA256, bytes)))
    }

    /// Covers every field of `program` as it was sent, except `args`, `clearance` and
    /// `strict_compile`, which do not change what code runs.
    pub fn of_program(program: &pb::Program) -> Self {
        // No `..`: a field added to the contract must be bound, or left out on purpose.
        let pb::Program {
            language,
            code,
            files,
            entrypoint,
            args: _,
            env,
            clearance: _,
            command,
            compile_args,
            compile_entrypoint_only,
            strict_compile: _,
        } = program;
        let mut hasher = Hasher::default();
        hasher.bytes("glovebox program 1");
        hasher.bytes(language).bytes(code).files(files);
        hasher.bytes(entrypoint).number(env.len());
        for (name, value) in env {
            hasher.bytes(name).bytes(value);
        }
        hasher.words(command).words(compile_args);
        // A program without it keeps the digest that earlier releases gave it.
        if *compile_entrypoint_only {
            hasher.number(1);
        }
        hasher.finish()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Default for Hasher {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Hasher {
    pub fn number(&mut self, number: usize) -> &mut Self {
        self.raw(&(number as u64).to_be_bytes())
    }

    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.number(bytes.as_ref().len()).raw(bytes.as_ref())
    }

    /// Adds `bytes` with no length, for one value that arrives in pieces.
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.update(bytes);
        self
    }

    pub fn words(&mut self, words: &[String]) -> &mut Self {
        self.number(words.len());
        words.iter().fold(self, Self::bytes)
    }

    pub fn file(&mut self, file: &pb::SourceFile) -> &mut Self {
        self.bytes(&file.path).bytes(&file.content);
        self.number(file.executable.into())
    }

    pub fn files(&mut self, files: &[pb::SourceFile]) -> &mut Self {
        self.number(files.len());
        files.iter().fold(self, Self::file)
    }

    pub fn finish(&self) -> Digest {
        Digest(hex::encode(self.0.clone().finish()))
    }
}
