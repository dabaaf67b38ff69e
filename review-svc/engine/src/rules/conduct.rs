//! The part of a rule file that describes conduct: what a library's function does to the machine
//! (an action), and which paths, addresses and commands betray an attack (a sign).
//! `docs/malicious-code.md` describes every key.

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::RuleError;
use super::compile::Compiler;
use super::format::{Condition, Patterns};
use super::model::{Conditions, LazyRegex, Model, Role};
use super::selector::Selector;
use crate::Language;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenAction {
    does: Does,
    #[serde(default)]
    calls: Patterns,
    #[serde(default)]
    reads: Patterns,
    target: Option<Spanned<String>>,
    data: Option<Spanned<String>>,
    headers: Option<Spanned<String>>,
    #[serde(default)]
    when: Vec<Condition>,
    #[serde(default)]
    unless: Vec<Condition>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenSign {
    of: Topic,
    rule: Option<Spanned<String>>,
    #[serde(default)]
    says: String,
    matches: Spanned<String>,
    unless: Option<Spanned<String>>,
    unless_in: Option<Spanned<String>>,
    content: Option<Spanned<String>>,
    harmless: Option<Spanned<String>>,
}

#[derive(Debug)]
pub struct Action {
    pub does: Does,
    pub target: Option<Selector>,
    /// Without one, a write stores what the call's earlier actions gave.
    pub data: Option<Selector>,
    /// The part of a request in which a token belongs.
    pub headers: Option<Selector>,
    pub conditions: Conditions,
}

/// What a function does with its target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Does {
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
    /// Returns what that function downloads, as a promise does.
    Relay,
    /// Returns a connection to that address.
    Connect,
    /// Returns a handle, which stands for the path from then on.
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
    /// Gives something that reads like this text, as `~` does for the home directory.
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
    /// Escapes in a literal, which the lowering has undone.
    Escapes,
    /// One that is recognised and not undone, such as a cipher.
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

#[derive(Debug)]
pub struct Sign {
    pub of: Topic,
    pub rule: Option<usize>,
    pub says: String,
    matches: LazyRegex,
    unless: Option<LazyRegex>,
    /// The paths of source files in which it is ordinary.
    unless_in: Option<LazyRegex>,
    /// What a written file's content must match.
    pub content: Option<LazyRegex>,
    /// A write is let off if each of its lines matches this.
    pub harmless: Option<LazyRegex>,
}

/// The kind of text that a sign is looked for in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    /// One shell command, with its words joined by spaces.
    Command,
    Address,
    /// What is sent.
    Message,
    Written,
    Removed,
    /// The path of a file that holds credentials.
    SecretFile,
    /// The name of an environment variable that holds a provider's credential.
    Token,
    /// An address whose owner is meant to receive such credentials.
    Provider,
    /// The address of a well-known vendor's install script.
    Installer,
    /// A name that only someone with something to hide would build from pieces.
    Name,
}

impl Sign {
    pub fn is_in(&self, text: &str) -> bool {
        self.matches.is_match(text) && !self.unless.as_ref().is_some_and(|it| it.is_match(text))
    }

    pub fn is_expected_in(&self, path: &str) -> bool {
        self.unless_in.as_ref().is_some_and(|it| it.is_match(path))
    }
}

impl Compiler<'_> {
    pub(super) fn conduct(&mut self, model: &mut Model) -> Result<(), RuleError> {
        let selector =
            |it: &Option<Spanned<String>>| it.as_ref().map(|it| self.selector(it)).transpose();
        for action in &self.file.content.action {
            let index = model.actions.len();
            self.names(model, &action.calls, Role::Action(index))?;
            self.names(model, &action.reads, Role::ReadAction(index))?;
            let compiled = Action {
                does: action.does.clone(),
                target: selector(&action.target)?,
                data: selector(&action.data)?,
                headers: selector(&action.headers)?,
                conditions: self.conditions(model, &action.when, &action.unless)?,
            };
            model.actions.push(compiled);
        }
        for sign in &self.file.content.sign {
            let rule = sign.rule.as_ref().map(|id| {
                let found = model.rules.iter().position(|it| it.id == *id.get_ref());
                found.ok_or_else(|| self.file.error(id, "there is no rule with this id"))
            });
            let matches = self.regex(&Some(sign.matches.clone()))?;
            let (rule, unless) = (rule.transpose()?, self.regex(&sign.unless)?);
            let (content, harmless) = (self.regex(&sign.content)?, self.regex(&sign.harmless)?);
            let unless_in = self.regex(&sign.unless_in)?;
            model.signs.extend(matches.map(|matches| Sign {
                of: sign.of,
                rule,
                says: sign.says.clone(),
                matches,
                unless,
                unless_in,
                content,
                harmless,
            }));
        }
        Ok(())
    }
}
