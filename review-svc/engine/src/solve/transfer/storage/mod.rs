//! Data that is saved in a database or a session, and read back.
//!
//! Whatever is loaded from a table carries a mark that names the table. Reading a field of a marked
//! value reads the store of that column. Saving is modelled as a sink, so a function that saves its
//! parameter is resolved at its calls.

mod columns;
mod models;
mod sql;
mod tables;

use self::sql::Statement;
use self::tables::Mark;
use super::call_site::{Call, Input};
use super::interpreter::Interpreter;
use crate::Span;
use crate::ir::FunctionKind;
use crate::rules::model::{Access, Operation, Role};
use crate::rules::selector::Selector;
use crate::solve::domain::taint::COLLAPSED;
use crate::solve::domain::{Constant, Meaning, Symbol, Value};

impl Interpreter<'_, '_> {
    /// Applies what the rules say about a call's use of storage.
    pub(super) fn access_storage(
        &mut self,
        meanings: &[Meaning],
        call: &Call,
        mut result: Value,
        is_defined: bool,
    ) -> Value {
        let model = self.model;
        for meaning in meanings {
            if let Role::Storage(index) = meaning.role {
                result = self.access(&model.storage.accesses[index], call, result);
            }
        }
        let is_described = |it: &Meaning| matches!(it.role, Role::Function(_) | Role::Storage(_));
        let is_accessor =
            !is_defined && !meanings.iter().any(is_described) && call.arguments.is_empty();
        match call.receiver.is_some() && is_accessor {
            true => {
                self.with_accessor(result, self.names.entry(call.callee.name).symbol, call.span)
            }
            false => result,
        }
    }

    fn access(&mut self, access: &Access, call: &Call, result: Value) -> Value {
        match access.does {
            Operation::Sql => return self.run_statement(access, call, result),
            Operation::Restrict => return self.restrict(access, call, result),
            Operation::Expose => return result,
            Operation::Load | Operation::Open | Operation::Save => {}
        }
        let Some(table) = self.table(access, call) else {
            return result;
        };
        let column = self
            .optional_inputs(access.column.as_ref(), call)
            .into_iter()
            .next();
        let column = column.map(|it| self.key_symbol(&it.value));
        if access.does == Operation::Save {
            self.save_arguments(access, table, column, call);
        }
        let rows = self.with_mark(result, Mark::Rows(table));
        match column {
            _ if access.does == Operation::Save && access.column.is_some() => rows,
            Some(Some(column)) => self.with_column(rows, column, call.span),
            _ => self.filling(access, call, rows, Mark::Rows(table)),
        }
    }

    pub(super) fn load_on_read(&mut self, index: usize, value: Value) -> Value {
        let access = &self.model.storage.accesses[index];
        let table = match &access.store {
            _ if access.does != Operation::Open => return value,
            Some(store) => Some(self.names.symbol(store)),
            None => self.table_named(value.name, true),
        };
        match table {
            Some(table) => self.with_mark(value, Mark::Rows(table)),
            None => value,
        }
    }

    fn optional_inputs(&mut self, selector: Option<&Selector>, call: &Call) -> Vec<Input> {
        selector.map_or_else(Vec::new, |it| self.select(it, call))
    }

    fn filling(&mut self, access: &Access, call: &Call, result: Value, mark: Mark) -> Value {
        for input in self.optional_inputs(access.fills.as_ref(), call) {
            if input.node.is_some_and(|it| self.is_lvalue(it)) {
                let filled = self.with_mark(input.value.clone().tentative(), mark);
                self.store_input(Some(&input), filled);
            }
        }
        result
    }

    /// `column` is the selected argument's text, if there is such an argument.
    fn save_arguments(
        &mut self,
        access: &Access,
        table: Symbol,
        column: Option<Option<Symbol>>,
        call: &Call,
    ) {
        let inputs = match &access.values {
            Some(values) => self.select(values, call),
            None => call.arguments.clone(),
        };
        for input in inputs {
            let keyword = Some(input.keyword).filter(|it| *it != Symbol::EMPTY);
            match column.unwrap_or(keyword) {
                Some(column) => self.save_field(table, column, &input.value, input.span),
                None if column.is_none() => self.save_row(table, &input.value, input.span),
                None => {}
            }
        }
    }

    fn run_statement(&mut self, access: &Access, call: &Call, result: Value) -> Value {
        let texts = self.select(&access.table, call);
        let written = texts.iter().find_map(|it| {
            let statement = Statement::parse(&it.value.constant.representative_text()?)?;
            Some((statement, it))
        });
        let statement = match written {
            Some((Statement::Select(table), _)) => {
                let mark = Mark::Rows(self.plain_table(&table));
                let rows = self.with_mark(result, mark);
                return self.filling(access, call, rows, mark);
            }
            Some((statement, text)) => {
                self.save_pasted(&statement, text);
                Some(statement)
            }
            None => call
                .receiver
                .as_ref()
                .and_then(|it| self.prepared(&it.value)),
        };
        let Some(statement) = statement else {
            return result;
        };
        self.save_bound(access, &statement, call);
        let mark = Mark::Statement(self.names.symbol(&statement.to_string()));
        self.with_mark(result, mark)
    }

    /// Saves the data that was pasted into a statement's text.
    fn save_pasted(&mut self, statement: &Statement, text: &Input) {
        let table = self.plain_table(statement.table());
        let columns: Vec<_> = statement.pasted_columns().collect();
        for column in &columns {
            let (column, mut value) = (self.names.symbol(column), text.value.clone());
            if columns.len() > 1 {
                value = self.assuming(value, COLLAPSED, column, text.span);
            }
            self.save_field(table, column, &value, text.span);
        }
    }

    /// Saves the values that a call gives a statement's placeholders.
    fn save_bound(&mut self, access: &Access, statement: &Statement, call: &Call) {
        let inputs = self.optional_inputs(access.values.as_ref(), call);
        let key = self
            .optional_inputs(access.column.as_ref(), call)
            .into_iter()
            .next();
        let mut bound: Vec<(String, Value)> = Vec::new();
        for (position, input) in (1..).zip(&inputs) {
            let key = match (&key, &input.value.shape) {
                (Some(key), _) => self.key_symbol(&key.value),
                (None, Some(shape)) => {
                    let items = (1..).zip(shape.items());
                    bound.extend(items.map(|it: (u32, _)| (it.0.to_string(), it.1.clone())));
                    let fields = shape.fields().iter();
                    bound
                        .extend(fields.map(|it| (self.names.word(it.0).to_string(), it.1.clone())));
                    None
                }
                _ => self.key_symbol(&Constant::Integer(position).into()),
            };
            bound.extend(key.map(|it| (self.names.word(it).to_string(), input.value.clone())));
        }
        let table = self.plain_table(statement.table());
        for (key, value) in bound {
            if let Some(column) = statement.column_for(&key) {
                let column = self.names.symbol(column);
                self.save_field(table, column, &value, call.span);
            }
        }
    }

    /// What is assigned to a field of a loaded row, or of the session, is taken to be saved.
    pub(super) fn note_assignment(
        &mut self,
        object: Option<&Value>,
        field: Symbol,
        value: &Value,
        span: Span,
    ) {
        match object {
            None if self.frame.function.kind == FunctionKind::Class => {
                self.note_declaration(field, value, span);
            }
            None => {}
            Some(row) => match self.marked_table(row) {
                Some(table) => self.save_field(table, field, value, span),
                None => self.note_cleaning(row, field, value),
            },
        }
    }
}
