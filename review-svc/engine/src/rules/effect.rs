//! The effects that a rule file can give a library function.

use serde::Deserialize;

/// What a library function does with its subject, which is the receiver unless the rule file
/// names an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// Returns its subject, or a copy.
    Identity,
    /// Returns its subject in another form. A guard on either form covers both.
    Convert,
    /// Its result depends on its inputs alone.
    Pure,
    /// Like `Convert`, but it undoes escaping.
    Unescape,
    /// Its arguments choose the result, and are not part of it.
    Lookup,
    /// Its result contains no data from its inputs.
    Fresh,
    Length,
    /// Returns its subject's keys, without the values.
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
    /// Adds the arguments' data to the subject, in an unknown field or position.
    Absorb,
    /// Copies the subject's data into the first argument after it.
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
    /// The subject is the result of a `Match`. Searches the same text for the same expression, as
    /// Java's `matcher.find()` does.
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
    /// Runs the PHP file whose path is its arguments joined, sharing the caller's variables.
    Include,
}
