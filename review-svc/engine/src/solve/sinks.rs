//! Data arriving at sinks: it is reported if it comes from a source, and left to the callers if it
//! comes from a parameter.

use super::Solver;
use super::calls::{Call, Input};
use super::names::{Name, Symbol};
use super::report::Report;
use super::taint::{GUESSED, Origin, Taint};
use super::trace::Place;
use super::value::{Data, Target, Value};
use crate::ir::{NodeId, Op};
use crate::rules::model::{Form, Role, Sink};
use crate::{Confidence, Span};

/// How many ways from its parameters to sinks a function remembers.
const MAXIMUM_HITS: usize = 128;

pub(super) const SHELLS: [&str; 9] = [
    "sh",
    "bash",
    "dash",
    "zsh",
    "ksh",
    "ash",
    "cmd",
    "powershell",
    "pwsh",
];
/// Other programs that run their arguments as code.
const INTERPRETERS: [&str; 4] = ["ssh", "su", "osascript", "wsl"];

/// One use of a sink in the code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Site {
    pub sink: usize,
    pub place: Place,
    /// What is called or assigned.
    pub name: Name,
    /// The span that the sink's fix replaces.
    pub fix: Option<Span>,
    /// Whether the data is a whole command line, of which only the program matters.
    pub is_command_line: bool,
    /// Where data of unknown origin is reported: here, or at the call that builds it.
    pub blamed: Place,
}

/// A parameter's data reaches a sink.
#[derive(Clone, Copy)]
pub struct Hit {
    pub site: Site,
    pub taint: Taint,
}

