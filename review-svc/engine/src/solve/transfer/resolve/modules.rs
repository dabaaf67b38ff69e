//! Imports, and names that a file does not declare.

use crate::Span;
use crate::ir::{Import, Lookup, Op, Slot};
use crate::solve::domain::{ModuleId, Name, Routine, Symbol, Target, Value};
use crate::solve::models::vocabulary::WORDS;
use crate::solve::transfer::interpreter::Interpreter;

impl Interpreter<'_, '_> {
    pub(in crate::solve::transfer) fn import(&mut self, file: u32, import: &Import) -> Value {
        let (program, lowered) = (self.program, self.program.numbered_file(file).lowered);
        let known = self.lookups.imports.entry((file, import.name, import.key));
        let value = known.or_insert_with(|| {
            let module =
                program.find_module(lowered.identifier(import.key), import.lookup, &lowered.path);
            let name = self.names.dotted(lowered.identifier(import.name));
            Value::named(name, module.map_or(Target::None, Target::Module))
        });
        let value = value.clone();
        self.refresh(value)
    }

    /// An import whose name is computed.
    pub(in crate::solve::transfer) fn import_named(&mut self, spelling: &str) -> Value {
        let bare = WORDS
            .module_prefixes
            .iter()
            .find_map(|it| spelling.strip_prefix(it));
        let spelling = bare.unwrap_or(spelling);
        let (key, importer) = (spelling.replace('.', "/"), &self.frame.file.lowered.path);
        let module = self
            .program
            .find_module(&key, Lookup::UnderAnyRoot, importer);
        let value = Value::named(
            self.names.dotted(spelling),
            module.map_or(Target::None, Target::Module),
        );
        self.refresh(value)
    }

    /// Replaces a module by what it exports, and brings a shared object up to date.
    pub(in crate::solve::transfer) fn refresh(&mut self, value: Value) -> Value {
        match (value.target, value.module_variable) {
            (Target::Module(module), _) => self.exports(module).unwrap_or(value),
            (_, Some((owner, slot))) if owner != self.frame.routine => self
                .with_writes(owner, slot, Some(value))
                .unwrap_or_default(),
            _ => value,
        }
    }

    fn exports(&mut self, module: ModuleId) -> Option<Value> {
        let file = self
            .program
            .numbered_file(self.program.module(module).exporter?);
        self.variable_of(file.top_level, file.lowered.exports?)
    }

    /// A top-level name or a submodule. A definition takes the name that the importer uses, so that
    /// a library's rules still apply when the library itself is reviewed.
    pub(in crate::solve::transfer) fn module_member(
        &mut self,
        container: &Value,
        module: ModuleId,
        symbol: Symbol,
    ) -> Option<Value> {
        let name = self.names.member(container.name, symbol);
        let mut value = self.find_member(module, symbol, &mut Vec::new())?;
        if value.target != Target::None && !matches!(value.target, Target::Instance(_)) {
            let data = value.edit();
            (data.name, data.second_name) = (name, data.name);
        } else if value.name == Name::NONE
            || self
                .names
                .meanings(name)
                .iter()
                .any(|meaning| meaning.anchored)
        {
            value.edit().second_name = name;
        }
        Some(value.tentative())
    }

    /// `searched` holds the modules whose wildcard imports have been followed.
    fn find_member(
        &mut self,
        module: ModuleId,
        symbol: Symbol,
        searched: &mut Vec<ModuleId>,
    ) -> Option<Value> {
        let (program, found) = (self.program, self.program.module(module));
        if found.exporter.is_some() {
            // The module's exports are not known yet. Otherwise they would have replaced it.
            return Some(self.untainted.clone());
        }
        let member = program.member(module, self.names.hash(symbol), self.frame.routine);
        let value = member.and_then(|(top_level, slot)| self.variable_of(top_level, slot));
        let value = value.or_else(|| {
            let submodule = program.submodule(module, self.names.word(symbol))?;
            Some(Value::named(Name::NONE, Target::Module(submodule)))
        });
        if value.is_some() || member.is_some() || searched.contains(&module) {
            return value.map(|it| self.refresh(it));
        }
        searched.push(module);
        found
            .forwarders
            .iter()
            .find_map(|file| self.through_wildcards(*file, symbol, searched))
    }

    pub(super) fn through_wildcards(
        &mut self,
        file: u32,
        symbol: Symbol,
        searched: &mut Vec<ModuleId>,
    ) -> Option<Value> {
        let lowered = self.program.numbered_file(file).lowered;
        self.spend(lowered.wildcard_imports.len()).then_some(())?;
        lowered.wildcard_imports.iter().rev().find_map(|node| {
            let Op::Import(import) = &lowered.node(*node).op else {
                return None;
            };
            let container = self.import(file, import);
            if let Target::Module(module) = container.target
                && let Some(value) = self.find_member(module, symbol, searched)
            {
                return Some(value);
            }
            let is_known = self.names.is_known(container.name, symbol);
            is_known.then(|| Value::named(self.names.member(container.name, symbol), Target::None))
        })
    }

    /// An inherited member, a sibling file's definition, or else a global.
    pub(in crate::solve::transfer) fn read_free(&mut self, symbol: Symbol, span: Span) -> Value {
        if let Some(receiver) = self.inheriting_receiver(symbol, span) {
            return self.read_field(&receiver, symbol, span);
        }
        if let Some((top_level, slot)) = self.sibling(symbol) {
            let is_typed = self.program.function(top_level).variables[slot.index()]
                .declared_type
                .is_some();
            match self.variable_of(top_level, slot) {
                Some(value) => return self.refresh(value),
                None if is_typed => return self.read_outer(top_level, slot, span),
                None => {}
            }
        }
        self.read_global(symbol, span)
    }

    /// A top-level variable of any file of the current module.
    pub(in crate::solve::transfer) fn sibling(&self, symbol: Symbol) -> Option<(Routine, Slot)> {
        self.program.member(
            self.frame.file.module,
            self.names.hash(symbol),
            self.frame.routine,
        )
    }

    pub(in crate::solve::transfer) fn read_global(&mut self, symbol: Symbol, span: Span) -> Value {
        if let Some(value) = self.through_wildcards(self.frame.file.number, symbol, &mut Vec::new())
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
        // Capitalised names are classes or constants. Any other unknown global may hold anything.
        let is_fixed = word.starts_with(char::is_uppercase) || word.starts_with("__");
        let value = match is_fixed || self.names.is_known(Name::ROOT, symbol) {
            true => Value::named(name, Target::None),
            false => self.unknown(name, span),
        };
        self.after_read(value, span)
    }
}
