//! Which table a value belongs to.

use super::sql::Statement;
use crate::rules::model::{Access, context};
use crate::solve::domain::taint::{BUILT, DERIVED, Flags, IMPRECISE};
use crate::solve::domain::{Name, Origin, Symbol, Taint, Target, Trace, Value};
use crate::solve::models::vocabulary::WORDS;
use crate::solve::transfer::call_site::Call;
use crate::solve::transfer::interpreter::Interpreter;

/// What a value is to the database. A mark travels as a harmless taint, so derived values keep it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Rows(Symbol),
    /// A prepared statement, as [`Statement`] displays it.
    Statement(Symbol),
    /// The declaration of a column that holds no free text.
    Restricted,
}

const ROWS: u64 = 1;
const STATEMENT: u64 = 2;
const RESTRICTED: u64 = 3;

impl Interpreter<'_, '_> {
    pub(super) fn is_mark(&self, taint: &Taint) -> bool {
        taint.origin == Origin::Source(self.model.storage.rows)
    }

    /// A value's marks, each with its taint's flags.
    pub(super) fn marks(&self, value: &Value) -> impl Iterator<Item = (Mark, Flags)> {
        let marks = (value.taints.iter())
            .filter(|it| self.is_mark(it) && it.flags & (IMPRECISE | BUILT) == 0);
        marks.filter_map(|taint| {
            let entry = self.names.entry(taint.path);
            let mark = match self.names.tag(entry.parent)? {
                ROWS => Mark::Rows(entry.symbol),
                STATEMENT => Mark::Statement(entry.symbol),
                _ => Mark::Restricted,
            };
            Some((mark, taint.flags))
        })
    }

    /// The value with this mark in place of any others.
    pub(super) fn with_mark(&mut self, mut value: Value, mark: Mark) -> Value {
        let (tag, word) = match mark {
            Mark::Rows(table) => (ROWS, table),
            Mark::Statement(text) => (STATEMENT, text),
            Mark::Restricted => (RESTRICTED, Symbol::EMPTY),
        };
        let root = self.names.root(tag);
        let origin = Origin::Source(self.model.storage.rows);
        let taint = Taint {
            key: Name::NONE,
            safe: context::ALL,
            flags: DERIVED,
            ..Taint::new(
                origin,
                self.names.child(root, word, false),
                Trace::default(),
            )
        };
        value.edit().taints.retain(|it| it.origin != origin);
        value.with_taints([taint])
    }

    /// The table whose rows a value surely is.
    pub(super) fn marked_table(&self, value: &Value) -> Option<Symbol> {
        let mut marks = self.marks(value);
        match (marks.next(), marks.next()) {
            (Some((Mark::Rows(table), _)), None) => Some(table),
            _ => None,
        }
    }

    pub(super) fn prepared(&self, value: &Value) -> Option<Statement> {
        self.marks(value).find_map(|it| match it.0 {
            Mark::Statement(text) => Statement::parse(self.names.word(text)),
            _ => None,
        })
    }

    /// The table that a call is about, if it is about one.
    pub(super) fn table(&mut self, access: &Access, call: &Call) -> Option<Symbol> {
        if let Some(store) = &access.store {
            return Some(self.names.symbol(store));
        }
        let inputs = self.select(&access.table, call);
        (inputs.iter()).find_map(|it| self.table_of(&it.value, access.by_name))
    }

    fn table_of(&mut self, value: &Value, by_name: bool) -> Option<Symbol> {
        let (class, is_class) = match value.target {
            Target::Class(class) => (Some(class), true),
            Target::Instance(class) => (Some(class), false),
            _ => (None, false),
        };
        // A model has a base in a library, or is plain data that a repository is given.
        let model = class.filter(|it| by_name || !self.ancestry(*it).external.is_empty());
        let table = match (model, value.text()) {
            (Some(model), _) => self.plain_table(self.program.name(model)),
            _ if let Some(table) = self.marked_table(value) => table,
            (None, Some(text)) if by_name => self.plain_table(text),
            _ if class.is_some() && !is_class => return None,
            _ => return self.table_named(value.name, by_name),
        };
        Some(table).filter(|it| *it != Symbol::EMPTY)
    }

    /// The table in a name such as `Remark.objects` or `this.remarkRepository`. Unless `is_table`
    /// is set, the name must look like a class that no known library defines.
    pub(super) fn table_named(&mut self, mut name: Name, is_table: bool) -> Option<Symbol> {
        while let entry = self.names.entry(name)
            && entry.length > 0
            && !entry.called
        {
            let word = self.names.word(entry.symbol).clone();
            let is_model = word.starts_with(char::is_uppercase) && !entry.resolved;
            match self.plain_table(&word) {
                Symbol::EMPTY => name = entry.parent,
                table => return (is_table || is_model).then_some(table),
            }
        }
        None
    }

    /// One spelling for `BlogPost`, `blog_posts` and `blogPostRepository`.
    pub(super) fn plain_table(&mut self, name: &str) -> Symbol {
        let name = plain(name.rsplit(['.', ':', '\\']).next().unwrap_or(name));
        let affix = WORDS
            .table_affixes
            .iter()
            .find_map(|it| name.strip_suffix(it));
        let name = affix.unwrap_or(&name);
        self.names.symbol(&match name.strip_suffix("ies") {
            Some(stem) => format!("{stem}y"),
            // This joins `address` with `addresses`, and `note` with `notes`.
            None => name.trim_end_matches(['e', 's']).to_owned(),
        })
    }
}

/// One spelling for `firstName`, `first_name` and `@first_name`.
pub fn plain(name: &str) -> String {
    let letters = name.chars().filter(|it| it.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}
