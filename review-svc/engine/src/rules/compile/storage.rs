//! Compiles the `[[storage]]` tables, which say how libraries save data in databases and
//! sessions, and read it back.

use toml::Spanned;

use super::compiler::Compiler;
use crate::Confidence;
use crate::rules::error::RuleError;
use crate::rules::model::{Access, Model, Role, Rule, Sink, Source, context};

/// The kind of source for a value that is read from a table, if it is not known who saved it.
pub const KIND: &str = "stored";

impl Compiler<'_> {
    pub(super) fn storage(&mut self, model: &mut Model) -> Result<(), RuleError> {
        for written in &self.file.content.storage {
            let role = Role::Storage(model.storage.accesses.len());
            self.names(model, &written.names, role)?;
            let optional = |it: &Option<_>| it.as_ref().map(|it| self.selector(it)).transpose();
            let receiver = Spanned::new(0..0, "receiver".to_owned());
            model.storage.accesses.push(Access {
                does: written.does,
                table: self.selector(written.table.as_ref().unwrap_or(&receiver))?,
                store: written.store.clone(),
                by_name: written.by_name,
                column: optional(&written.column)?,
                values: optional(&written.values)?,
                fills: optional(&written.fills)?,
            });
        }
        Ok(())
    }
}

/// Adds the sources and the sink of [`Storage`]. HTML sinks that report request data also report
/// stored values.
pub(super) fn complete(model: &mut Model) {
    let kind = model.kinds.iter().position(|it| it == KIND);
    let kind = kind.map_or(0, |it| 1 << it);
    let mut add_source = |kind, label: &str, confidence| {
        model.sources.push(Source {
            kind,
            label: label.to_owned(),
            confidence,
            ..Source::default()
        });
        u32::try_from(model.sources.len() - 1).unwrap_or(u32::MAX)
    };
    model.storage.rows = add_source(0, "a row", Confidence::Low);
    model.storage.unknown_value = add_source(kind, "a stored value", Confidence::Low);
    model.storage.form_value = add_source(1, "a form's field", Confidence::High);
    for sink in &mut model.sinks {
        if model.rules[sink.rule].context == context::HTML && sink.sources & 1 != 0 {
            sink.sources |= kind;
        }
    }
    model.storage.sink = model.sinks.len();
    model.sinks.push(Sink {
        rule: model.rules.len(),
        ..Sink::default()
    });
    model.rules.push(Rule::default());
}
