//! The way that data took, shared between all the values that came that way.

use super::names::Symbol;
use crate::Span;
use crate::ir::index;

/// A longer trace keeps its two ends.
const MAXIMUM_STEPS: usize = 24;
const MAXIMUM_VISITS: usize = 2000;

index!(
    /// The last step of a trace; the default is the empty trace.
    Trace
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: u32,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// An index into the model's sources.
    Source(u32),
    Unknown,
    Parameter(Symbol),
    Assigned(Symbol),
    PassedTo(Symbol),
    ReturnedBy(Symbol),
}

#[derive(Clone, Copy)]
enum Link {
    Step(Place, Event),
    /// Another trace, such as the part inside a called function.
    Splice(Trace),
}

#[derive(Default)]
pub struct Traces {
    /// Each link with the one before it, and the first step of the whole.
    links: Vec<(Link, Trace, Trace)>,
}

impl Traces {
    pub fn step(&mut self, before: Trace, place: Place, event: Event) -> Trace {
        self.push(Link::Step(place, event), before)
    }

    pub fn splice(&mut self, before: Trace, after: Trace) -> Trace {
        self.push(Link::Splice(after), before)
    }

    fn push(&mut self, link: Link, before: Trace) -> Trace {
        let trace = Trace::new(self.links.len() + 1);
        let first = self.link(before).map_or(trace, |link| link.2);
        self.links.push((link, before, first));
        trace
    }

    fn link(&self, trace: Trace) -> Option<(Link, Trace, Trace)> {
        self.links.get(trace.index().checked_sub(1)?).copied()
    }

    pub fn first(&self, trace: Trace) -> Option<(Place, Event)> {
        match self.link(self.link(trace)?.2)?.0 {
            Link::Step(place, event) => Some((place, event)),
            Link::Splice(_) => None,
        }
    }

    /// The steps, source first.
    pub fn steps(&self, trace: Trace) -> Vec<(Place, Event)> {
        let (mut steps, mut pending) = (Vec::new(), vec![trace]);
        for _ in 0..MAXIMUM_VISITS {
            let Some(next) = pending.pop() else { break };
            if let Some((link, before, _)) = self.link(next) {
                pending.push(before);
                match link {
                    Link::Step(place, event) => steps.push((place, event)),
                    Link::Splice(inner) => pending.push(inner),
                }
            }
        }
        steps.extend(self.first(trace));
        steps.reverse();
        steps.dedup();
        if steps.len() > MAXIMUM_STEPS {
            steps.drain(MAXIMUM_STEPS / 2..steps.len() - MAXIMUM_STEPS / 2);
        }
        steps
    }
}
