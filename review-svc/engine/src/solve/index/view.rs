//! One analysis's access to the index. It records the key of every lookup, so that the cached
//! result can be validated later.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::file::File;
use super::keys::Table;
use super::modules::{LAYOUT, Module, search_key};
use super::{Entry, Index, Settings, scripts, templates};
use crate::ir::{Function, Lookup, Op, Slot};
use crate::solve::domain::{Hash64, ModuleId, Routine, hash_text};

pub struct IndexView<'a> {
    index: &'a Index<'a>,
    keys: RefCell<FxHashSet<Hash64>>,
    /// The two files whose keys were recorded last.
    recent: Cell<[u32; 2]>,
}

impl<'a> IndexView<'a> {
    pub fn new(index: &'a Index<'a>) -> Self {
        Self {
            index,
            keys: RefCell::default(),
            recent: Cell::new([u32::MAX; 2]),
        }
    }

    /// The keys of everything that was looked at.
    pub fn into_keys(self) -> FxHashSet<Hash64> {
        self.keys.into_inner()
    }

    fn note(&self, key: Hash64) {
        self.keys.borrow_mut().insert(key);
    }

    fn entry(&self, key: Hash64) -> Option<&'a Entry> {
        self.note(key);
        self.index.entries.get(&key)
    }

    pub fn numbered_file(&self, number: u32) -> &'a File<'a> {
        let (file, recent) = (&self.index.files[number as usize], self.recent.get());
        if !recent.contains(&number) {
            self.recent.set([number, recent[0]]);
            self.note(file.key);
        }
        file
    }

    pub fn file(&self, routine: Routine) -> &'a File<'a> {
        self.numbered_file(self.file_number(routine))
    }

    pub fn function(&self, routine: Routine) -> &'a Function {
        self.file(routine);
        self.index.function(routine)
    }

    pub fn file_number(&self, routine: Routine) -> u32 {
        self.index.file_number(routine)
    }

    pub fn key(&self, routine: Routine) -> Hash64 {
        self.index.key(routine)
    }

    pub fn routine(&self, key: Hash64) -> Option<Routine> {
        self.index.routine(key)
    }

    pub fn name(&self, routine: Routine) -> &'a str {
        self.file(routine)
            .lowered
            .identifier(self.function(routine).name)
    }

    pub fn unit(&self, routine: Routine) -> Routine {
        self.file(routine);
        self.index.unit(routine)
    }

    pub fn parent(&self, routine: Routine) -> Option<Routine> {
        self.file(routine);
        self.index.parent(routine)
    }

    pub fn children(&self, routine: Routine) -> impl Iterator<Item = Routine> + use<'a> {
        self.file(routine);
        self.index.children(routine)
    }

    /// The routine and all that enclose it, innermost first.
    pub fn enclosing(&self, routine: Routine) -> impl Iterator<Item = Routine> + use<'a> {
        self.file(routine);
        let index = self.index;
        std::iter::successors(Some(routine), |it| index.parent(*it))
    }

    /// The class that this is a method of.
    pub fn owner(&self, routine: Routine) -> Option<Routine> {
        if self.function(routine).method_of.is_some() {
            let declarers = self.index.owner_key(routine).and_then(|it| self.entry(it));
            for top_level in declarers.iter().flat_map(|it| &it.routines) {
                self.file(*top_level);
            }
        }
        self.index.routines[routine.index()].owner
    }

    fn of_class(&self, table: Table, class: Routine, word: Hash64) -> Option<&'a Entry> {
        let key = table.key(self.key(class), word);
        if self.index.has_scattered_methods {
            self.note(key);
        }
        self.file(class);
        self.index.entries.get(&key)
    }

    pub fn methods(&self, class: Routine, word: Hash64) -> &'a [Routine] {
        self.of_class(Table::Methods, class, word)
            .map_or(&[], |it| &it.routines)
    }

    pub fn field_writers(&self, class: Routine, word: Hash64) -> &'a [Routine] {
        self.of_class(Table::FieldWriters, class, word)
            .map_or(&[], |it| &it.routines)
    }

    pub fn class_variable(&self, class: Routine, word: Hash64) -> Option<Slot> {
        self.of_class(Table::ClassVariables, class, word)?
            .slots
            .last()
            .copied()
    }

    /// The classes that define a method of this name.
    pub fn definers(&self, word: Hash64) -> &'a [Routine] {
        self.entry(Table::Definers.key(0, word))
            .map_or(&[], |it| &it.routines)
    }

    /// The extension methods of this name.
    pub fn extensions(&self, word: Hash64) -> &'a [Routine] {
        self.entry(Table::Extensions.key(0, word))
            .map_or(&[], |it| &it.routines)
    }

    /// All the parts of a class, if it is a partial one.
    pub fn parts(&self, class: Routine) -> &'a [Routine] {
        let name = self.function(class).part_of;
        let word = name.map(|it| hash_text(self.file(class).lowered.identifier(it)));
        word.and_then(|it| self.entry(Table::Parts.key(0, it)))
            .map_or(&[], |it| &it.routines)
    }

    /// Whether the code of `user` could receive an object of the class.
    pub fn is_within_reach(&self, class: Routine, user: Routine) -> bool {
        self.file_number(class) == self.file_number(user)
            || self
                .entry(Table::Mentioned.key(self.key(class), 0))
                .is_some()
    }

    /// The top level and the variable that a module's name means to `user`.
    pub fn member(&self, module: ModuleId, word: Hash64, user: Routine) -> Option<(Routine, Slot)> {
        let entry =
            self.entry(Table::Members.key(self.index.modules.get(module).key_hash, word))?;
        let candidates = entry
            .routines
            .iter()
            .copied()
            .zip(entry.slots.iter().copied());
        let preference = |&(top_level, slot): &(Routine, Slot)| {
            let file = self.file(top_level);
            let variable = &self.function(top_level).variables[slot.index()];
            let defined = match variable.definition.map(|it| &file.lowered.node(it).op) {
                Some(Op::Define(function)) => file.routine(*function),
                _ => top_level,
            };
            (
                variable.assignments > 0,
                self.index.preference(user, defined),
            )
        };
        candidates.rev().max_by_key(preference)
    }

    pub fn module(&self, module: ModuleId) -> &'a Module<'a> {
        let found = self.index.modules.get(module);
        self.note(search_key(found.key));
        found
    }

    pub fn submodule(&self, module: ModuleId, name: &str) -> Option<ModuleId> {
        self.note(search_key(name));
        match self.index.module_key(module) {
            "" => self.index.module(name),
            key => self.index.module(&format!("{key}/{name}")),
        }
    }

    /// The module that an import in the file at `importer` means.
    pub fn find_module(&self, key: &str, lookup: Lookup, importer: &str) -> Option<ModuleId> {
        if lookup != Lookup::External {
            self.note(search_key(key));
        }
        if !matches!(lookup, Lookup::External | Lookup::Exact) {
            self.note(LAYOUT);
        }
        if lookup == Lookup::Aliased {
            let keys = self.index.modules.aliased_keys(key);
            keys.for_each(|it| self.note(search_key(&it.1)));
        }
        self.index.modules.find(key, lookup, importer)
    }

    /// The templates that `name` means in the file at `renderer`.
    pub fn templates(&self, name: &str, renderer: &str) -> Vec<Routine> {
        let module = |it: &Routine| (*it, self.index.file(*it).lowered.template_path());
        let named = |key| self.entry(key).into_iter().flat_map(|it| &it.routines);
        templates::find(name, renderer, |key| named(key).map(module).collect())
    }

    /// The top levels of the includable files that `name` means and whose path `fits`.
    pub fn scripts(&self, name: &str, user: &str, fits: impl Fn(&str) -> bool) -> Vec<Routine> {
        let path = |it: &Routine| (*it, self.index.file(*it).lowered.path.as_str());
        let named = |key| {
            self.entry(scripts::key(key))
                .into_iter()
                .flat_map(|it| &it.routines)
        };
        let candidates = |key| named(key).map(path).filter(|it| fits(it.1)).collect();
        templates::find(name, &scripts::seen_from(name, user), candidates)
    }

    pub fn setting(&self, name: &str) -> &'a [&'a Arc<str>] {
        self.note(Settings::key(name));
        self.index.settings.get(name)
    }
}
