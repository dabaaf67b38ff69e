//! The declarations in all the files of one language: functions, classes and modules.
//!
//! Each thing that can be looked up has a key and a digest. An analysis sees the index through a
//! [`IndexView`], which notes the keys; its result holds for as long as their digests stay the same.

mod file;
mod keys;
mod mentions;
mod modules;
mod scripts;
mod settings;
mod templates;
mod view;

use std::hash::{DefaultHasher, Hasher};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use self::file::File;
pub use self::keys::Seed;
use self::keys::Table;
use self::modules::Modules;
pub use self::settings::Settings;
pub use self::view::IndexView;
use crate::LoweredFile;
use crate::ir::{Function, FunctionKind, Op, Slot};
use crate::solve::domain::{Hash64, ModuleId, Routine, hash_text, mix};

#[derive(Default)]
struct Entry {
    digest: Hash64,
    routines: SmallVec<[Routine; 4]>,
    /// In the tables of variables, the slot in each routine.
    slots: SmallVec<[Slot; 4]>,
}

struct Declaration<'a> {
    function: &'a Function,
    file: u32,
    key: Hash64,
    /// The class that it is a method of.
    owner: Option<Routine>,
    /// The outermost function around it, or else itself. They are analysed together.
    unit: Routine,
    /// How many later routines have the same qualified name.
    namesakes: u32,
    first_child: Option<Routine>,
    next_sibling: Option<Routine>,
}

pub struct Index<'a> {
    pub files: Vec<File<'a>>,
    pub settings: &'a Settings<'a>,
    seed: Seed,
    routines: Vec<Declaration<'a>>,
    by_key: FxHashMap<Hash64, Routine>,
    modules: Modules<'a>,
    entries: FxHashMap<Hash64, Entry>,
    /// Whether a class may have methods in other files than its own.
    has_scattered_methods: bool,
}

