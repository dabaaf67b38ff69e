//! Compiles rule files into a [`Model`]. Every error names the line that caused it.

mod compiler;
mod flows;
mod library;
mod malicious;
mod patterns;
mod storage;

use toml::Spanned;

use self::compiler::{Compiler, DEFAULT_KIND};
use super::code_pattern::Purpose;
use super::error::RuleError;
use super::file::RuleFile;
use super::model;
use super::model::{Kinds, Model, context};
use crate::Language;

/// Compiles the files of one language family. `strict` also checks the built-in files' regular
/// expressions, which are otherwise compiled when first used.
pub fn compile(family: Language, files: &[&RuleFile], strict: bool) -> Result<Model, RuleError> {
    let mut model = Model {
        kinds: vec![DEFAULT_KIND.to_owned(), storage::KIND.to_owned()],
        contexts: context::NAMES.map(String::from).into(),
        ..Model::default()
    };
    // Files refer to one another's kinds, contexts and rules, so those are declared first.
    for pass in [
        Compiler::declare,
        Compiler::rules,
        Compiler::definitions,
        Compiler::actions_and_indicators,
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
    storage::complete(&mut model);
    Ok(model)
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
        self.sanitizers_and_guards(model)?;
        self.library_models(model)
    }
}
