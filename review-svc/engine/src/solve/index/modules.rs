//! The project's modules, and which one an import means.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Seed;
use super::file::File;
use super::keys::Table;
use crate::LoweredFile;
use crate::ir::Lookup;
use crate::solve::domain::{Hash64, ModuleId, hash_text};

/// The key of what every import depends on: which directories are packages or have a manifest.
pub const LAYOUT: Hash64 = 0;

pub struct Module<'a> {
    pub key: &'a str,
    pub key_hash: Hash64,
    /// The file whose `exports` importers receive.
    pub exporter: Option<u32>,
    /// The files whose wildcard imports it re-exports.
    pub forwarders: Vec<u32>,
}

#[derive(Default)]
pub struct Modules<'a> {
    all: Vec<Module<'a>>,
    by_key: FxHashMap<&'a str, ModuleId>,
    by_last_name: FxHashMap<&'a str, Vec<ModuleId>>,
    packages: FxHashSet<&'a str>,
    /// The directories that a manifest gives an import path, by that path.
    roots: FxHashMap<&'a str, Vec<&'a str>>,
}

/// The key that a search for a module with this last name depends on.
pub fn search_key(key: &str) -> Hash64 {
    Table::Modules.key(0, hash_text(last_name(key)))
}

impl<'a> Modules<'a> {
    pub fn add(&mut self, file: &'a LoweredFile, number: u32) -> ModuleId {
        let key = file.module.as_str();
        let directories = key.match_indices('/').map(|(at, _)| &key[..at]);
        for key in directories.chain([key]) {
            self.by_key.entry(key).or_insert_with(|| {
                let module = ModuleId::new(self.all.len());
                self.all.push(Module {
                    key,
                    key_hash: hash_text(key),
                    exporter: None,
                    forwarders: Vec::new(),
                });
                self.by_last_name
                    .entry(last_name(key))
                    .or_default()
                    .push(module);
                module
            });
        }
        let id = self.by_key[key];
        let module = &mut self.all[id.index()];
        module.exporter = module.exporter.or(file.exports.map(|_| number));
        let shares_imports = !file.implicit_receiver && file.language != Some(crate::Language::Go);
        if shares_imports && !file.wildcard_imports.is_empty() {
            module.forwarders.push(number);
        }
        if file.marks_package {
            self.packages.insert(key);
        }
        if let Some(name) = &file.imported_as {
            self.roots.entry(name).or_default().push(key);
        }
        id
    }

    /// Pairs of a key and a term. A key's digest is the sum of its terms.
    pub fn digests(&self, files: &[File], seed: Seed) -> Vec<(Hash64, Hash64)> {
        let modules = self.all.iter().map(|it| {
            let special = it.exporter.iter().chain(&it.forwarders);
            let special: Vec<_> = special.map(|it| files[*it as usize].key).collect();
            (search_key(it.key), seed.digest((it.key, special)))
        });
        let packages = self.packages.iter().map(|it| (LAYOUT, seed.digest(it)));
        let roots = self.roots.iter().map(|it| (LAYOUT, seed.digest(it)));
        modules.chain(packages).chain(roots).collect()
    }

    pub fn get(&self, module: ModuleId) -> &Module<'a> {
        &self.all[module.index()]
    }

    pub fn exact(&self, key: &str) -> Option<ModuleId> {
        self.by_key.get(key).copied()
    }

    /// Finds a module through the manifest whose import path is the longest prefix of `key`.
    fn find_by_manifest(&self, key: &str, importer: &str) -> Option<ModuleId> {
        let mut ends = std::iter::once(key.len()).chain(key.rmatch_indices('/').map(|it| it.0));
        ends.find_map(|end| {
            let roots = self.roots.get(&key[..end])?;
            let root = roots
                .iter()
                .max_by_key(|it| importer.starts_with(**it).then_some(it.len()))?;
            let found = [root, &key[end..]].concat();
            self.exact(found.trim_start_matches('/'))
        })
    }

    /// The module keys that `key` may mean after expanding an alias, each with the alias's length.
    pub fn aliased_keys(&self, key: &str) -> impl Iterator<Item = (usize, String)> {
        let ends = std::iter::once(key.len()).chain(key.rmatch_indices('/').map(|it| it.0));
        ends.flat_map(move |end| {
            let roots = self.roots.get(&key[..end]).into_iter().flatten();
            let keys =
                roots.flat_map(move |root| ["/src", ""].map(|it| [root, it, &key[end..]].concat()));
            keys.map(move |it| (end, it.trim_start_matches('/').to_owned()))
        })
    }

    /// Finds a module through an alias. The longest alias wins, and then the module nearest the
    /// importer.
    fn find_by_alias(&self, key: &str, importer: &str) -> Option<ModuleId> {
        let found = self.aliased_keys(key).filter_map(|(length, key)| {
            let module = self
                .exact(&key)
                .filter(|it| self.get(*it).exporter.is_some())?;
            let shared = key
                .bytes()
                .zip(importer.bytes())
                .take_while(|it| it.0 == it.1);
            Some(((length, shared.count()), module))
        });
        found.max_by_key(|it| it.0).map(|it| it.1)
    }

    /// The module that an import in the file at `importer` means.
    pub fn find(&self, key: &str, lookup: Lookup, importer: &str) -> Option<ModuleId> {
        match lookup {
            Lookup::External => None,
            Lookup::Exact => self.exact(key),
            Lookup::AfterAnyPrefix if !self.roots.is_empty() => {
                self.find_by_manifest(key, importer)
            }
            Lookup::AfterAnyPrefix => {
                let mut endings = key.match_indices('/').map(|(at, _)| &key[at + 1..]);
                endings.find_map(|ending| {
                    let roots = importer.rmatch_indices('/').map(|(at, _)| &importer[..=at]);
                    let mut keys = roots.chain([""]).map(|root| [root, ending].concat());
                    keys.find_map(|key| self.exact(&key))
                })
            }
            Lookup::Aliased => self.find_by_alias(key, importer).or_else(|| {
                key.contains('/')
                    .then(|| self.find(key, Lookup::UnderAnyRoot, importer))?
            }),
            Lookup::UnderAnyRoot => {
                let candidates = self.by_last_name.get(last_name(key))?.iter();
                let rooted = candidates.filter_map(|module| {
                    let found = &self.all[module.index()];
                    let root = found.key.strip_suffix(key)?;
                    let is_root = (root.is_empty() || root.ends_with('/'))
                        && !self.packages.contains(root.trim_end_matches('/'));
                    // A single file far from the importer probably just shares its name with a
                    // library.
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

pub fn last_name(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}
