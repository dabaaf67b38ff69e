//! From rule files to a [`Model`], with every fault traced to its line.

use toml::Spanned;

use super::characters::Characters;
use super::code_pattern::{CodePattern, Purpose};
use super::format::{self, Form, Patterns};
use super::model::{self, Conditions, Contexts, Kinds, LazyRegex, Model, Role, context};
use super::name_pattern::NamePattern;
use super::selector::{Input, OUTER, RESULT, Selector};
use super::{RuleError, RuleFile};
use crate::ir::Mark;
use crate::{Confidence, Language};

const DEFAULT_KIND: &str = "request";

/// Compiles the files of one language family. `strict` also checks the built-in files' regular
/// expressions, which are otherwise compiled when first used.
pub fn compile(family: Language, files: &[&RuleFile], strict: bool) -> Result<Model, RuleError> {
    let mut model = Model {
        kinds: vec![DEFAULT_KIND.to_owned(), super::storage::KIND.to_owned()],
        contexts: context::NAMES.map(String::from).into(),
        ..Model::default()
    };
    // Files refer to one another's kinds, contexts and rules, so those are declared first.
    for pass in [
        Compiler::declare,
        Compiler::rules,
        Compiler::definitions,
        Compiler::conduct,
        Compiler::storage,
    ] {
        for file in files {
            let strict = strict || file.custom;
            pass(
                &mut Compiler {
                    file,
                    family,
                    strict,
                },
                &mut model,
            )?;
        }
    }
    super::storage::complete(&mut model);
    Ok(model)
}

pub(super) struct Compiler<'a> {
    pub file: &'a RuleFile,
    family: Language,
    strict: bool,
}