impl<'a> Index<'a> {
    /// Each file comes with a digest of its content.
    pub fn new(files: &[(&'a LoweredFile, [u8; 32])], settings: &'a Settings, seed: Seed) -> Self {
        let count = files.iter().map(|it| it.0.functions.len()).sum();
        let mut index = Self {
            files: Vec::with_capacity(files.len()),
            settings,
            seed,
            routines: Vec::with_capacity(count),
            by_key: FxHashMap::with_capacity_and_hasher(count, Default::default()),
            modules: Modules::default(),
            entries: FxHashMap::with_capacity_and_hasher(3 * count, Default::default()),
            has_scattered_methods: false,
        };
        for (lowered, digest) in files {
            index.add_file(lowered, digest);
        }
        for routine in index.routines() {
            index.add_method(routine);
        }
        for class in index.mentioned_classes() {
            index.enter(Table::Mentioned.key(index.key(class), 0), class);
        }
        for (key, digest) in index.modules.digests(&index.files, seed) {
            let entry = index.entries.entry(key).or_default();
            entry.digest = entry.digest.wrapping_add(digest);
        }
        index
    }

    fn add_file(&mut self, lowered: &'a LoweredFile, digest: &[u8; 32]) {
        let (number, top_level) = (
            Routine::new(self.files.len()).0,
            Routine::new(self.routines.len()),
        );
        let module = self.modules.add(lowered, number);
        let language = lowered.language.map_or(0, |it| it as u64);
        for function in &lowered.functions {
            let parent = function.parent.map(|it| Routine(top_level.0 + it.0));
            let key = match parent {
                Some(parent) => mix(
                    self.key(parent),
                    hash_text(lowered.identifier(function.name)),
                ),
                None => mix(hash_text(&lowered.path), language),
            };
            self.declare(function, number, parent, key);
        }
        let key = self.key(top_level);
        self.entries.entry(key).or_default().digest = self.seed.digest(digest);
        self.files.push(File {
            lowered,
            top_level,
            module,
            key,
        });
        for routine in (top_level.0..Routine::new(self.routines.len()).0)
            .rev()
            .map(Routine)
        {
            if let Some(parent) = self.parent(routine) {
                let next = self.routines[parent.index()].first_child.replace(routine);
                self.routines[routine.index()].next_sibling = next;
            }
            self.add_variables(routine);
        }
        if let Some(template) = lowered.template {
            let key = templates::search_key(lowered.template_path());
            self.enter(key, Routine(top_level.0 + template.0));
        } else if lowered.is_script() {
            self.enter(
                scripts::key(templates::search_key(&lowered.path)),
                top_level,
            );
        }
    }

    fn declare(
        &mut self,
        function: &'a Function,
        file: u32,
        parent: Option<Routine>,
        name: Hash64,
    ) {
        let routine = Routine::new(self.routines.len());
        // Overloads and anonymous functions share a name, and are told apart by their order.
        let mut key = name;
        while let Some(namesake) = self.by_key.get(&key) {
            let count = &mut self.routines[namesake.index()].namesakes;
            *count += 1;
            key = mix(key, (*count).into());
        }
        self.by_key.insert(key, routine);
        let around = parent.map(|it| self.routines[it.index()].unit);
        let unit = around.filter(|it| !self.function(*it).is_namespace());
        self.routines.push(Declaration {
            function,
            file,
            key,
            owner: parent.filter(|it| self.function(*it).kind == FunctionKind::Class),
            unit: unit.unwrap_or(routine),
            namesakes: 0,
            first_child: None,
            next_sibling: None,
        });
    }

    fn add_variables(&mut self, routine: Routine) {
        let (function, file) = (self.function(routine), self.file(routine));
        let (lowered, module) = (file.lowered, file.module);
        let (table, scope) = match function.kind {
            FunctionKind::TopLevel => (Table::Members, self.modules.get(module).key_hash),
            FunctionKind::Class => (Table::ClassVariables, self.key(routine)),
            _ => return,
        };
        // Imports are private to a file: the package's other files do not see them.
        let imported = match lowered.implicit_receiver && function.parent.is_none() {
            true => imported_slots(lowered),
            false => FxHashSet::default(),
        };
        for (slot, variable) in function.variables.iter().enumerate() {
            let slot = Slot::new(slot);
            if !imported.contains(&slot) {
                let key = table.key(scope, hash_text(lowered.identifier(variable.name)));
                self.enter(key, routine).slots.push(slot);
            }
        }
    }

    fn add_method(&mut self, routine: Routine) {
        let (function, lowered) = (self.function(routine), self.file(routine).lowered);
        if function.method_of.is_some() {
            self.has_scattered_methods = true;
            let own = self.routines[routine.index()].owner;
            self.routines[routine.index()].owner = own.or_else(|| self.named_owner(routine));
        }
        let named = |table: Table, name| table.key(0, hash_text(lowered.identifier(name)));
        if let Some(name) = function.part_of {
            self.enter(named(Table::Parts, name), routine);
        } else if function.extends {
            self.enter(named(Table::Extensions, function.name), routine);
        }
        let owner = self.routines[routine.index()].owner;
        let Some(class) = owner.filter(|_| function.kind != FunctionKind::Class) else {
            return;
        };
        let name = hash_text(match function.kind {
            FunctionKind::Constructor => CONSTRUCTOR,
            _ => lowered.identifier(function.name),
        });
        let scope = self.key(class);
        if self
            .enter(Table::Methods.key(scope, name), routine)
            .routines
            .len()
            == 1
        {
            self.enter(Table::Definers.key(0, name), class);
        }
        for field in &function.stored_fields {
            let key = Table::FieldWriters.key(scope, hash_text(lowered.identifier(*field)));
            if self.found(key).last() != Some(&routine) {
                self.enter(key, routine);
            }
        }
    }

    /// For a method that is declared outside its class, as in Go: the key of the class's name.
    fn owner_key(&self, method: Routine) -> Option<Hash64> {
        let file = self.file(method);
        let name = file.lowered.identifier(self.function(method).method_of?);
        Some(Table::Members.key(self.modules.get(file.module).key_hash, hash_text(name)))
    }

    /// The class of such a method. Files for different platforms may each declare it.
    fn named_owner(&self, method: Routine) -> Option<Routine> {
        let name = self
            .file(method)
            .lowered
            .identifier(self.function(method).method_of?);
        let is_it = |it: &Routine| {
            let function = self.function(*it);
            function.kind == FunctionKind::Class
                && self.file(*it).lowered.identifier(function.name) == name
        };
        let top_levels = self.found(self.owner_key(method)?).iter();
        let classes = top_levels.filter_map(|it| self.children(*it).find(is_it));
        classes.max_by_key(|class| self.preference(method, *class))
    }

    /// Ranks the definitions of a name: the nearest to its user wins, and then the largest. Neither
    /// depends on what the files are called.
    fn preference(&self, user: Routine, definition: Routine) -> (bool, usize, u32) {
        let directories = |it| {
            let path = &self.file(it).lowered.path;
            path[..path.rfind('/').unwrap_or(0)].split('/')
        };
        let shared = directories(user).zip(directories(definition));
        (
            self.file_number(user) == self.file_number(definition),
            shared.take_while(|it| it.0 == it.1).count(),
            self.function(definition).size,
        )
    }

    fn enter(&mut self, key: Hash64, routine: Routine) -> &mut Entry {
        let digest = self.key(routine);
        let entry = self.entries.entry(key).or_default();
        entry.digest = entry.digest.rotate_left(1).wrapping_add(digest);
        entry.routines.push(routine);
        entry
    }

    fn found(&self, key: Hash64) -> &[Routine] {
        self.entries.get(&key).map_or(&[], |it| &it.routines)
    }

    /// One digest of the entries under all these keys.
    pub fn digest(&self, keys: &[Hash64]) -> Hash64 {
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(self.seed.0);
        for key in keys {
            let entry = self.entries.get(key).map(|it| it.digest);
            hasher.write_u64(entry.unwrap_or_else(|| self.settings.digest(*key)));
        }
        hasher.finish()
    }

    pub fn seed(&self) -> Seed {
        self.seed
    }

    pub fn routines(&self) -> impl ExactSizeIterator<Item = Routine> + use<> {
        (0..self.routines.len()).map(Routine::new)
    }

    pub fn function(&self, routine: Routine) -> &'a Function {
        self.routines[routine.index()].function
    }

    pub fn file_number(&self, routine: Routine) -> u32 {
        self.routines[routine.index()].file
    }

    pub fn file(&self, routine: Routine) -> &File<'a> {
        &self.files[self.file_number(routine) as usize]
    }

    pub fn unit(&self, routine: Routine) -> Routine {
        self.routines[routine.index()].unit
    }

    /// A hash of the routine's file path and qualified name, which edits elsewhere do not change.
    pub fn key(&self, routine: Routine) -> Hash64 {
        self.routines[routine.index()].key
    }

    pub fn routine(&self, key: Hash64) -> Option<Routine> {
        self.by_key.get(&key).copied()
    }

    pub fn module_key(&self, module: ModuleId) -> &'a str {
        self.modules.get(module).key
    }

    pub fn module(&self, key: &str) -> Option<ModuleId> {
        self.modules.exact(key)
    }

    fn parent(&self, routine: Routine) -> Option<Routine> {
        Some(self.file(routine).routine(self.function(routine).parent?))
    }

    fn children(&self, routine: Routine) -> impl Iterator<Item = Routine> {
        let first = self.routines[routine.index()].first_child;
        std::iter::successors(first, |it| self.routines[it.index()].next_sibling)
    }
}

/// The name under which constructors are looked up, which is [`Symbol::CALL`].
const CONSTRUCTOR: &str = "()";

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
