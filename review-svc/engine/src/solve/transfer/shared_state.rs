//! State that functions share: outer variables, and stores.
//!
//! A function cannot know who else writes what it reads. So writers add to a store, readers look it
//! up, and the readers of a store that has grown are analysed again.

use super::interpreter::{Interpreter, StoreAccesses};
use crate::Confidence;
use crate::ir::Slot;
use crate::rules::model::{Source, context};
use crate::solve::domain::taint::{ABSORBED, ASSUMED, COLLAPSED, IMPRECISE};
use crate::solve::domain::{
    Bound, Constant, Hash64, Origin, Routine, Symbol, Taint, Value, join_optional,
};

/// Identifies a store: a piece of shared state that tasks write and read.
#[derive(Clone, Copy)]
pub enum Store {
    Variable(Routine, Slot),
    /// The sources in the fields of this name. Each value's target is the class.
    Field(Symbol),
    /// The sources that methods of this name return. Each value's target is the method.
    Result(Symbol),
    /// The models of the frameworks that a function is registered with.
    Callback(Routine),
    Subclasses(Routine),
    /// The suspicious data, and the text, that one source file's code writes to a file of this
    /// name.
    SavedData(u32, Hash64),
    SavedText(u32, Hash64),
    /// Whether a source file checks a checksum or a signature.
    Verifies(u32),
    /// Whether a source file sends a request to an explicit or an obfuscated host.
    NamesHost(u32),
    /// Whether a script's numbered descriptors may be connections.
    SocketDescriptor(u32),
    Connects(Routine),
    /// What is saved in a table's column. Both names are normalised.
    Column(Symbol, Symbol),
}

