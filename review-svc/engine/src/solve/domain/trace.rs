//! Traces: the steps that data took. Taints that took the same steps share them.

use std::rc::Rc;

use super::taint::Flags;
use super::{CodeLocation, Symbol, Trace};
use crate::ir::index;

/// A longer trace keeps its two ends.
const MAXIMUM_STEPS: usize = 24;
const MAXIMUM_VISITS: usize = 2000;

index!(
    /// An index into the links.
    LinkId
);

/// What happens to data at one step of a trace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// An index into the model's sources.
    Source(u32),
    Unknown,
    Parameter(Symbol),
    Assigned(Symbol),
    PassedTo(Symbol),
    ReturnedBy(Symbol),
    /// It is saved in this column, or read back from it.
    Saved(Symbol),
    Loaded(Symbol),
    /// A variable is shared with a file that is included.
    Given(Symbol),
    /// One of [`super::taint::ASSUMED`], and the function or field that it is about.
    Assumed(Flags, Symbol),
}

#[derive(Clone, PartialEq, Eq)]
enum Link {
    Step(CodeLocation, Event),
    /// [`Event::PassedTo`] a function, and then the trace inside it.
    Call(CodeLocation, Symbol, Trace),
    /// The steps of a trace that was read from a summary.
    Run(Rc<[(CodeLocation, Event)]>),
}

#[derive(Default)]
pub struct Traces {
    /// All the taints of a value take a step together, so they share one link.
    links: Vec<Link>,
    /// Each trace's last link, the trace before that, and its first link.
    traces: Vec<(LinkId, Trace, LinkId)>,
}

impl Traces {
    pub fn len(&self) -> usize {
        self.traces.len()
    }

    pub fn step(&mut self, before: Trace, location: CodeLocation, event: Event) -> Trace {
        self.push(Link::Step(location, event), before)
    }

    pub fn call(
        &mut self,
        before: Trace,
        location: CodeLocation,
        callee: Symbol,
        inside: Trace,
    ) -> Trace {
        self.push(Link::Call(location, callee, inside), before)
    }

    /// A trace whose steps [`Self::fill`] gives later.
    pub fn reserve(&mut self) -> Trace {
        self.links.push(Link::Run(Rc::default()));
        self.extend(Trace::default())
    }

    pub fn fill(&mut self, reserved: Trace, steps: Rc<[(CodeLocation, Event)]>) {
        if let Some((link, ..)) = self.get(reserved) {
            self.links[link.index()] = Link::Run(steps);
        }
    }

    fn push(&mut self, link: Link, before: Trace) -> Trace {
        if self.links.last() != Some(&link) {
            self.links.push(link);
        }
        self.extend(before)
    }

    fn extend(&mut self, before: Trace) -> Trace {
        let link = LinkId::new(self.links.len() - 1);
        let first = self.get(before).map_or(link, |before| before.2);
        self.traces.push((link, before, first));
        Trace::new(self.traces.len())
    }

    fn get(&self, trace: Trace) -> Option<(LinkId, Trace, LinkId)> {
        self.traces.get(trace.index().checked_sub(1)?).copied()
    }

    pub fn first(&self, trace: Trace) -> Option<(CodeLocation, Event)> {
        match self.links[self.get(trace)?.2.index()] {
            Link::Step(location, event) => Some((location, event)),
            Link::Call(location, callee, _) => Some((location, Event::PassedTo(callee))),
            Link::Run(ref steps) => steps.first().copied(),
        }
    }

    /// The steps, source first.
    pub fn steps(&self, trace: Trace) -> Vec<(CodeLocation, Event)> {
        // Collect the steps backwards. `waiting` holds the callers' traces, each with its call
        // step.
        let (mut steps, mut waiting, mut next) = (Vec::new(), Vec::new(), trace);
        for _ in 0..MAXIMUM_VISITS {
            let Some((link, before, _)) = self.get(next) else {
                let Some((before, call)) = waiting.pop() else {
                    break;
                };
                steps.push(call);
                next = before;
                continue;
            };
            next = before;
            match self.links[link.index()] {
                Link::Step(location, event) => steps.push((location, event)),
                Link::Run(ref run) => steps.extend(run.iter().rev()),
                Link::Call(location, callee, inside) => {
                    waiting.push((before, (location, Event::PassedTo(callee))));
                    next = inside;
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
