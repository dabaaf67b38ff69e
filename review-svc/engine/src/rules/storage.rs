//! The `[[storage]]` tables: how libraries save data in databases and sessions, and read it back.

use serde::Deserialize;
use toml::Spanned;

use super::RuleError;
use super::compile::Compiler;
use super::format::Patterns;
use super::model::{Model, Role, Rule, Sink, Source, context};
use super::selector::Selector;
use crate::Confidence;

/// The kind of a value that is read from a table, whoever saved it.
pub const KIND: &str = "stored";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenAccess {
    names: Patterns,
    does: Operation,
    table: Option<Spanned<String>>,
    store: Option<String>,
    #[serde(default)]
    by_name: bool,
    column: Option<Spanned<String>>,
    values: Option<Spanned<String>>,
    fills: Option<Spanned<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    /// Returns rows of a table, or with `column` one value.
    Load,
    /// Is a table's rows or the session, as soon as it is read.
    Open,
    Save,
    /// Runs or prepares the SQL in `table`, or gives values to a prepared statement.
    Sql,
    /// Declares, in a model's class, a column that holds no free text.
    Restrict,
    /// Names the base of a form, whose class variables say which columns a request may fill.
    Expose,
}

#[derive(Debug)]
pub struct Access {
    pub does: Operation,
    /// What stands for the table: a model, a row, or its name.
    pub table: Selector,
    /// The table, where there is only one.
    pub store: Option<String>,
    /// Whether what `table` selects is surely a table, so that its name may be believed.
    pub by_name: bool,
    pub column: Option<Selector>,
    pub values: Option<Selector>,
    /// What takes in the rows, besides the result.
    pub fills: Option<Selector>,
}

#[derive(Debug, Default)]
pub struct Storage {
    pub accesses: Vec<Access>,
    /// The source that marks rows and prepared statements. It reaches no sink.
    pub rows: u32,
    /// The source of a column's value, where it is not known who saved it.
    pub unknown_value: u32,
    /// The source of what a form saves.
    pub form_value: u32,
    /// The sink that stands for saving a value.
    pub sink: usize,
}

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

/// Adds the sources and the sink of [`Storage`]. Whatever minds request data in a page minds
/// stored values too.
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
