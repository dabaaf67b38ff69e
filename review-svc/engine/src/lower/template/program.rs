//! The program that a template is translated into, with a map back to the template's offsets.

use std::ops::Range;

use crate::ir::Candidate;
use crate::{Language, LoweredFile, Span};

#[derive(Debug, Default)]
pub struct Program {
    /// The languages that may render the template, the likeliest first.
    pub hosts: Vec<Language>,
    /// Whether it is written in JavaScript, whatever the hosts are.
    pub is_translated: bool,
    /// Whether it holds the file's scripts, and so is a module that others import.
    pub is_component: bool,
    /// The offset in the program from which undeclared names are the template's values.
    pub context_from: Option<usize>,
    /// An undeclared name, and the name of the template's value that it reads instead.
    pub renamed: Option<(&'static str, &'static str)>,
    /// The range of the template that new glue is mapped to.
    pub anchor: Range<usize>,
    /// Repairs for the template's outputs, at the template's offsets.
    pub fixes: Vec<Candidate>,
    pub text: String,
    segments: Vec<Segment>,
}

#[derive(Debug)]
struct Segment {
    /// Its offset in the program.
    start: usize,
    source: Range<usize>,
    is_copy: bool,
}

impl Program {
    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// Adds code, which is glue unless it was copied from a part of the template.
    pub fn push(&mut self, code: &str, copied: Option<Range<usize>>) {
        let (start, is_copy) = (self.text.len(), copied.is_some());
        let source = copied.unwrap_or(self.anchor.clone());
        let goes_on = |it: &Segment| !is_copy && !it.is_copy && it.source == source;
        if !code.is_empty() && !self.segments.last().is_some_and(goes_on) {
            self.segments.push(Segment {
                start,
                source,
                is_copy,
            });
        }
        self.text.push_str(code);
    }

    pub fn map_spans(&self, file: &mut LoweredFile) {
        let nodes = file.nodes.iter_mut().map(|it| &mut it.span);
        let matches = file.matches.iter_mut().map(|it| &mut it.1);
        let functions = file.functions.iter_mut().flat_map(|function| {
            let parameters = function.parameters.iter_mut().map(|it| &mut it.span);
            parameters.chain([&mut function.span])
        });
        for span in nodes.chain(matches).chain(functions) {
            *span = self.original(*span);
        }
    }

    pub fn original(&self, span: Span) -> Span {
        let Range { start, end } = span.range();
        let holding = |at: usize| {
            let begun = self.segments.partition_point(|it| it.start <= at);
            self.segments.get(begun.saturating_sub(1))
        };
        let (Some(first), Some(last)) = (holding(start), holding(end.max(start + 1) - 1)) else {
            return Span::default();
        };
        let within = |it: &Segment, at: usize, glue: usize| match it.is_copy {
            true => (it.source.start + at - it.start).min(it.source.end),
            false => glue,
        };
        let from = within(first, start, first.source.start);
        // Code may be written in another order than the template has it.
        let to = Some(within(last, end.max(start), last.source.end)).filter(|it| *it >= from);
        Span::new(from..to.unwrap_or(first.source.end))
    }
}
