//! Saving data in a column, and reading it back.

use super::tables::{Mark, plain};
use crate::rules::model::context;
use crate::solve::domain::taint::{
    ABSORBED, ASSUMED, COLLAPSED, DERIVED, FORMS, IMPRECISE, STORED,
};
use crate::solve::domain::{
    Constant, Event, Name, Origin, Routine, SinkHit, SinkSite, Symbol, Taint, Trace, Value,
    join_optional,
};
use crate::solve::models::vocabulary::WORDS;
use crate::solve::transfer::interpreter::Interpreter;
use crate::solve::transfer::shared_state::Store;
use crate::{Confidence, Language, Span};

/// The pseudo-column for a whole row whose fields are not distinguished.
const ANY: Symbol = Symbol::ELEMENT;

/// The entry that says that a column holds no free text.
const RESTRICTED: Constant = Constant::Integer(1);

impl Interpreter<'_, '_> {
    pub(super) fn save_row(&mut self, table: Symbol, row: &Value, span: Span) {
        self.save_field(table, ANY, row, span);
    }

    pub(super) fn save_field(&mut self, table: Symbol, field: Symbol, value: &Value, span: Span) {
        if value.is_followed() {
            let is_row = WORDS.row_keys.has(self.names.word(field)) && value.shape.is_some();
            let table = self.names.child(Name::UNKNOWN, table, false);
            let name = self
                .names
                .child(table, if is_row { ANY } else { field }, false);
            self.save_at(self.site(self.model.storage.sink, name, span), value);
        }
    }

    /// Saves a value. The site's name is `table.column`.
    pub(in crate::solve::transfer) fn save_at(&mut self, site: SinkSite, value: &Value) {
        let entry = self.names.entry(site.name);
        let (table, column) = (self.names.entry(entry.parent).symbol, entry.symbol);
        let mut value = value.clone();
        self.spend(value.weight());
        if let Some(shape) = value.shape.clone().filter(|_| column == ANY) {
            for (field, part) in shape.fields().iter().filter(|it| it.0 != Symbol::KEYS) {
                let is_row = WORDS.row_keys.has(self.names.word(*field)) && part.shape.is_some();
                let field = if is_row { ANY } else { *field };
                let name = self.names.child(entry.parent, field, false);
                self.save_at(SinkSite { name, ..site }, part);
            }
            (shape.items().iter().chain(shape.rest())).for_each(|it| self.save_at(site, it));
            value.edit().shape = None;
        }
        for taint in value.all_taints() {
            if let Origin::Parameter(routine, _) = taint.origin
                && taint.flags & (IMPRECISE | ABSORBED) == 0
                && taint.safe != context::ALL
                && self.draft(routine).is_some()
            {
                self.add_hit(routine, SinkHit { site, taint });
            }
        }
        let is_input = |taint: &Taint| {
            matches!(taint.origin, Origin::Source(it) if { let source = &self.model.sources[it as usize];
                source.confidence > Confidence::Low && source.kind & self.model.inputs != 0 })
                && taint.flags & (STORED | ABSORBED) == 0
        };
        let input = value.only(&is_input);
        if !input.is_tainted() {
            return;
        }
        let is_session = self.is_session(table);
        let saved = input.map_taints(&mut |taint| {
            taint.trace = (self.traces).step(taint.trace, site.location, Event::Saved(column));
            taint.flags = taint.flags & !FORMS | DERIVED;
            if !is_session {
                taint.flags |= STORED;
                // Escaping for SQL is undone by the database.
                if taint.safe & context::HTML == 0 {
                    taint.safe &= !(context::SQL | context::UNQUOTED);
                }
            }
        });
        let store = self.column(table, column);
        self.add_entry(store, saved);
    }

    pub(super) fn restrict_column(&mut self, model: Routine, column: Symbol) {
        let table = self.plain_table(self.program.name(model));
        let store = self.column(table, column);
        self.add_entry(store, RESTRICTED.into());
    }

    fn column(&mut self, table: Symbol, column: Symbol) -> Store {
        let plain = plain(self.names.word(column));
        Store::Column(table, self.names.symbol(&plain))
    }

    /// Whether it is a fixed store such as the session. Those have names in angle brackets, unlike
    /// tables.
    fn is_session(&self, table: Symbol) -> bool {
        self.names.word(table).starts_with('<')
    }