impl Compiler<'_> {
    fn declare(&mut self, model: &mut Model) -> Result<(), RuleError> {
        let content = &self.file.content;
        let kinds = content.source.iter().map(|it| it.get_ref().kind.as_ref());
        let contexts = content
            .rule
            .iter()
            .map(|it| Some(it.context.as_ref()?.get_ref()));
        let tables = [
            (&mut model.kinds, kinds.flatten().collect::<Vec<_>>()),
            (&mut model.contexts, contexts.flatten().collect()),
        ];
        for (table, names) in tables {
            for name in names {
                if !table.contains(name) {
                    table.push(name.clone());
                }
                if table.len() > Kinds::BITS as usize {
                    let message = "a language can have at most 64 kinds and 64 contexts";
                    return Err(self.file.error(&content.languages, message));
                }
            }
        }
        Ok(())
    }

    fn rules(&mut self, model: &mut Model) -> Result<(), RuleError> {
        for rule in self.file.content.rule.iter().filter(|it| !it.is_on_text()) {
            let index = model.rules.len();
            self.code_patterns(model, &rule.patterns, Purpose::Rule(index), None)?;
            let sources = rule.sources.as_deref().map(|it| self.kinds(model, it));
            model.rules.push(model::Rule {
                id: rule.id.get_ref().clone(),
                languages: self.file.content.languages.get_ref().clone(),
                category: rule.category,
                severity: rule.severity,
                cwes: rule.cwes.clone(),
                message: rule.message.as_ref().unwrap_or(&rule.summary).clone(),
                context: self.contexts(model, rule.context.as_slice())?,
                sources: sources.transpose()?.unwrap_or(1),
                report_at_source: rule.report_at_source,
            });
            for sink in &rule.sink {
                if let Some(named) = &sink.get_ref().rule {
                    return Err(self.file.error(named, "a rule's own sink takes no `rule`"));
                }
                self.sink(model, index, sink)?;
            }
        }
        Ok(())
    }

    fn definitions(&mut self, model: &mut Model) -> Result<(), RuleError> {
        let content = &self.file.content;
        for sink in &content.sink {
            let id = sink.get_ref().rule.as_ref().map(Spanned::get_ref);
            let rule = model.rules.iter().position(|rule| Some(&rule.id) == id);
            let message = "this sink's `rule` must be the id of a rule for the same language";
            self.sink(
                model,
                rule.ok_or_else(|| self.file.error(sink, message))?,
                sink,
            )?;
        }
        for source in &content.source {
            self.source(model, source)?;
        }
        for spanned in &content.sanitizer {
            let (sanitizer, index) = (spanned.get_ref(), model.sanitizers.len());
            if sanitizer.contexts.is_empty() {
                return Err(self.file.error(spanned, "a sanitizer needs `contexts`"));
            }
            self.names(model, &sanitizer.names, Role::Sanitizer(index))?;
            let purpose = Purpose::Mark(Mark::Sanitizer(index));
            self.code_patterns(model, &sanitizer.patterns, purpose, None)?;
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
        for function in content.function.iter().map(Spanned::get_ref) {
            self.function(model, function)?;
        }
        for replacement in &content.replacement {
            self.replacement(model, replacement)?;
        }
        for spanned in &content.parameter {
            let parameter = spanned.get_ref();
            if parameter.declared.is_none() && parameter.reads.is_empty() {
                return Err(self
                    .file
                    .error(spanned, "a parameter needs `reads` or `declared`"));
            }
            model.parameters.push(parameter.clone());
        }
        for (name, class) in &content.syntax {
            let context = self.contexts(model, &[Spanned::new(class.span(), name.clone())])?;
            let signs = Characters::parse(class.get_ref()).filter(|it| *it != Characters::NONE);
            let message = "must be a class of ASCII characters, such as `[<>]`";
            (model.syntax).push((
                context,
                signs.ok_or_else(|| self.file.error(class, message))?,
            ));
        }
        for callback in &content.callback {
            self.names(
                model,
                &callback.calls,
                Role::Callback(model.callbacks.len()),
            )?;
            let conditions = self.conditions(model, &callback.when, &[])?;
            let parameters = callback.parameters.clone();
            model.callbacks.push(model::Callback {
                parameters,
                further_parameters: callback.further_parameters,
                conditions,
            });
        }
        for (target, names) in &content.aliases {
            self.names(model, names, Role::Alias(model.aliases.len()))?;
            model.aliases.push(target.clone());
        }
        for (text, names) in &content.constants {
            self.names(model, names, Role::Constant(model.constants.len()))?;
            model.constants.push(text.as_str().into());
        }
        Ok(())
    }

    fn replacement(
        &self,
        model: &mut Model,
        written: &format::Replacement,
    ) -> Result<(), RuleError> {
        self.names(
            model,
            &written.names,
            Role::Replacement(model.replacements.len()),
        )?;
        let compiled = model::Replacement {
            text: self.selector(&written.text)?,
            old: self.selector(&written.old)?,
            new: written
                .new
                .as_ref()
                .map(|it| self.selector(it))
                .transpose()?,
            sought: written.sought,
            first: written.first,
            conditions: self.conditions(model, &written.when, &written.unless)?,
        };
        model.replacements.push(compiled);
        Ok(())
    }

    fn function(&self, model: &mut Model, function: &format::Function) -> Result<(), RuleError> {
        self.names(
            model,
            &function.names,
            Role::Function(model.functions.len()),
        )?;
        let subject = match &function.subject {
            None => None,
            Some(spelling) => match self.selector(spelling)?.0[0].input {
                Input::Receiver => None,
                Input::Position(position) => Some(position),
                _ => {
                    return Err(self
                        .file
                        .error(spelling, "must be `receiver` or a position"));
                }
            },
        };
        model.functions.push(model::Function {
            effect: function.effect,
            subject,
            fold: function.fold.clone(),
        });
        Ok(())
    }

    fn source(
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
            &source.patterns,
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

    fn sink(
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
            .and_then(|it| it.get_ref().strip_prefix('$'));
        self.code_patterns(
            model,
            &sink.patterns,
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
            argument: selector(&sink.argument).transpose()?,
            conditions,
            awaits_result,
            needs: sink.needs.unwrap_or(Form::Any),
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
            model.nesting_sinks.push(index);
        }
        model.sinks.push(compiled);
        Ok(())
    }

    pub(super) fn conditions(
        &self,
        model: &mut Model,
        when: &[format::Condition],
        unless: &[format::Condition],
    ) -> Result<Conditions, RuleError> {
        let mut compile = |condition: &format::Condition| {
            let list = Role::Listed(model.lists);
            if let Some(names) = &condition.named {
                model.lists += 1;
                self.names(model, names, list)?;
            }
            let carries = self.kinds(model, condition.carries.as_slice())?;
            Ok(model::Condition {
                argument: self.selector(&condition.argument)?,
                equals: condition.equals.clone(),
                returns: condition.returns.clone(),
                below: condition.below,
                matches: self.regex(&condition.matches)?,
                contains: self.regex(&condition.contains)?,
                named: condition.named.as_ref().map(|_| list),
                carries: (carries != 0).then_some(carries),
                is: condition.is,
            })
        };
        Ok(Conditions {
            when: when.iter().map(&mut compile).collect::<Result<_, _>>()?,
            unless: unless.iter().map(&mut compile).collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn names(
        &self,
        model: &mut Model,
        names: &Patterns,
        role: Role,
    ) -> Result<(), RuleError> {
        for name in names {
            let parsed = NamePattern::parse(name.get_ref());
            for pattern in parsed.map_err(|message| self.file.error(name, message))? {
                let (last, index) = (pattern.last(), model.patterns.len());
                match last.is_glob() {
                    true => model.ending_in_glob.push(index),
                    false => {
                        (model.by_last_segment.entry(last.text.clone()).or_default()).push(index)
                    }
                }
                if pattern.anchored {
                    let first = &pattern.segments[0].text;
                    model.known_starts.insert((first.clone(), "".into()));
                    if let Some(second) = pattern.segments.get(1) {
                        model
                            .known_starts
                            .insert((first.clone(), second.text.clone()));
                    }
                }
                let role = match role {
                    Role::Source(source) if last.called => Role::CalledSource(source),
                    other => other,
                };
                model.patterns.push((pattern, role));
            }
        }
        Ok(())
    }

    fn code_patterns(
        &self,
        model: &mut Model,
        patterns: &Patterns,
        purpose: Purpose,
        variable: Option<&str>,
    ) -> Result<(), RuleError> {
        let languages = self.file.content.languages.get_ref();
        for code in patterns {
            for language in languages.iter().filter(|it| it.family() == self.family) {
                let compiled = CodePattern::compile(*language, code.get_ref(), purpose, variable);
                model
                    .code_patterns
                    .extend(compiled.map_err(|why| self.file.error(code, why))?);
            }
        }
        Ok(())
    }

    fn kinds(&self, model: &Model, names: &[Spanned<String>]) -> Result<Kinds, RuleError> {
        self.bits(&model.kinds, names, "kind of source")
    }

    fn contexts(&self, model: &Model, names: &[Spanned<String>]) -> Result<Contexts, RuleError> {
        self.bits(&model.contexts, names, "context")
    }

    fn bits(
        &self,
        table: &[String],
        names: &[Spanned<String>],
        what: &str,
    ) -> Result<u64, RuleError> {
        names.iter().try_fold(0, |set, name| {
            let every = (name.get_ref() == "*").then_some(u64::MAX);
            let found = every.or_else(|| bit(table, name.get_ref()));
            found.map(|bit| set | bit).ok_or_else(|| {
                let spelt = table.iter().filter(|it| !it.starts_with('<'));
                let known = spelt.map(String::as_str).collect::<Vec<_>>().join(", ");
                let message = format!("`{}` is not a {what}; known: {known}", name.get_ref());
                self.file.error(name, message)
            })
        })
    }

    pub(super) fn selector(&self, spelling: &Spanned<String>) -> Result<Selector, RuleError> {
        Selector::parse(spelling.get_ref()).map_err(|message| self.file.error(spelling, message))
    }

    pub(super) fn regex(
        &self,
        spelling: &Option<Spanned<String>>,
    ) -> Result<Option<LazyRegex>, RuleError> {
        let Some(spelling) = spelling else {
            return Ok(None);
        };
        let regex = LazyRegex::new(spelling.get_ref());
        if self.strict
            && let Err(error) = regex.compile()
        {
            return Err(self.file.error(spelling, error.to_string()));
        }
        Ok(Some(regex))
    }
}

fn bit(table: &[String], name: &str) -> Option<u64> {
    table
        .iter()
        .position(|it| it == name)
        .map(|index| 1 << index)
}
