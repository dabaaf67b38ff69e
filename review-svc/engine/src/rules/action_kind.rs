//! The values of `does` in an `[[action]]`: what a library function does, for the detection of
//! malicious code. `docs/malicious-code.md` describes each.

use serde::{Deserialize, Serialize};

use crate::Language;

/// What a function does with its target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ActionKind {
    /// Runs it as code in the caller's language.
    Evaluate,
    EvaluateAs(Language),
    /// Runs it as a command line, or as a program and its arguments.
    Run,
    /// Runs the file at that path.
    Start,
    /// Finds a function or a class by that name.
    LookUp,
    /// Sends the data to that address, and returns the answer.
    Request,
    /// Returns whatever the target, a function, downloads. A promise does this with its callback.
    Relay,
    /// Returns a connection to that address.
    Connect,
    /// Opens that path. Later actions treat the returned handle as the path.
    Open,
    Read,
    /// Returns the names in that directory.
    List,
    /// Writes the data to that path, handle or connection.
    Write,
    /// Deletes it.
    Remove,
    /// Gives the output of a shell that reads its commands from its input.
    Interact,
    /// Copies the running process.
    Fork,
    /// Starts a process and does not wait for it.
    Spawn,
    /// Checks a checksum or a signature.
    Verify,
    /// Gives the whole environment.
    Environment,
    /// Gives the environment variable of that name.
    Variable,
    /// Gives the name of the machine or of its user.
    Identify,
    /// Returns a value that indicators see as this text, such as `~` for the home directory.
    StandsFor(String),
    Decode(Encoding),
    Fold(Fold),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Encoding {
    Base64,
    Base32,
    Base85,
    Ascii85,
    Hex,
    /// zlib, gzip or bare deflate.
    Deflate,
    Rot13,
    Percent,
    /// Escapes in a literal. The lowering has already decoded them.
    Escapes,
    /// An encoding that is recognised but cannot be decoded, such as a cipher.
    Opaque,
}

/// What a function computes from constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fold {
    Same,
    /// Decodes from the encoding that the data names, or else turns bytes into text.
    DecodeNamed,
    EncodeNamed,
    /// Text from character codes.
    Characters,
    /// The code of one character.
    Code,
    Integer,
    Reverse,
    Split,
    Join,
    Replace,
    /// Applies the data, a function, to each element.
    Map,
    Path,
    /// The table of global names.
    Globals,
}
