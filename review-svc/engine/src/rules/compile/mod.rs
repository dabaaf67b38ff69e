//! From rule files to a [`Model`], with every fault traced to its line.

mod flows;
mod library;
mod patterns;

use toml::Spanned;

use super::code_pattern::Purpose;
use super::format;
use super::model::{self, Conditions, Contexts, Kinds, LazyRegex, Model, Role, context};
use super::selector::Selector;
use super::{RuleError, RuleFile};
use crate::Language;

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
            let focus = rule.focus.as_ref();
            self.code_patterns(model, &rule.code(), Purpose::Rule(index), focus)?;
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
        self.repairs(model)?;
        self.library_models(model)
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
