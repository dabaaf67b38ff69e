//! Writes and reads the traces, which come at the end of a blob.

use std::rc::Rc;

use super::encodable::Encodable;
use super::reader::Reader;
use super::writer::Writer;
use crate::solve::domain::{Trace, Traces};

impl Writer<'_> {
    /// Writes each trace's steps, or `None` if they equal those of the previous trace.
    pub(super) fn write_traces(&mut self, traces: &Traces) {
        let (mut last, mut last_steps) = (Trace::default(), Vec::new());
        for (trace, is_whole) in std::mem::take(&mut self.traces) {
            let steps = (trace != last).then(|| match is_whole {
                true => traces.steps(trace),
                false => traces.first(trace).into_iter().collect(),
            });
            let steps = steps.filter(|it| *it != last_steps);
            steps.write(self);
            (last, last_steps) = (trace, steps.unwrap_or(last_steps));
        }
    }
}

impl Reader<'_, '_> {
    pub(super) fn read_traces(&mut self) -> Option<()> {
        let mut steps = Rc::default();
        for trace in std::mem::take(&mut self.reserved) {
            if let Some(other) = <Option<Vec<_>> as Encodable>::read(self)? {
                steps = Rc::<[_]>::from(other);
            }
            self.traces.fill(trace, steps.clone());
        }
        Some(())
    }
}