impl Interpreter<'_, '_> {
    fn store_key(&self, store: Store) -> Hash64 {
        let program = self.program;
        let of_file = |file| program.key(program.numbered_file(file).top_level);
        let (kind, subject, part) = match store {
            Store::Variable(owner, slot) => (0, program.key(owner), slot.0.into()),
            Store::Field(name) => (1, self.names.hash(name), 0),
            Store::Result(name) => (9, self.names.hash(name), 0),
            Store::Callback(function) => (2, program.key(function), 0),
            Store::Subclasses(class) => (3, program.key(class), 0),
            Store::SavedData(file, name) => (4, of_file(file), name),
            Store::SavedText(file, name) => (8, of_file(file), name),
            Store::Verifies(file) => (5, of_file(file), 0),
            Store::NamesHost(file) => (15, of_file(file), 0),
            Store::SocketDescriptor(file) => (6, of_file(file), 0),
            Store::Column(table, column) => (10, self.names.hash(table), self.names.hash(column)),
            Store::Connects(function) => (7, program.key(function), 0),
        };
        subject ^ (part << 4 | kind).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    /// The entries that other tasks have written to the store, not joined.
    pub(super) fn entries(&mut self, store: Store) -> std::rc::Rc<[Value]> {
        let key = self.store_key(store);
        self.registry.store(key, self.names, self.traces)
    }

    fn joined_entries(&mut self, store: Store) -> Option<Value> {
        let key = self.store_key(store);
        if let Some(known) = self.stores.read.get(&key) {
            return known.clone();
        }
        let entries = self.entries(store).to_vec();
        self.spend(entries.len());
        let joined = Value::join_unordered(entries, self.names);
        self.stores.read.insert(key, joined.clone());
        joined
    }

    /// What this analysis has written so far.
    fn own_entry(&self, store: Store) -> Option<Value> {
        let at = self.stores.written.get(&self.store_key(store))?;
        Some(self.stores.writes[*at].1.clone())
    }

    pub(super) fn read_store(&mut self, store: Store) -> Option<Value> {
        let others = self.joined_entries(store);
        self.own_entry(store)
            .into_iter()
            .chain(others)
            .reduce(|all, it| all.join(&it))
    }

    /// Adds a separate entry to the store, instead of joining it with this task's earlier ones.
    pub(super) fn add_entry(&mut self, store: Store, value: Value) {
        self.stores.writes.push((self.store_key(store), value));
    }

    /// Joins a value into the store. A parameter means nothing to the reader, so it becomes data of
    /// unknown origin.
    pub(super) fn write_store(&mut self, store: Store, mut value: Value) {
        let key = self.store_key(store);
        if value.has_parameter() {
            let path = self.names.root(key);
            value = value.map_taints(&mut |taint| {
                if taint.is_parameter() {
                    (taint.origin, taint.path, taint.key) = (Origin::Unknown, path, path);
                }
            });
        }
        let StoreAccesses {
            writes, written, ..
        } = &mut self.stores;
        match *written.entry(key).or_insert(writes.len()) {
            at if at == writes.len() => writes.push((key, value)),
            at => writes[at].1 = writes[at].1.join(&value),
        }
    }

    pub(super) fn set_flag(&mut self, flag: Store) {
        self.write_store(flag, Constant::Bool(true).into());
    }

    pub(super) fn has_flag(&mut self, flag: Store) -> bool {
        self.read_store(flag).is_some()
    }

    /// Adds to an outer variable's value what this function, or any other, may have put there.
    pub(super) fn with_writes(
        &mut self,
        owner: Routine,
        slot: Slot,
        value: Option<Value>,
    ) -> Option<Value> {
        let writers = self.program.enclosing(self.frame.routine);
        let drafts = writers.filter_map(|it| self.states.get(&it).filter(|it| it.is_running));
        let writes = drafts.flat_map(|it| &it.draft.outer_writes);
        let own = writes.filter(|it| (it.0, it.1) == (owner, slot));
        let value = own.fold(value, |all, it| Some(join_optional(all, it.2.clone())));
        match self.joined_entries(Store::Variable(owner, slot)) {
            Some(written) => Some(join_optional(value, written)),
            None => value,
        }
    }

    /// An inner function may run any number of times, so what it writes joins what is there.
    pub(super) fn write_outer(&mut self, owner: Routine, slot: Slot, value: Value) {
        self.spend(value.weight());
        if self.frame.is_running && owner == self.frame.routine {
            let joined = join_optional(self.frame.environment.get(slot).cloned(), value);
            return self.frame.environment.set(slot, Some(joined));
        }
        let Some(draft) = self.draft(self.frame.routine) else {
            return;
        };
        let writes = &mut draft.outer_writes;
        match writes.iter().position(|it| (it.0, it.1) == (owner, slot)) {
            Some(at) => writes[at].2 = writes[at].2.join(&value),
            None => writes.push((owner, slot, value)),
        }
        let steps = writes.len() / 16;
        self.spend(steps);
    }

    /// Whether the taint is untrusted input of at least medium confidence, and is neither harmless
    /// nor imprecise. Only such data is followed through shared objects, which much of a program
    /// may read.
    pub(super) fn is_confident_source(&self, taint: &Taint) -> bool {
        let is_input =
            |it: &Source| it.confidence > Confidence::Low && it.kind & self.model.inputs != 0;
        matches!(taint.origin, Origin::Source(it) if is_input(&self.model.sources[it as usize]))
            && taint.safe != context::ALL
            && taint.flags & (IMPRECISE | ABSORBED) == 0
    }

    /// Writes a variable's new value to its store, for functions that are neither callers nor
    /// callees of this one.
    pub(super) fn publish(&mut self, owner: Routine, slot: Slot, value: &Value) {
        let function = self.program.function(owner);
        let store = Store::Variable(owner, slot);
        if function.is_namespace() && function.variables[slot.index()].assigned_by_inner {
            self.write_store(store, under_computed_keys(value.clone()));
        } else if value.any_taint(&|it| self.is_confident_source(it))
            && !(function.has_receiver && slot == Slot(0))
        {
            let is_shown = |it: &Taint| {
                let flags = it.flags & !COLLAPSED;
                self.is_confident_source(&Taint { flags, ..*it })
            };
            self.write_store(store, under_computed_keys(value.clone()).only(&is_shown));
        }
    }

    /// Filters a function's writes to outer variables down to those that matter to its callers.
    pub(super) fn writes_for_callers(
        &mut self,
        writes: Vec<(Routine, Slot, Value)>,
    ) -> Vec<(Routine, Slot, Value)> {
        let (program, routine) = (self.program, self.frame.routine);
        let is_given = |it: &Taint| {
            it.is_parameter() && it.flags & (ASSUMED | ABSORBED) == 0 && it.safe != context::ALL
        };
        let useful = writes.into_iter().filter_map(|(owner, slot, value)| {
            let function = program.function(owner);
            let is_near = program.file_number(owner) == program.file_number(routine);
            // An anonymous function, such as a callback, often builds its parent's objects, so keep
            // its whole write.
            let is_inline = !function.is_namespace()
                && program.parent(routine) == Some(owner)
                && program.name(routine).is_empty();
            let is_whole = is_inline || function.variables[slot.index()].assigned_by_inner;
            let value = match (is_near, is_whole) {
                (true, true) => return Some((owner, slot, value)),
                (true, false) => value.only(&|it| it.is_source() || is_given(it)),
                (false, _) if function.is_namespace() => value.only(&is_given),
                (false, _) => return None,
            };
            value.is_tainted().then_some((owner, slot, value))
        });
        let mut useful: Vec<_> = useful.collect();
        if useful.len() > Bound::WRITES {
            useful.truncate(Bound::WRITES);
            self.note_bound(Bound::Writes);
        }
        useful
    }

    /// The model of the framework that calls the current function. Of several, the first.
    pub(super) fn callback(&mut self) -> Option<usize> {
        let (function, routine) = (self.frame.function, self.frame.routine);
        if function.parameters.len() <= function.has_receiver.into()
            || self.model.callbacks.is_empty()
        {
            return None;
        }
        let entries = self.entries(Store::Callback(routine));
        let registered = entries.iter().filter_map(|it| match it.constant {
            Constant::Integer(index) => usize::try_from(index).ok(),
            _ => None,
        });
        registered.chain(self.state(routine).callback).min()
    }

    pub(super) fn register_callback(&mut self, routine: Routine, index: usize) {
        if self.is_pending(routine) {
            let known = &mut self.state(routine).callback;
            *known = Some(known.map_or(index, |it| it.min(index)));
        } else if let Ok(index) = i64::try_from(index) {
            self.add_entry(Store::Callback(routine), Constant::Integer(index).into());
        }
    }
}

/// Flags the taints in a shared map as guesses if they were written under a computed key, since a
/// reader may get another entry.
fn under_computed_keys(mut value: Value) -> Value {
    let Some(shape) = value.shape.clone().filter(|it| it.tainted) else {
        return value;
    };
    if shape.field(Symbol::KEYS).is_some() {
        return value.map_taints(&mut |it| it.flags |= COLLAPSED);
    }
    value.edit().shape = Some(shape.map(&mut |it| under_computed_keys(it.clone())).into());
    value
}
