//! The roles that rules give to names: source, sink, sanitizer and so on.

/// What a name means to the rules. The number indexes the matching table of [`super::model::Model`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reading or calling it gives the source's data.
    Source(usize),
    CalledSource(usize),
    ParametersOf(usize),
    Annotation(usize),
    PassedTo(usize),
    Except(usize),
    CallSink(usize),
    AssignSink(usize),
    ReturnSink(usize),
    Sanitizer(usize),
    Guard(usize),
    Function(usize),
    Replacement(usize),
    Callback(usize),
    Action(usize),
    ReadAction(usize),
    Storage(usize),
    Alias(usize),
    Constant(usize),
    Listed(usize),
}