impl Solver<'_> {
    pub(super) fn check_sink(&mut self, index: usize, call: &Call) {
        let sink = &self.model.sinks[index];
        if !self.applies_here(sink) || !self.holds(&sink.conditions, call) {
            return;
        }
        let fix = self.fix_span(sink, call);
        let Some(selector) = &sink.argument else {
            let site = Site {
                fix,
                ..self.site(index, call.callee.name, call.span)
            };
            return self.reports.add(
                self.model,
                Report {
                    site,
                    place: site.place,
                    confidence: sink.confidence,
                    taint: None,
                    decoded: None,
                },
            );
        };
        let inputs = self.select(selector, call);
        if sink.command_line && inputs.len() > 1 {
            let mut list = super::shape::Shape::list();
            inputs
                .iter()
                .for_each(|input| self.extend_command(&mut list, input));
            let site = self.site(index, call.callee.name, call.span);
            return self.reach(site, &list.into());
        }
        for input in inputs {
            let site = Site {
                fix,
                ..self.site(index, call.callee.name, input.span)
            };
            self.reach(site, &input.value);
        }
    }

    fn extend_command(&mut self, list: &mut super::shape::Shape, input: &Input) {
        match input.value.shape.as_ref().map(|shape| shape.is_list) {
            Some(true) => self.extend(list, &input.value, input.span),
            Some(false) => {}
            None => list.push(input.value.clone()),
        }
    }

    fn applies_here(&self, sink: &Sink) -> bool {
        let lowered = self.frame.file.lowered;
        lowered
            .language
            .is_some_and(|it| self.model.rules[sink.rule].languages.contains(&it))
            && sink
                .paths
                .as_ref()
                .is_none_or(|paths| paths.is_match(&lowered.path))
    }

    fn site(&self, sink: usize, name: Name, span: Span) -> Site {
        let (place, is_command_line) = (self.place(span), self.model.sinks[sink].command_line);
        Site {
            sink,
            place,
            name,
            fix: None,
            is_command_line,
            blamed: place,
        }
    }

    /// A fix is offered only where the code spells out what it replaces.
    fn fix_span(&mut self, sink: &Sink, call: &Call) -> Option<Span> {
        let lowered = self.frame.file.lowered;
        if let Some(selector) = &sink.fix.as_ref()?.argument {
            let node = lowered.node(self.select(selector, call).first()?.node?);
            return matches!(node.op, Op::Bool(_) | Op::Text(_) | Op::Integer(_))
                .then_some(node.span);
        }
        let node = lowered.node(call.callee_node?);
        let Op::Field(_, name) = node.op else {
            return None;
        };
        let length = u32::try_from(lowered.identifier(name).len()).ok()?;
        Some(Span {
            start: node.span.end.checked_sub(length)?,
            end: node.span.end,
        })
    }

    /// Rules see an assignment as a call whose arguments are the value and the key.
    pub(super) fn check_assignment(
        &mut self,
        object: &Value,
        symbol: Symbol,
        key: &Value,
        value: &Value,
        (span, node): (Span, Option<NodeId>),
    ) {
        self.check_stored(symbol, value, span);
        let (name, also) = self.member_names(object, symbol);
        let callee = Value::from(Data {
            name,
            also,
            ..Data::default()
        });
        for meaning in self.meanings_of(&callee) {
            if let Role::AssignSink(sink) = meaning.role {
                let mut call =
                    self.implied_call(callee.clone(), vec![value.clone(), key.clone()], span);
                call.arguments[0].node = node;
                call.receiver = Some(Input::new(object.clone(), span, None));
                self.check_sink(sink, &call);
            }
        }
    }

    /// Checks a value that is given a name: a variable's, a field's, a keyword's or a function's.
    pub(super) fn check_stored(&mut self, symbol: Symbol, value: &Value, span: Span) {
        if !value.taints.iter().any(Taint::is_source) || matches!(value.target, Target::Instance(_))
        {
            return;
        }
        let model = self.model;
        for &index in &model.storing_sinks {
            let sink = &model.sinks[index];
            let is_wanted = |it: &Taint| matches!(it.origin, Origin::Source(source) if model.sources[source as usize].kind & sink.sources != 0);
            let is_telling = || {
                sink.stored_as
                    .as_ref()
                    .is_some_and(|it| it.is_match(self.names.word(symbol)))
            };
            if value.taints.iter().any(is_wanted)
                && *self
                    .telling_names
                    .entry((index, symbol))
                    .or_insert_with(is_telling)
            {
                let name = self.names.member(Name::UNKNOWN, symbol);
                self.reach_directly(index, name, value, span);
            }
        }
    }

    pub(super) fn check_return(&mut self, value: &Value, node: NodeId) {
        let span = self.frame.file.lowered.node(node).span;
        self.check_stored(self.program.name(self.frame.routine), value, span);
        // An object of the project's is serialised, and is not itself the response's text.
        if matches!(value.target, Target::Instance(_)) {
            return;
        }
        for sink in self.frame.return_sinks.clone() {
            let callee = Value::named(self.names.dotted("return"), Target::None);
            let mut call = self.implied_call(callee, vec![value.clone()], span);
            let options = self.frame.decorator_arguments.iter();
            let options = options.filter(|it| it.keyword != Symbol::EMPTY);
            call.arguments.extend(options.cloned());
            self.check_sink(sink, &call);
        }
    }

    pub(super) fn reach_directly(&mut self, sink: usize, name: Name, value: &Value, span: Span) {
        if self.applies_here(&self.model.sinks[sink]) {
            self.reach(self.site(sink, name, span), value);
        }
    }

    /// Continues a callee's hit with what this call passes.
    pub(super) fn reach_through(&mut self, hit: &Hit, value: Value, argument: Span) {
        let mut site = hit.site;
        site.is_command_line &= hit.taint.is_exact();
        // A helper that runs whatever it is given is less to blame than the call that builds text.
        let is_built = || value.any_taint(&|it| it.has_form(Form::Built));
        let is_built_here = |form| match form {
            Form::Any => !hit.taint.has_form(Form::Built) && is_built(),
            form => !hit.taint.has_form(form),
        };
        if (self.model.sinks[site.sink].unknown).is_some_and(is_built_here) {
            site.blamed = self.place(argument);
        }
        self.reach(site, &value);
    }

    fn reach(&mut self, mut site: Site, value: &Value) {
        let model = self.model;
        let sink = &model.sinks[site.sink];
        let mut value = value;
        let list = value.shape.as_ref().filter(|shape| shape.is_list);
        if site.is_command_line
            && let Some(program) = list.and_then(|list| list.items().first())
        {
            site.is_command_line = false;
            if !program.texts().iter().any(|it| is_interpreter(it)) {
                // Any program may be run, but only a source makes that a finding.
                let taints = program
                    .all_taints()
                    .into_iter()
                    .filter(|it| it.origin != Origin::Unknown);
                return taints.for_each(|taint| {
                    self.arrive(
                        Site {
                            blamed: NOWHERE,
                            ..site
                        },
                        taint,
                        program,
                    )
                });
            }
        } else if site.is_command_line {
            site.blamed = NOWHERE;
        }
        let mut taints = Vec::new();
        if sink.needs == Form::Text {
            // A response may be a body followed by a status and headers.
            value = list.and_then(|list| list.items().first()).unwrap_or(value);
            taints.clone_from(&value.taints);
        } else {
            value.each_taint(&mut |taint| taints.push(*taint));
        }
        self.spend(taints.len());
        taints
            .into_iter()
            .for_each(|taint| self.arrive(site, taint, value));
    }

    fn arrive(&mut self, site: Site, taint: Taint, value: &Value) {
        let model = self.model;
        let sink = &model.sinks[site.sink];
        if taint.is_safe_for(model.rules[sink.rule].context) {
            return;
        }
        match taint.origin {
            Origin::Parameter(routine, _) => {
                let hits = &mut self.states[routine.index()].hits;
                let is_known = |hit: &Hit| {
                    hit.site == site
                        && (hit.taint.path, hit.taint.flags) == (taint.path, taint.flags)
                };
                if hits.len() >= MAXIMUM_HITS {
                    self.report_unknown(site, taint, true);
                } else if !hits.iter().any(is_known) {
                    hits.push(Hit { site, taint });
                }
            }
            Origin::Source(index) if model.sources[index as usize].kind & sink.sources != 0 => {
                let source = &model.sources[index as usize];
                let mut confidence = source.confidence.min(sink.confidence);
                if taint.flags & GUESSED != 0 {
                    confidence = confidence.min(Confidence::Medium);
                }
                if taint.has_form(sink.needs) {
                    let first = self
                        .traces
                        .first(taint.trace)
                        .filter(|_| model.rules[sink.rule].report_at_source);
                    let decoded = value
                        .text()
                        .filter(|_| model.kinds[source.kind.trailing_zeros() as usize] == "decoded")
                        .cloned();
                    let place = first.map_or(site.place, |first| first.0);
                    self.reports.add(
                        model,
                        Report {
                            site,
                            place,
                            confidence,
                            taint: Some(taint),
                            decoded,
                        },
                    );
                }
            }
            Origin::Source(_) => {}
            Origin::Unknown => self.report_unknown(site, taint, true),
        }
    }

    /// Reports data that is merely not constant, if the sink asks for that and it is `due`.
    pub(super) fn report_unknown(&mut self, site: Site, taint: Taint, due: bool) {
        let sink = &self.model.sinks[site.sink];
        if due
            && site.blamed != NOWHERE
            && sink.unknown.is_some_and(|form| taint.has_form(form))
            && taint.has_form(sink.needs)
        {
            let report = Report {
                site,
                place: site.blamed,
                confidence: Confidence::Low,
                taint: Some(taint),
                decoded: None,
            };
            self.reports.add(self.model, report);
        }
    }
}

/// As [`Site::blamed`]: data of unknown origin is not reported.
const NOWHERE: Place = Place {
    file: u32::MAX,
    span: Span { start: 0, end: 0 },
};

fn is_interpreter(program: &str) -> bool {
    let name = program
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or(program)
        .to_ascii_lowercase();
    let name = name.trim_end_matches(".exe");
    SHELLS.contains(&name) || INTERPRETERS.contains(&name)
}