    /// Treats a method without arguments, such as `getTitle()`, as a possible read of a column.
    pub(in crate::solve::transfer) fn with_accessor(
        &mut self,
        result: Value,
        method: Symbol,
        span: Span,
    ) -> Value {
        if self.marks(&result).next().is_none() {
            return result;
        }
        let word = self.names.word(method).clone();
        let property = (word.strip_prefix("get")).filter(|it| it.starts_with(char::is_uppercase));
        let column = match property {
            Some(property) if !WORDS.row_parts.has(&word) => self.names.symbol(property),
            _ if self.frame.file.lowered.language == Some(Language::Ruby) => method,
            _ => return result,
        };
        self.with_column(result, column, span)
    }

    /// Adds a column's saved data to `value`, which was just read from a row as that field. The
    /// field may also be a relation, so the result is marked as rows of the table of that name.
    pub(in crate::solve::transfer) fn with_column(
        &mut self,
        mut value: Value,
        field: Symbol,
        span: Span,
    ) -> Value {
        if !value.taints.iter().any(|it| self.is_mark(it)) {
            return value;
        }
        let word = self.names.word(field).clone();
        let marks: Vec<_> = self.marks(&value).collect();
        if WORDS.row_parts.has(word.trim_start_matches('$')) || word.starts_with('<') {
            return value;
        }
        let unknown_value = Origin::Source(self.model.storage.unknown_value);
        value
            .edit()
            .taints
            .retain(|it| !self.is_mark(it) && it.origin != unknown_value);
        let mut is_row = false;
        for (mark, flags) in marks {
            if let Mark::Rows(table) = mark {
                is_row |= flags & ASSUMED == 0;
                let mut saved = self.read_column(table, field, span);
                if flags & ASSUMED != 0 {
                    saved = saved.map_taints(&mut |it| it.flags |= flags & ASSUMED);
                }
                value = value.join(&saved);
            }
        }
        match self.plain_table(&word) {
            _ if !is_row || is_number_column(&word) => value,
            _ if word.starts_with(|it: char| it.is_ascii_digit()) => value,
            relation => self.with_mark(value, Mark::Rows(relation)),
        }
    }

    fn read_column(&mut self, table: Symbol, column: Symbol, span: Span) -> Value {
        let store = self.column(table, column);
        let mut entries = self.entries(store).to_vec();
        let is_number = is_number_column(self.names.word(column));
        if entries.iter().any(|it| it.constant == RESTRICTED)
            || (is_number && !self.is_session(table))
        {
            return self.untainted.clone();
        }
        if entries.is_empty() {
            let rows = self.column(table, ANY);
            for row in self.entries(rows).iter() {
                entries.push(self.assuming(row.clone(), COLLAPSED, column, span));
            }
        }
        self.spend(entries.len());
        let (root, location) = (self.name_at(span), self.location(span));
        let path = self.names.extend(root, column, false);
        let saved = Value::join_unordered(entries, self.names).map(|saved| {
            saved.map_taints(&mut |taint| {
                taint.trace = self
                    .traces
                    .step(taint.trace, location, Event::Loaded(column));
                (taint.path, taint.key) = (path, path);
                // So imprecise a guess is reported only at HTML sinks.
                if taint.flags & IMPRECISE != 0 {
                    taint.safe |= !context::HTML;
                }
            })
        });
        if saved.is_some() || self.is_session(table) {
            return join_optional(saved, self.untainted.clone());
        }
        let source = self.model.storage.unknown_value;
        let trace = self
            .traces
            .step(Trace::default(), location, Event::Source(source));
        Value::tainted(vec![Taint::new(Origin::Source(source), path, trace)])
    }
}

/// Whether the last word of a name such as `user_id` or `createdAt` says that it holds no text.
fn is_number_column(name: &str) -> bool {
    let name = name.trim_start_matches('$');
    let mut starts = name.char_indices().rev().zip(name.chars().rev().skip(1));
    let last = starts
        .find(|((_, it), before)| *before == '_' || (it.is_uppercase() && before.is_lowercase()));
    WORDS
        .number_columns
        .has_in_any_case(&name[last.map_or(0, |it| it.0.0)..])
}
