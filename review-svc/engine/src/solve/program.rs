//! Indexes over all the files of one language: functions, classes and modules.

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{Names, Symbol};
use crate::LoweredFile;
use crate::ir::{Function, FunctionId, FunctionKind, Identifier, Lookup, Op, Slot, index};

/// How many modules with one last name are compared for an import.
const MAXIMUM_CANDIDATES: usize = 2000;

index!(
    /// A function, class body or top level, counted through all files.
    Routine
);
index!(
    /// A module, or a directory that holds modules.
    ModuleId
);

pub struct File<'a> {
    pub lowered: &'a LoweredFile,
    pub symbols: Vec<Symbol>,
    pub top_level: Routine,
    pub module: ModuleId,
}

pub struct Module<'a> {
    pub key: &'a str,
    pub files: Vec<usize>,
}

#[derive(Default)]
pub struct Program<'a> {
    pub files: Vec<File<'a>>,
    pub modules: Vec<Module<'a>>,
    /// Each routine's file, and its definition.
    routines: Vec<(usize, &'a Function)>,
    pub children: Vec<Vec<Routine>>,
    pub module_members: FxHashMap<(ModuleId, Symbol), (Routine, Slot)>,
    pub class_variables: FxHashMap<(Routine, Symbol), Slot>,
    pub methods: FxHashMap<(Routine, Symbol), Vec<Routine>>,
    /// The classes that define a method of this name.
    pub definers: FxHashMap<Symbol, Vec<Routine>>,
    /// The methods that assign a field of their class.
    pub field_writers: FxHashMap<(Routine, Symbol), Vec<Routine>>,
    by_key: FxHashMap<&'a str, ModuleId>,
    by_last_name: FxHashMap<&'a str, Vec<ModuleId>>,
    packages: FxHashSet<&'a str>,
    /// The class of each method that is written outside it.
    owners: FxHashMap<Routine, Routine>,
    /// The directories that a manifest gives an import path, by that path.
    roots: FxHashMap<&'a str, Vec<&'a str>>,
}

impl File<'_> {
    pub fn symbol(&self, identifier: Identifier) -> Symbol {
        self.symbols[identifier.index()]
    }

    pub fn routine(&self, function: FunctionId) -> Routine {
        Routine(self.top_level.0 + function.0)
    }
}

impl<'a> Program<'a> {
    pub fn new(files: &[&'a LoweredFile], names: &mut Names) -> Self {
        let mut program = Self::default();
        for lowered in files {
            let module = program.add_module(&lowered.module);
            program.modules[module.index()]
                .files
                .push(program.files.len());
            if lowered.marks_package {
                program.packages.insert(&lowered.module);
            }
            if let Some(name) = &lowered.imported_as {
                program.roots.entry(name).or_default().push(&lowered.module);
            }
            let file = File {
                lowered,
                symbols: lowered
                    .identifiers
                    .iter()
                    .map(|it| names.symbol(it))
                    .collect(),
                top_level: Routine::new(program.routines.len()),
                module,
            };
            program.add_functions(&file);
            program.files.push(file);
        }
        program.add_methods();
        program
    }

    fn add_module(&mut self, key: &'a str) -> ModuleId {
        let directories = key.match_indices('/').map(|(at, _)| &key[..at]);
        for key in directories.chain([key]) {
            self.by_key.entry(key).or_insert_with(|| {
                let module = ModuleId::new(self.modules.len());
                self.modules.push(Module {
                    key,
                    files: Vec::new(),
                });
                self.by_last_name
                    .entry(last_name(key))
                    .or_default()
                    .push(module);
                module
            });
        }
        self.by_key[key]
    }

    fn add_functions(&mut self, file: &File<'a>) {
        let functions = &file.lowered.functions;
        // A package's files each import their own names, which its other files do not see.
        let imported = match file.lowered.implicit_receiver {
            true => imported_slots(file.lowered),
            false => FxHashSet::default(),
        };
        for function in functions {
            let routine = Routine::new(self.routines.len());
            self.routines.push((self.files.len(), function));
            self.children.push(Vec::new());
            for (slot, variable) in function.variables.iter().enumerate() {
                let (symbol, slot) = (file.symbol(variable.name), Slot::new(slot));
                if function.kind == FunctionKind::TopLevel && !imported.contains(&slot) {
                    self.module_members
                        .entry((file.module, symbol))
                        .or_insert((routine, slot));
                } else if function.kind == FunctionKind::Class {
                    self.class_variables.insert((routine, symbol), slot);
                }
            }
            if let Some(parent) = function.parent {
                self.children[file.routine(parent).index()].push(routine);
            }
        }
    }

    fn add_methods(&mut self) {
        let mut classes: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for routine in self.routines() {
            let function = self.function(routine);
            if function.kind == FunctionKind::Class && function.parent == Some(FunctionId(0)) {
                let key = (self.file(routine).module, self.name(routine));
                classes.entry(key).or_default().push(routine);
            }
        }
        for routine in self.routines() {
            let (function, file) = (
                self.function(routine),
                &self.files[self.file_index(routine)],
            );
            if let Some(name) = function.method_of
                && let Some(namesakes) = classes.get(&(file.module, file.symbol(name)))
            {
                // Files for different platforms may each declare the class.
                let own = namesakes
                    .iter()
                    .find(|it| self.parent(**it) == Some(file.top_level));
                self.owners.insert(routine, *own.unwrap_or(&namesakes[0]));
            }
            let Some(class) = self
                .owner(routine)
                .filter(|_| function.kind != FunctionKind::Class)
            else {
                continue;
            };
            let name = match function.kind {
                FunctionKind::Constructor => Symbol::CALL,
                _ => file.symbol(function.name),
            };
            let overloads = self.methods.entry((class, name)).or_default();
            if overloads.is_empty() {
                self.definers.entry(name).or_default().push(class);
            }
            overloads.push(routine);
            for field in &function.stored_fields {
                let writers = self
                    .field_writers
                    .entry((class, file.symbol(*field)))
                    .or_default();
                if writers.last() != Some(&routine) {
                    writers.push(routine);
                }
            }
        }
    }

    pub fn routines(&self) -> impl Iterator<Item = Routine> + use<> {
        (0..self.routines.len()).map(Routine::new)
    }

    pub fn function(&self, routine: Routine) -> &'a Function {
        self.routines[routine.index()].1
    }

