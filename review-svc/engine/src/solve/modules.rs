//! Imports, and names that a file does not declare.

use super::Solver;
use super::names::{Name, Symbol};
use super::program::ModuleId;
use super::routines::Progress;
use super::value::{Target, Value};
use crate::Span;
use crate::ir::{Import, Lookup, Op};

/// How many wildcard imports a name is followed through.
const MAXIMUM_WILDCARDS: usize = 2;

impl Solver<'_> {
    pub(super) fn import(&mut self, file: u32, import: &Import, span: Span) -> Value {
        let (program, lowered) = (self.program, self.program.files[file as usize].lowered);
        let (name, target) = *self
            .imports
            .entry((file, import.name, import.key))
            .or_insert_with(|| {
                let module = program.find_module(
                    lowered.identifier(import.key),
                    import.lookup,
                    &lowered.path,
                );
                let name = self.names.dotted(lowered.identifier(import.name));
                (name, module.map_or(Target::None, Target::Module))
            });
        self.force(Value::named(name, target), span)
    }

    /// An import whose name is computed.
    pub(super) fn import_named(&mut self, spelling: &str, span: Span) -> Value {
        let spelling = spelling.trim_start_matches("node:");
        let (key, importer) = (spelling.replace('.', "/"), &self.frame.file.lowered.path);
        let module = self
            .program
            .find_module(&key, Lookup::UnderAnyRoot, importer);
        let value = Value::named(
            self.names.dotted(spelling),
            module.map_or(Target::None, Target::Module),
        );
        self.force(value, span)
    }

    /// Replaces a reference to a module's exports, or to a member that was not there yet, by the
    /// thing itself if that is known by now.
    pub(super) fn force(&mut self, value: Value, span: Span) -> Value {
        match value.target {
            Target::Module(module) => self.exports(module).unwrap_or(value),
            Target::Member(module, symbol) => {
                let container =
                    Value::named(self.names.entry(value.name).parent, Target::Module(module));
                let found = self.nested(|this| match this.exports(module) {
                    Some(exports) => Some(this.read_field(&exports, symbol, span)),
                    None => this.module_member(&container, module, symbol),
                });
                found.unwrap_or(value)
            }
            _ => value,
        }
    }

    fn exports(&mut self, module: ModuleId) -> Option<Value> {
        let file = &self.program.files[*self.program.modules[module.index()].files.first()?];
        let slot = file.lowered.exports?;
        self.ensure(file.top_level).then_some(())?;
        let exports = self.states[file.top_level.index()]
            .environment
            .get(slot)
            .cloned();
        // A module that exports itself, or one that is still loading, is not looked through.
        exports.filter(|it| !matches!(it.target, Target::Member(..)))
    }

    /// A top-level name or a submodule. Definitions take the name that the importer spells, so
    /// that a library's rules hold when the library itself is reviewed.
    pub(super) fn module_member(
        &mut self,
        container: &Value,
        module: ModuleId,
        symbol: Symbol,
    ) -> Option<Value> {
        let name = self.names.member(container.name, symbol);
        let mut value = self.find_member(module, symbol, MAXIMUM_WILDCARDS)?;
        if value.target != Target::None && !matches!(value.target, Target::Instance(_)) {
            let data = value.edit();
            (data.name, data.also) = (name, data.name);
        } else if value.name == Name::NONE
            || self
                .names
                .meanings(name)
                .iter()
                .any(|meaning| meaning.anchored)
        {
            value.edit().also = name;
        }
        Some(value.softened())
    }

    fn find_member(&mut self, module: ModuleId, symbol: Symbol, wildcards: usize) -> Option<Value> {
        let program = self.program;
        let files = &program.modules[module.index()].files;
        let later = Value::named(Name::NONE, Target::Member(module, symbol));
        if files
            .first()
            .is_some_and(|file| program.files[*file].lowered.exports.is_some())
        {
            return Some(later);
        }
        let submodule = |this: &Self| {
            let found = program.submodule(module, this.names.word(symbol));
            found.map(|it| Value::named(Name::NONE, Target::Module(it)))
        };
        if let Some(&(top_level, slot)) = program.module_members.get(&(module, symbol)) {
            self.ensure(top_level);
            let state = &self.states[top_level.index()];
            let environment =
                match top_level == self.frame.routine && state.progress == Progress::Running {
                    true => &self.frame.environment,
                    false => &state.environment,
                };
            let value = environment.get(slot).cloned().or_else(|| submodule(self));
            return value.or((state.progress != Progress::Done).then_some(later));
        }
        submodule(self).or_else(|| match files[..] {
            [file] if wildcards > 0 && !program.files[file].lowered.implicit_receiver => {
                self.through_wildcards(u32::try_from(file).ok()?, symbol, wildcards - 1)
            }
            _ => None,
        })
    }

    fn through_wildcards(&mut self, file: u32, symbol: Symbol, wildcards: usize) -> Option<Value> {
        let lowered = self.program.files[file as usize].lowered;
        self.spend(lowered.wildcard_imports.len()).then_some(())?;
        lowered.wildcard_imports.iter().rev().find_map(|node| {
            let Op::Import(import) = &lowered.node(*node).op else {
                return None;
            };
            let container = self.import(file, import, Span::default());
            if let Target::Module(module) = container.target
                && let Some(value) = self.find_member(module, symbol, wildcards)
            {
                return Some(value);
            }
            let is_known = self.names.is_known(container.name, symbol);
            is_known.then(|| Value::named(self.names.member(container.name, symbol), Target::None))
        })
    }

    /// An inherited member, a sibling file's definition, or else a global.
    pub(super) fn read_free(&mut self, symbol: Symbol, span: Span) -> Value {
        let file = self.frame.file;
        if let Some(receiver) = self.inheriting_receiver(symbol, span) {
            return self.read_field(&receiver, symbol, span);
        }
        if self
            .program
            .module_members
            .contains_key(&(file.module, symbol))
            && let Some(value) = self.find_member(file.module, symbol, 0)
        {
            return value;
        }
        self.read_global(symbol, span)
    }

    pub(super) fn read_global(&mut self, symbol: Symbol, span: Span) -> Value {
        if let Some(value) =
            self.through_wildcards(self.frame.file_index, symbol, MAXIMUM_WILDCARDS)
        {
            return self.after_read(value, span);
        }
        let name = self.names.member(Name::ROOT, symbol);
        let word = self.names.word(symbol);
        if self.frame.file.lowered.implicit_receiver
            && let Some(package) = self.program.find_module(word, Lookup::Exact, "")
        {
            return Value::named(name, Target::Module(package));
        }
        // Classes and constants are capitalised; any other stranger may hold anything.
        let is_fixed = word.starts_with(char::is_uppercase) || word.starts_with("__");
        let value = match is_fixed || self.names.is_known(Name::ROOT, symbol) {
            true => Value::named(name, Target::None),
            false => self.unknown(name, span),
        };
        self.after_read(value, span)
    }
}
