//! Data arriving at sinks: it is reported if it comes from a source, and left to the callers if it
//! comes from a parameter.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use super::call_site::{Call, Input};
use super::interpreter::Interpreter;
use crate::ir::{NodeId, Op};
use crate::rules::model::{Contexts, DataForm, LazyRegex, Role, Sink, Source, context};
use crate::solve::domain::taint::{ASSUMED, Flags, IMPRECISE, STORED, TESTED, UNLIKELY};
use crate::solve::domain::{
    Name, Origin, Routine, Shape, SinkHit, SinkReport, SinkSite, Symbol, Taint, Target, Value,
    ValueData,
};
use crate::solve::models::alphabets::{marked_absent, without_syntax};
use crate::solve::models::vocabulary::WORDS;
use crate::{Confidence, Span};

impl Interpreter<'_, '_> {
    pub(super) fn check_sink(&mut self, index: usize, call: &Call) {
        let sink = &self.model.sinks[index];
        if !self.applies_here(sink) {
            return;
        } else if !self.holds(&sink.conditions, call) {
            return self.record_disabled_sink(index, call);
        }
        let fix = self.fix_span(sink, call).map(|it| self.location(it));
        let Some(selector) = &sink.argument else {
            let site = SinkSite {
                fix,
                ..self.site(index, call.callee.name, call.span)
            };
            return self.report(SinkReport {
                site,
                location: site.location,
                confidence: sink.confidence,
                taint: None,
                decoded: None,
                unless_called: None,
            });
        };
        let inputs = self.select(selector, call);
        if sink.command_line && inputs.len() > 1 {
            let mut list = Shape::list();
            inputs
                .iter()
                .for_each(|input| self.extend_command(&mut list, input));
            let site = self.site(index, call.callee.name, call.span);
            return self.check_value_at_sink(site, &list.into());
        }
        for input in inputs {
            let site = SinkSite {
                fix,
                ..self.site(index, call.callee.name, input.span)
            };
            self.check_value_at_sink(site, &input.value);
        }
    }

    /// Handles a sink that a setting has disabled, perhaps on one branch only. It is recorded as
    /// reached by harmless data, so that calls with constant arguments get a specialization.
    fn record_disabled_sink(&mut self, index: usize, call: &Call) {
        let sink = &self.model.sinks[index];
        let Some(selector) = sink.argument.as_ref().filter(|_| sink.can_be_disabled()) else {
            return;
        };
        for input in self.select(selector, call) {
            let harmless = input.value.map_taints(&mut |it| it.safe = context::ALL);
            self.check_value_at_sink(self.site(index, call.callee.name, input.span), &harmless);
        }
    }