    pub fn file_index(&self, routine: Routine) -> usize {
        self.routines[routine.index()].0
    }

    pub fn file(&self, routine: Routine) -> &File<'a> {
        &self.files[self.file_index(routine)]
    }

    pub fn name(&self, routine: Routine) -> Symbol {
        self.file(routine).symbol(self.function(routine).name)
    }

    pub fn parent(&self, routine: Routine) -> Option<Routine> {
        Some(self.file(routine).routine(self.function(routine).parent?))
    }

    /// The class that this is a method of.
    pub fn owner(&self, routine: Routine) -> Option<Routine> {
        self.parent(routine)
            .filter(|it| self.function(*it).kind == FunctionKind::Class)
            .or_else(|| self.owners.get(&routine).copied())
    }

    /// The routine and all that enclose it, innermost first.
    pub fn enclosing(&self, routine: Routine) -> impl Iterator<Item = Routine> {
        std::iter::successors(Some(routine), |it| self.parent(*it))
    }

    pub fn submodule(&self, module: ModuleId, name: &str) -> Option<ModuleId> {
        match self.modules[module.index()].key {
            "" => self.by_key.get(name).copied(),
            key => self.by_key.get(format!("{key}/{name}").as_str()).copied(),
        }
    }

    /// The module under the manifest whose name is the longest start of `key`.
    fn find_by_manifest(&self, key: &str, importer: &str) -> Option<ModuleId> {
        let mut ends = std::iter::once(key.len()).chain(key.rmatch_indices('/').map(|it| it.0));
        ends.find_map(|end| {
            let roots = self.roots.get(&key[..end])?;
            let root = roots
                .iter()
                .max_by_key(|it| importer.starts_with(**it).then_some(it.len()))?;
            let found = [root, &key[end..]].concat();
            self.by_key.get(found.trim_start_matches('/')).copied()
        })
    }

    /// The module that an import in the file at `importer` means.
    pub fn find_module(&self, key: &str, lookup: Lookup, importer: &str) -> Option<ModuleId> {
        match lookup {
            Lookup::External => None,
            Lookup::Exact => self.by_key.get(key).copied(),
            Lookup::AfterAnyPrefix if !self.roots.is_empty() => {
                self.find_by_manifest(key, importer)
            }
            Lookup::AfterAnyPrefix => {
                let mut endings = key.match_indices('/').map(|(at, _)| &key[at + 1..]);
                endings.find_map(|ending| {
                    let roots = importer.rmatch_indices('/').map(|(at, _)| &importer[..=at]);
                    let mut keys = roots.chain([""]).map(|root| [root, ending].concat());
                    keys.find_map(|key| self.by_key.get(key.as_str()).copied())
                })
            }
            Lookup::UnderAnyRoot => {
                let candidates = self.by_last_name.get(last_name(key))?.iter();
                let rooted = candidates.take(MAXIMUM_CANDIDATES).filter_map(|module| {
                    let found = &self.modules[module.index()];
                    let root = found.key.strip_suffix(key)?;
                    let is_root = (root.is_empty() || root.ends_with('/'))
                        && !self.packages.contains(root.trim_end_matches('/'));
                    // Far from the importer, a lone file is more likely a library's namesake.
                    let is_near = importer.starts_with(root);
                    let is_package = key.contains('/') || self.packages.contains(found.key);
                    let shared = root
                        .bytes()
                        .zip(importer.bytes())
                        .take_while(|it| it.0 == it.1);
                    (is_root && (is_near || is_package))
                        .then(|| ((is_near, shared.count()), module))
                });
                rooted.max_by_key(|candidate| candidate.0).map(|it| *it.1)
            }
        }
    }
}

fn last_name(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}

/// The top-level variables that are not defined by the file's own statements.
fn imported_slots(file: &LoweredFile) -> FxHashSet<Slot> {
    let Some(body) = file.functions[0].body else {
        return FxHashSet::default();
    };
    let statements = match &file.node(body).op {
        Op::Block(statements) => &statements[..],
        _ => std::slice::from_ref(&body),
    };
    let slots = statements.iter().filter_map(|statement| {
        let Op::Assign(target, value) = file.node(*statement).op else {
            return None;
        };
        match (&file.node(target).op, &file.node(value).op) {
            (Op::Local(slot), Op::Field(..) | Op::Import(_)) => Some(*slot),
            _ => None,
        }
    });
    slots.collect()
}
