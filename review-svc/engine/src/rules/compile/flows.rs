//! Compiles sources, sinks, sanitizers and guards.

use toml::Spanned;

use super::compiler::{Compiler, DEFAULT_KIND, bit};
use crate::Confidence;
use crate::ir::Mark;
use crate::rules::code_pattern::Purpose;
use crate::rules::error::RuleError;
use crate::rules::format::DataForm;
use crate::rules::model::{Model, Role};
use crate::rules::selector::{OUTER, RESULT};
use crate::rules::{format, model};

impl Compiler<'_> {
    pub(super) fn source(
        &self,
        model: &mut Model,
        spanned: &Spanned<format::Source>,
    ) -> Result<(), RuleError> {
        let (source, index) = (spanned.get_ref(), model.sources.len());
        let lists = [
            (&source.names, Role::Source(index)),
            (&source.parameters_of, Role::ParametersOf(index)),
            (&source.annotated, Role::Annotation(index)),
            (&source.passed_to, Role::PassedTo(index)),
        ];
        if source.patterns.is_empty() && lists.iter().all(|list| list.0.is_empty()) {
            return Err(self
                .file
                .error(spanned, "a source needs `names` or `patterns`"));
        }
        let of_calls = source.fills.is_some() || source.when.len() + source.unless.len() > 0;
        for (names, role) in lists {
            let only_called = of_calls && role == Role::Source(index);
            self.names(
                model,
                names,
                if only_called {
                    Role::CalledSource(index)
                } else {
                    role
                },
            )?;
        }
        self.names(model, &source.except, Role::Except(index))?;
        self.code_patterns(
            model,
            &source.code(),
            Purpose::Mark(Mark::Source(index)),
            None,
        )?;
        let kind = source.kind.as_deref().unwrap_or(DEFAULT_KIND);
        let compiled = model::Source {
            only: source.only.clone(),
            harmless_in: self.contexts(model, &source.harmless_in)?,
            unlikely_in: self.contexts(model, &source.unlikely_in)?,
            segments: source.segments,
            kind: bit(&model.kinds, kind).unwrap_or_default(),
            label: (source.label.clone()).unwrap_or_else(|| format!("{kind} data")),
            confidence: source.confidence.unwrap_or(Confidence::High),
            fills: source
                .fills
                .as_ref()
                .map(|it| self.selector(it))
                .transpose()?,
            conditions: self.conditions(model, &source.when, &source.unless)?,
        };
        model.sources.push(compiled);
        Ok(())
    }

    pub(super) fn sink(
        &self,
        model: &mut Model,
        rule: usize,
        spanned: &Spanned<format::Sink>,
    ) -> Result<(), RuleError> {
        let (sink, index) = (spanned.get_ref(), model.sinks.len());
        let lists = [
            &sink.calls,
            &sink.assigns,
            &sink.returned_from,
            &sink.patterns,
        ];
        if sink.stored_as.is_none() && lists.iter().all(|list| list.is_empty()) {
            return Err(self
                .file
                .error(spanned, "a sink needs `calls`, `assigns` or `patterns`"));
        }
        self.names(model, &sink.calls, Role::CallSink(index))?;
        self.names(model, &sink.assigns, Role::AssignSink(index))?;
        self.names(model, &sink.returned_from, Role::ReturnSink(index))?;
        let variable = sink
            .argument
            .as_ref()
            .filter(|it| it.get_ref().starts_with('$') && !sink.patterns.is_empty());
        self.code_patterns(
            model,
            &sink.code(),
            Purpose::Mark(Mark::Sink(index)),
            variable,
        )?;
        if sink.stored_as.is_some() {
            model.storing_sinks.push(index);
        }
        let selector = |it: &Option<Spanned<String>>| it.as_ref().map(|it| self.selector(it));
        let fix = sink.fix.as_ref().map(|fix| {
            let (argument, with) = (selector(&fix.argument).transpose()?, fix.with.clone());
            Ok(model::Fix { argument, with })
        });
        let sources = sink.sources.as_deref().map(|it| self.kinds(model, it));
        let conditions = self.conditions(model, &sink.when, &sink.unless)?;
        let all = conditions.when.iter().chain(&conditions.unless);
        let awaits_result = all
            .flat_map(|it| &it.argument.0)
            .any(|it| it.is_keyword(RESULT));
        let compiled = model::Sink {
            rule,
            custom: self.file.custom,
            argument: selector(&sink.argument).transpose()?,
            conditions,
            awaits_result,
            needs: sink.needs.unwrap_or(DataForm::Any),
            unknown: sink.unknown,
            command_line: sink.command_line,
            certain: sink.certain,
            sources: sources.transpose()?.unwrap_or(model.rules[rule].sources),
            confidence: sink.confidence.unwrap_or(Confidence::High),
            stored_as: self.regex(&sink.stored_as)?,
            paths: self.regex(&sink.paths)?,
            fix: fix.transpose()?,
        };
        if compiled.argument.is_some() && model.rules[rule].context != 0 || self.file.custom {
            model.inputs |= compiled.sources;
        }
        let mut selections = compiled.argument.iter().flat_map(|it| &it.0);
        if selections.any(|it| it.is_keyword(OUTER)) {
            model.nested_key_sinks.push(index);
        }
        model.sinks.push(compiled);
        Ok(())
    }

    pub(super) fn sanitizers_and_guards(&self, model: &mut Model) -> Result<(), RuleError> {
        let content = &self.file.content;
        for spanned in &content.sanitizer {
            let (sanitizer, index) = (spanned.get_ref(), model.sanitizers.len());
            if sanitizer.contexts.is_empty() {
                return Err(self.file.error(spanned, "a sanitizer needs `contexts`"));
            }
            self.names(model, &sanitizer.names, Role::Sanitizer(index))?;
            let purpose = Purpose::Mark(Mark::Sanitizer(index));
            self.code_patterns(model, &sanitizer.code(), purpose, None)?;
            let compiled = model::Sanitizer {
                custom: self.file.custom,
                contexts: self.contexts(model, &sanitizer.contexts)?,
                conditions: self.conditions(model, &sanitizer.when, &sanitizer.unless)?,
            };
            model.sanitizers.push(compiled);
        }
        for guard in content.guard.iter().map(Spanned::get_ref) {
            self.names(model, &guard.names, Role::Guard(model.guards.len()))?;
            let conditions = self.conditions(model, &guard.when, &guard.unless)?;
            model.guards.push(model::Guard {
                conditions,
                custom: self.file.custom,
                subject: self.selector(&guard.subject)?,
                safe_when: guard.safe_when,
                contexts: self.contexts(model, &guard.contexts)?,
                after: self.contexts(model, guard.after.as_slice())?,
            });
        }
        Ok(())
    }
}