    fn extend_command(&mut self, list: &mut Shape, input: &Input) {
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

    pub(super) fn site(&self, sink: usize, name: Name, span: Span) -> SinkSite {
        let (location, is_command_line) =
            (self.location(span), self.model.sinks[sink].command_line);
        SinkSite {
            sink,
            location,
            name,
            fix: None,
            is_command_line,
            reported_at: Some(location),
        }
    }

    /// The code that the sink's fix replaces. There is a fix only if that code is written out in
    /// this call.
    fn fix_span(&mut self, sink: &Sink, call: &Call) -> Option<Span> {
        let lowered = self.frame.file.lowered;
        let fix = sink.fix.as_ref()?;
        if let Some(selector) = &fix.argument {
            let node = lowered.node(self.select(selector, call).first()?.node?);
            let Range { start, end } = node.span.range();
            // `.SafeLoader` or `::VERIFY_PEER` replaces the last part of a constant's name.
            let (owner_end, last) = match node.op {
                Op::Bool(_) | Op::Text(_) | Op::Integer(_) => return Some(node.span),
                Op::Field(owner, name) if fix.with.starts_with('.') => {
                    let owner_end = lowered.node(owner).span.range().end;
                    (owner_end, ".".len() + lowered.identifier(name).len())
                }
                Op::Free(name) if fix.with.starts_with("::") => {
                    let name = lowered.identifier(name);
                    let at = name.rfind("::")?;
                    (start + at, name.len() - at)
                }
                _ => return None,
            };
            return (owner_end + last == end).then(|| Span::new(owner_end..end));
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
        let (name, second_name) = self.member_names(object, symbol);
        let callee = Value::from(ValueData {
            name,
            second_name,
            ..ValueData::default()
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

    /// Checks the `stored_as` sinks for a value that is stored under a name: that of a variable,
    /// field, keyword or function.
    pub(super) fn check_stored(&mut self, symbol: Symbol, value: &Value, span: Span) {
        if !value.taints.iter().any(Taint::is_source) || matches!(value.target, Target::Instance(_))
        {
            return;
        }
        let model = self.model;
        for &index in &model.storing_sinks {
            let sink = &model.sinks[index];
            let is_wanted = |it: &Taint| matches!(it.origin, Origin::Source(source) if model.sources[source as usize].kind & sink.sources != 0);
            let is_telling = |it: &LazyRegex| it.is_match(self.names.word(symbol));
            if value.taints.iter().any(is_wanted) && sink.stored_as.as_ref().is_some_and(is_telling)
            {
                let name = self.names.member(Name::UNKNOWN, symbol);
                self.reach_directly(index, name, value, span);
            }
        }
    }

    pub(super) fn check_return(&mut self, value: &Value, node: NodeId) {
        let span = self.frame.file.lowered.node(node).span;
        self.check_stored(
            self.frame.file.symbol(self.frame.function.name),
            value,
            span,
        );
        // An object of a project's class is serialised, so it is not the response's text.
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
            self.check_value_at_sink(self.site(sink, name, span), value);
        }
    }

    /// Continues a callee's hit with what this call passes.
    pub(super) fn reach_through(&mut self, hit: &SinkHit, value: Value, argument: Span) {
        let mut site = hit.site;
        site.is_command_line &= hit.taint.is_exact();
        // If this call builds the text, report it here rather than in the helper that runs it.
        let is_built = || value.any_taint(&|it| it.has_form(DataForm::Built));
        let is_built_here = |form| match form {
            DataForm::Any => !hit.taint.has_form(DataForm::Built) && is_built(),
            form => !hit.taint.has_form(form),
        };
        if (self.model.sinks[site.sink].unknown).is_some_and(is_built_here) {
            site.reported_at = Some(self.location(argument));
        }
        self.check_value_at_sink(site, &value);
    }

    fn check_value_at_sink(&mut self, mut site: SinkSite, value: &Value) {
        let model = self.model;
        if site.sink == model.storage.sink {
            return self.save_at(site, value);
        }
        let sink = &model.sinks[site.sink];
        let mut value = value;
        let list = value.shape.as_ref().filter(|shape| shape.is_list);
        if site.is_command_line
            && let Some(program) = list.and_then(|list| list.items().first())
        {
            site.is_command_line = false;
            if !program.texts().iter().any(|it| is_interpreter(it)) {
                // Choosing the program is reported only for data from a source.
                let taints = program
                    .all_taints()
                    .into_iter()
                    .filter(|it| it.origin != Origin::Unknown);
                return taints.for_each(|taint| {
                    self.check_taint_at_sink(
                        SinkSite {
                            reported_at: None,
                            ..site
                        },
                        taint,
                        program,
                    )
                });
            }
        } else if site.is_command_line {
            site.reported_at = None;
        }
        let mut taints = Vec::new();
        if sink.needs == DataForm::Text {
            // A response may be a body followed by a status and headers.
            value = list.and_then(|list| list.items().first()).unwrap_or(value);
            taints.clone_from(&value.taints);
        } else if sink.needs == DataForm::Whole {
            taints.clone_from(&value.taints);
        } else {
            value.each_taint(&mut |taint| taints.push(*taint));
        }
        self.spend(taints.len());
        taints
            .into_iter()
            .for_each(|taint| self.check_taint_at_sink(site, taint, value));
    }

    fn check_taint_at_sink(&mut self, site: SinkSite, mut taint: Taint, value: &Value) {
        let model = self.model;
        let sink = &model.sinks[site.sink];
        let context = model.rules[sink.rule].context;
        if taint.safe == context::ALL && sink.can_be_disabled() {
            if let Origin::Parameter(routine, _) = taint.origin
                && taint.flags & ASSUMED == 0
                && self.draft(routine).is_some()
            {
                let site = SinkSite {
                    reported_at: None,
                    ..site
                };
                self.add_hit(routine, SinkHit { site, taint });
            }
            return;
        }
        // Guards and replacements may together have excluded all the context's dangerous
        // characters.
        let lacks_syntax = || without_syntax(model, marked_absent(taint.safe)) & context != 0;
        if taint.is_safe_for(context)
            || (taint.safe != 0 && lacks_syntax())
            || (sink.certain && taint.flags & ASSUMED != 0)
        {
            return;
        }
        if context & (context::URL | context::REDIRECT) != 0 && self.is_local_part(&taint) {
            taint.safe |= context::HOST_TESTED;
        }
        match taint.origin {
            Origin::Parameter(routine, _) if self.draft(routine).is_some() => {
                self.add_hit(routine, SinkHit { site, taint });
            }
            Origin::Source(index) if model.sources[index as usize].kind & sink.sources != 0 => {
                let source = &model.sources[index as usize];
                if source.harmless_in & context != 0 {
                    return;
                }
                taint.flags |= mitigations(&taint, source, sink.needs, context);
                let mut confidence = source.confidence.min(sink.confidence);
                if taint.flags & ASSUMED != 0 {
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
                    let location = first.map_or(site.location, |first| first.0);
                    let (taint, unless_called) = (Some(taint), None);
                    self.report(SinkReport {
                        site,
                        location,
                        confidence,
                        taint,
                        decoded,
                        unless_called,
                    });
                }
            }
            Origin::Source(_) => {}
            // A closure's captured parameter, whose function has ended, counts as data of unknown
            // origin.
            Origin::Unknown | Origin::Parameter(..) => {
                self.report_unknown(SinkHit { site, taint }, None)
            }
        }
    }

    pub(super) fn add_hit(&mut self, routine: Routine, mut hit: SinkHit) {
        if self.thorough() != 0 && !self.is_asked_for(routine, &hit.taint) {
            return;
        }
        // If the data lacks the required form, only a caller that gives it that form is reported.
        let unknown = self.model.sinks[hit.site.sink].unknown;
        if unknown.is_none_or(|it| !hit.taint.has_form(it)) || hit.taint.flags & IMPRECISE != 0 {
            hit.site.reported_at = None;
        }
        let Taint {
            origin,
            path,
            flags,
            safe,
            ..
        } = hit.taint;
        let state = self.state(routine);
        if state.hits.insert((hit.site, origin, path, flags, safe)) {
            state.draft.hits.push(hit);
        }
    }

    /// Reports the sinks that a function's parameters reach, since an unseen caller may pass
    /// anything. Returns the hits, marked so that callers do not report them again.
    pub(super) fn report_parameters(&mut self, mut hits: Vec<SinkHit>) -> Vec<SinkHit> {
        let (function, routine) = (self.frame.function, self.frame.routine);
        let is_private = function.private && function.decorators.is_empty();
        let is_reported = self.unit.is_some();
        for hit in hits.iter_mut().filter(|_| is_reported) {
            let is_due = self.should_report_unknown(hit);
            self.report_unknown(*hit, is_private.then_some(routine));
            if is_due && !is_private {
                hit.site.reported_at = None;
            }
        }
        hits
    }

    fn should_report_unknown(&self, SinkHit { site, taint }: &SinkHit) -> bool {
        let sink = &self.model.sinks[site.sink];
        sink.unknown.is_some_and(|form| taint.has_form(form))
            && taint.safe != context::ALL
            && taint.has_form(sink.needs)
            && taint.flags & IMPRECISE == 0
    }

    /// Reports data that is merely not constant, if the sink asks for that.
    fn report_unknown(&mut self, hit: SinkHit, unless_called: Option<Routine>) {
        if let Some(location) = hit
            .site
            .reported_at
            .filter(|_| self.should_report_unknown(&hit))
        {
            self.report(SinkReport {
                site: hit.site,
                location,
                confidence: Confidence::Low,
                taint: Some(hit.taint),
                decoded: None,
                unless_called,
            });
        }
    }

    /// Adds a report, unless it is a duplicate. Loops repeat reports, and data without a source is
    /// reported once for all its paths.
    fn report(&mut self, report: SinkReport) {
        let sourced = report.taint.filter(Taint::is_source);
        let steps = sourced.iter().flat_map(|it| self.traces.steps(it.trace));
        let step_locations: Vec<_> = steps.map(|it| it.0).collect();
        let uncertainty = sourced.map(|it| (it.origin, it.uncertainty()));
        let mut hasher = DefaultHasher::new();
        (
            report.site.sink,
            report.site.location,
            report.location,
            report.unless_called,
            uncertainty,
            step_locations,
        )
            .hash(&mut hasher);
        if self.reported.insert(hasher.finish()) {
            self.diagnostics.reports.push(report);
        }
    }
}

/// The flags that say why data which reaches a sink may still be harmless there.
fn mitigations(taint: &Taint, source: &Source, needs: DataForm, context: Contexts) -> Flags {
    const OF_HOST: Contexts =
        context::HOST_TESTED | context::PENDING_HOST | context::ADDRESS_TESTED;
    let is_marked = |marks, contexts| taint.safe & marks != 0 && context & contexts != 0;
    // An object, unlike text, can get past a record lookup or a test that was meant for text.
    let is_text = !matches!(needs, DataForm::Raw | DataForm::Whole);
    let is_tested = (is_text && is_marked(context::TESTED | context::PENDING_DATA, context::ALL))
        || is_marked(OF_HOST, context::URL | context::REDIRECT);
    // An attacker cannot make a victim send a header, but can have one stored and shown to a
    // victim.
    let is_unlikely = (source.unlikely_in & context != 0 && taint.flags & STORED == 0)
        || is_marked(context::SEGMENT, context::PATH);
    (if is_tested { TESTED } else { 0 }) | (if is_unlikely { UNLIKELY } else { 0 })
}

fn is_interpreter(program: &str) -> bool {
    let name = program
        .rsplit(['/', '\\'])
        .next()
        .unwrap_or(program)
        .to_ascii_lowercase();
    let name = name.trim_end_matches(".exe");
    WORDS.shells.has(name) || WORDS.remote_shells.has(name)
}
