//! Flags the taints that rest on a guess, and records the guess in their traces.

use super::interpreter::Interpreter;
use crate::Span;
use crate::solve::domain::taint::Flags;
use crate::solve::domain::{Event, Origin, Symbol, Taint, Value};

impl Interpreter<'_, '_> {
    /// `about` names the function or the field that the guess is about.
    pub(super) fn assume(&mut self, taint: &mut Taint, guess: Flags, about: Symbol, span: Span) {
        if taint.flags & guess != guess {
            taint.flags |= guess;
            if taint.origin != Origin::Unknown {
                let event = Event::Assumed(guess, about);
                taint.trace = self.traces.step(taint.trace, self.location(span), event);
            }
        }
    }

    pub(super) fn assuming(
        &mut self,
        value: Value,
        guess: Flags,
        about: Symbol,
        span: Span,
    ) -> Value {
        match value.any_taint(&|it| it.flags & guess != guess) {
            true => value.map_taints(&mut |it| self.assume(it, guess, about, span)),
            false => value,
        }
    }
}
