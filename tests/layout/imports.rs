//! Reads a crate's source, and finds what each of its files names.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Attribute, Item, UseTree, Visibility};

/// A path of Rust, such as `["job", "batch"]`. A module's path begins below its crate.
pub type Segments = Vec<String>;

/// Something that a module names.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Import {
    /// The module of the same crate that defines it, however it was re-exported.
    Module(Segments),
    /// Its full path in another crate.
    External(Segments),
}

/// A crate's modules, without those that are compiled only for tests.
pub struct Crate {
    modules: BTreeMap<Segments, Module>,
    imports: BTreeSet<(Segments, Import)>,
}

#[derive(Default)]
struct Module {
    file: String,
    /// What each `use` binds, by the name that it gives.
    bindings: BTreeMap<String, Segments>,
    /// Every path as it is written, but for re-exports.
    paths: BTreeSet<Segments>,
}

impl Crate {
    /// Follows the `mod` declarations from `root`, which is a `lib.rs` or a `main.rs`.
    pub fn read(root: &str, read_file: &dyn Fn(&str) -> Option<String>) -> Self {
        let directory = root.rsplit_once('/').unwrap().0;
        let mut modules = BTreeMap::new();
        let mut unread = vec![(Segments::new(), vec![root.to_owned()])];
        while let Some((path, candidates)) = unread.pop() {
            let found = (candidates.iter()).find_map(|file| Some((file, read_file(file)?)));
            let (file, source) = found.unwrap_or_else(|| panic!("none of {candidates:?} exists"));
            let syntax = syn::parse_file(&source).unwrap_or_else(|error| panic!("{file}: {error}"));
            let mut module = Module {
                file: file.clone(),
                ..Module::default()
            };
            for item in &syntax.items {
                match item {
                    Item::Mod(child) if is_for_tests(&child.attrs) => {}
                    Item::Mod(child) if child.content.is_none() => {
                        let child = [&path[..], &[child.ident.to_string()]].concat();
                        let stem = format!("{directory}/{}", child.join("/"));
                        unread.push((child, vec![format!("{stem}.rs"), format!("{stem}/mod.rs")]));
                    }
                    Item::Use(import) => {
                        let is_re_export = !matches!(import.vis, Visibility::Inherited);
                        module.bind(Segments::new(), &import.tree, is_re_export);
                    }
                    other => collect_paths(other.to_token_stream(), &[], &mut module.paths),
                }
            }
            modules.insert(path, module);
        }
        let mut imports = BTreeSet::new();
        for (from, module) in &modules {
            let named = module.paths.iter().map(|it| resolve(&modules, from, it));
            let outside = named.filter(|import| *import != Import::Module(from.clone()));
            imports.extend(outside.map(|import| (from.clone(), import)));
        }
        Self { modules, imports }
    }

    /// Each module, with each thing that it names outside itself.
    pub fn imports(&self) -> &BTreeSet<(Segments, Import)> {
        &self.imports
    }

    pub fn file(&self, module: &Segments) -> &str {
        &self.modules[module].file
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.modules.values().map(|module| module.file.as_str())
    }
}

fn resolve(modules: &BTreeMap<Segments, Module>, from: &Segments, path: &[String]) -> Import {
    let mut at = from.clone();
    for (index, segment) in path.iter().enumerate() {
        let child = [&at[..], std::slice::from_ref(segment)].concat();
        // `use toml::toml` binds the name that it starts from.
        let bound = (modules[&at].bindings.get(segment)).filter(|it| it[0] != *segment);
        match (segment.as_str(), bound) {
            ("crate", _) => at.clear(),
            ("super", _) => drop(at.pop()),
            ("self", _) => {}
            _ if modules.contains_key(&child) => at = child,
            (_, Some(bound)) => {
                return resolve(modules, &at, &[bound, &path[index + 1..]].concat());
            }
            _ if index == 0 => return Import::External(path.to_vec()),
            _ => break,
        }
    }
    Import::Module(at)
}

impl Module {
    fn bind(&mut self, mut path: Segments, tree: &UseTree, is_re_export: bool) {
        let (item, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.bind(path, &step.tree, is_re_export);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.bind(path.clone(), tree, is_re_export);
                }
                return;
            }
            UseTree::Name(name) => (name.ident.to_string(), None),
            UseTree::Rename(it) => (it.ident.to_string(), Some(it.rename.to_string())),
            UseTree::Glob(_) => ("*".into(), None),
        };
        if item != "self" {
            path.push(item);
        }
        let name = name.unwrap_or_else(|| path.last().unwrap().clone());
        // A module that only passes on a name from below does not depend on it.
        let is_from_above = matches!(path[0].as_str(), "crate" | "super");
        if !is_re_export || is_from_above {
            self.paths.insert(path.clone());
        }
        self.bindings.insert(name, path);
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut written = attributes.iter().map(|it| it.meta.to_token_stream());
    written.any(|it| it.to_string() == "cfg (test)")
}

/// Reads tokens rather than syntax, so that it also sees into the arguments of macros. It takes each
/// `a::b`, each `a::{b, c}`, and each lone name of a type.
fn collect_paths(tokens: TokenStream, prefix: &[String], paths: &mut BTreeSet<Segments>) {
    let mut path = prefix.to_vec();
    let mut is_open = true;
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let was_open = std::mem::take(&mut is_open);
        match token {
            TokenTree::Punct(colon)
                if colon.as_char() == ':' && colon.spacing() == Spacing::Joint =>
            {
                is_open = tokens.next_if(|next| next.to_string() == ":").is_some();
            }
            TokenTree::Ident(name) => {
                if !was_open {
                    path = prefix.to_vec();
                }
                path.push(name.to_string());
                let goes_on = matches!(tokens.peek(), Some(TokenTree::Punct(next))
                    if next.as_char() == ':' && next.spacing() == Spacing::Joint);
                let is_named = path.len() > 1 || path[0].starts_with(char::is_uppercase);
                if is_named && !goes_on {
                    paths.insert(path.clone());
                }
            }
            TokenTree::Group(group) if was_open => collect_paths(group.stream(), &path, paths),
            TokenTree::Group(group) => collect_paths(group.stream(), &[], paths),
            TokenTree::Punct(next) if was_open && next.as_char() == '<' && !path.is_empty() => {
                paths.insert(path.clone());
            }
            _ => {}
        }
    }
}
