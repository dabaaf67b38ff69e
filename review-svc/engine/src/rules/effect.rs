//! The effects that a rule file can give a library function.

use serde::Deserialize;

/// What a library function does with its subject, which is the receiver unless the rule file
/// names an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// Returns its subject, or a copy.
    Identity,
    /// Returns its subject in another form, so that a check of one is a check of the other.
    Convert,
    /// Its result depends on its inputs alone.
    Pure,
    /// Like `Convert`, but it undoes escaping.
    Unescape,
    /// Its arguments choose the result, and are not part of it.
    Lookup,
    /// Its result holds none of its inputs.
    Fresh,
    Length,
    /// Returns the keys of its subject, and none of the values that the code put there.
    Keys,
    /// Returns the pairs of its subject's keys and values.
    Entries,
    /// Returns the pairs of a count and each of its subject's elements.
    Enumerate,
    /// Returns only if its subject is true.
    Assert,
    /// Tells whether a test holds for all, or for any, of its subject's elements.
    Quantify,
    /// Returns those of its subject's elements that pass a test.
    Filter,
    /// Never returns.
    Exit,
    /// Returns a list of its arguments.
    List,
    /// Returns a collection with the content of its argument, if it has one.
    Collect,
    /// Returns a text buffer that starts with its argument, if it has one.
    Buffer,
    Append,
    Extend,
    Remove,
    Get,
    Put,
    /// The subject takes in the arguments, at no known place.
    Absorb,
    /// The first argument after the subject takes in the subject.
    Fill,
    /// Adds text to the subject, and returns it.
    Write,
    Concatenate,
    Format,
    /// Joins a list with a separator, whichever of the two is the subject.
    Join,
    Slice,
    Equals,
    Contains,
    /// Tells whether its subject holds any character of its argument.
    ContainsAny,
    IndexOf,
    StartsWith,
    EndsWith,
    /// Returns its subject as a regular expression, with the flags in its other arguments.
    Regex,
    /// The subject is a regular expression that must match the start of the argument.
    MatchStart,
    /// The subject is a regular expression that is searched for in the argument.
    Search,
    /// The subject is a regular expression that must match all of the argument.
    Match,
    /// `Search` if the subject is known text, and otherwise an unknown function.
    Capture,
    /// The subject is text in which the argument is searched for.
    SearchedBy,
    /// The subject is text, all of which the argument must match.
    MatchedBy,
    /// The subject is what a `Match` returned, and this searches where that matched all.
    Found,
    /// Reads the field that its argument names.
    GetField,
    SetField,
    Import,
    /// Calls its subject with its other arguments.
    Invoke,
    /// Returns its subject, which keeps the other arguments for when it is called. If the subject
    /// is the receiver, the first argument is `this`.
    Bind,
    /// Returns what its callback returns.
    Transform,
    /// Reads configuration by key, with a default.
    Setting,
    /// Renders the template that its subject names. Its later arguments make the context.
    Render,
    /// Returns a map of those of its subject's fields that its arguments name.
    Pick,
    /// Runs the PHP file whose path its arguments spell, among the caller's variables.
    Include,
}
