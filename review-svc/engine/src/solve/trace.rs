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
index!(
    /// An index into the links.
    LinkId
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    Step(Place, Event),
    /// [`Event::PassedTo`] a function, and then the trace inside it.
    Call(Place, Symbol, Trace),
}

impl Link {
    fn step(self) -> (Place, Event) {
        match self {
            Self::Step(place, event) => (place, event),
            Self::Call(place, callee, _) => (place, Event::PassedTo(callee)),
        }
    }
}

#[derive(Default)]
pub struct Traces {
    /// All the taints of a value take a link together, so it is kept once for them.
    links: Vec<Link>,
    /// Each trace's last link, the trace before that, and its first link.
    traces: Vec<(LinkId, Trace, LinkId)>,
}

impl Traces {
    pub fn step(&mut self, before: Trace, place: Place, event: Event) -> Trace {
        self.push(Link::Step(place, event), before)
    }

    pub fn call(&mut self, before: Trace, place: Place, callee: Symbol, inside: Trace) -> Trace {
        self.push(Link::Call(place, callee, inside), before)
    }

    fn push(&mut self, link: Link, before: Trace) -> Trace {
        if self.links.last() != Some(&link) {
            self.links.push(link);
        }
        let link = LinkId::new(self.links.len() - 1);
        let first = self.get(before).map_or(link, |before| before.2);
        self.traces.push((link, before, first));
        Trace::new(self.traces.len())
    }

    fn get(&self, trace: Trace) -> Option<(LinkId, Trace, LinkId)> {
        self.traces.get(trace.index().checked_sub(1)?).copied()
    }

    pub fn first(&self, trace: Trace) -> Option<(Place, Event)> {
        Some(self.links[self.get(trace)?.2.index()].step())
    }

    /// The steps, source first.
    pub fn steps(&self, trace: Trace) -> Vec<(Place, Event)> {
        // Each pending trace has the step, if any, that comes after it.
        let (mut steps, mut pending) = (Vec::new(), vec![(trace, None)]);
        for _ in 0..MAXIMUM_VISITS {
            let Some((next, after)) = pending.pop() else {
                break;
            };
            steps.extend(after);
            if let Some((link, before, _)) = self.get(next) {
                let link = self.links[link.index()];
                pending.push((before, Some(link.step())));
                if let Link::Call(.., inside) = link {
                    pending.push((inside, None));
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
