//! Interned words and dotted names, and what the rules say about each.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Hash64, hash_text, mix};
use crate::ir::{DEFAULT_EXPORT, STATUS, index};
use crate::rules::model::{Model, Role};
use crate::rules::name_pattern::NamePattern;

/// Longer names are cut, so that a long chain of calls does not grow the table without end.
const MAXIMUM_SEGMENTS: u8 = 14;

index!(
    /// An interned word.
    Symbol
);
index!(
    /// A dotted name, such as `os.path.join` or `sqlite3.connect().cursor`. Names identify both
    /// what a value is and which piece of data a taint stands for.
    Name
);
index!(
    /// An index into the lists of meanings.
    MeaningsId
);

impl MeaningsId {
    const NOT_ASKED: Self = Self(0);
    const NONE: Self = Self(1);
}

impl Symbol {
    pub const EMPTY: Self = Self(0);
    /// An element whose index is not known.
    pub const ELEMENT: Self = Self(1);
    /// The call of a call's result.
    pub const CALL: Self = Self(2);
    /// A module's default export, which is the module itself if it declares none.
    pub const DEFAULT: Self = Self(3);
    pub const STATUS: Self = Self(4);
    /// The keys of a map that are not constant.
    pub const KEYS: Self = Self(5);
    /// On a regex matcher: the result of searching the text, as opposed to matching all of it.
    pub const FOUND: Self = Self(6);
    /// On a function: the arguments that were bound in advance.
    pub const BOUND: Self = Self(7);
}

impl Name {
    pub const NONE: Self = Self(0);
    /// The parent of built-ins and of imported modules.
    pub const ROOT: Self = Self(1);
    /// The parent of names whose start is not known.
    pub const UNKNOWN: Self = Self(2);
}

#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub parent: Name,
    pub symbol: Symbol,
    /// Whether this is the result of calling the name, and not the name itself.
    pub called: bool,
    /// Whether it descends from [`Name::ROOT`].
    pub resolved: bool,
    pub length: u8,
    /// For a name made by [`Names::root`]: its position among the tags, plus one.
    tag: u32,
    /// Most names have one child at most, and so stay out of the table of children, which is too
    /// large for the processor's cache.
    first_child: Name,
    meanings: MeaningsId,
}

/// A role that the rules give a name. It is `anchored` if its pattern has no leading `*.`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Meaning {
    pub role: Role,
    pub anchored: bool,
    /// Whether the pattern ends in `()`, so that it applies to a call and not to a field of that
    /// name.
    pub called: bool,
}

pub struct Names<'a> {
    model: &'a Model,
    words: Vec<(Arc<str>, Hash64)>,
    tags: Vec<Hash64>,
    roots: FxHashMap<Hash64, Name>,
    /// The symbols of each file's identifiers, by the file's number.
    files: FxHashMap<u32, Rc<[Symbol]>>,
    symbols: FxHashMap<Arc<str>, Symbol>,
    entries: Vec<Entry>,
    /// Each name's children, except its `first_child`.
    children: FxHashMap<(Name, Symbol, bool), Name>,
    /// For each symbol, the patterns that can end with it. Filled on first use.
    candidates: Vec<Option<Box<[usize]>>>,
    meanings: Vec<Rc<[Meaning]>>,
}

impl<'a> Names<'a> {
    pub fn new(model: &'a Model) -> Self {
        let mut names = Self {
            model,
            words: Vec::new(),
            tags: Vec::new(),
            roots: FxHashMap::default(),
            files: FxHashMap::default(),
            symbols: FxHashMap::default(),
            entries: vec![Entry::default(); Name::UNKNOWN.index() + 1],
            children: FxHashMap::default(),
            candidates: Vec::new(),
            meanings: vec![Rc::new([]), Rc::new([])],
        };
        for word in [
            "",
            "[]",
            "()",
            DEFAULT_EXPORT,
            STATUS,
            "<keys>",
            "<found>",
            "<bound>",
        ] {
            names.symbol(word);
        }
        names.entries[Name::ROOT.index()].resolved = true;
        names
    }

    pub fn symbol(&mut self, word: &str) -> Symbol {
        if let Some(symbol) = self.symbols.get(word) {
            return *symbol;
        }
        let (symbol, word) = (Symbol::new(self.words.len()), Arc::<str>::from(word));
        self.words.push((word.clone(), hash_text(&word)));
        self.candidates.push(None);
        self.symbols.insert(word, symbol);
        symbol
    }

    pub fn word(&self, symbol: Symbol) -> &Arc<str> {
        &self.words[symbol.index()].0
    }

    pub fn hash(&self, symbol: Symbol) -> Hash64 {
        self.words[symbol.index()].1
    }

    pub fn symbols_of(&mut self, file: u32, identifiers: &[Arc<str>]) -> Rc<[Symbol]> {
        if let Some(known) = self.files.get(&file) {
            return known.clone();
        }
        let symbols: Rc<[Symbol]> = identifiers.iter().map(|it| self.symbol(it)).collect();
        self.files.insert(file, symbols.clone());
        symbols
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn entry(&self, name: Name) -> Entry {
        self.entries[name.index()]
    }

    pub fn last_word(&self, name: Name) -> &str {
        self.word(self.entry(name).symbol)
    }

    /// A name that has no parent, and equals only those with the same tag.
    pub fn root(&mut self, tag: Hash64) -> Name {
        *self.roots.entry(tag).or_insert_with(|| {
            self.tags.push(tag);
            self.entries.push(Entry {
                tag: u32::try_from(self.tags.len()).unwrap_or(u32::MAX),
                ..Entry::default()
            });
            Name::new(self.entries.len() - 1)
        })
    }

    pub fn tag(&self, name: Name) -> Option<Hash64> {
        Some(self.tags[(self.entry(name).tag as usize).checked_sub(1)?])
    }

    /// A hash of the name that is the same in every thread's table.
    pub fn fingerprint(&self, name: Name) -> Hash64 {
        match self.entry(name) {
            entry if entry.length == 0 => self.tag(name).unwrap_or(name.0.into()),
            entry => {
                let word = self.hash(entry.symbol) ^ u64::from(entry.called);
                mix(self.fingerprint(entry.parent), word)
            }
        }
    }

    /// The name of a member, after aliases.
    pub fn member(&mut self, parent: Name, symbol: Symbol) -> Name {
        let is_lost = parent == Name::NONE || self.entry(parent).length >= MAXIMUM_SEGMENTS;
        let name = self.child(if is_lost { Name::UNKNOWN } else { parent }, symbol, false);
        self.unalias(name)
    }

    /// The name of what calling `callee` returns.
    pub fn result(&mut self, callee: Name) -> Name {
        match self.entry(callee) {
            entry if entry.length == 0 => Name::NONE,
            entry => self.child(entry.parent, entry.symbol, true),
        }
    }

    /// Interns a dotted name. `.` and `/` separate its parts. A leading `.` marks a module of the
    /// project, which anchored patterns must not mistake for a library.
    pub fn dotted(&mut self, spelling: &str) -> Name {
        let start = if spelling.starts_with('.') {
            Name::UNKNOWN
        } else {
            Name::ROOT
        };
        let words = spelling.split(['.', '/']).filter(|word| !word.is_empty());
        words.fold(start, |parent, word| {
            let symbol = self.symbol(word);
            self.member(parent, symbol)
        })
    }

    /// Extends a path to data. At the length limit it stays as it is.
    pub fn extend(&mut self, path: Name, symbol: Symbol, called: bool) -> Name {
        match self.entry(path).length {
            MAXIMUM_SEGMENTS.. => path,
            _ => self.child(path, symbol, called),
        }
    }

    pub fn child(&mut self, parent: Name, symbol: Symbol, called: bool) -> Name {
        let (above, new) = (self.entry(parent), Name::new(self.entries.len()));
        let is_wanted = |entry: Entry| (entry.symbol, entry.called) == (symbol, called);
        let name = if above.first_child == Name::NONE {
            self.entries[parent.index()].first_child = new;
            new
        } else if is_wanted(self.entry(above.first_child)) {
            above.first_child
        } else {
            *self.children.entry((parent, symbol, called)).or_insert(new)
        };
        if name == new {
            self.entries.push(Entry {
                parent,
                symbol,
                called,
                resolved: above.resolved,
                length: above.length + 1,
                ..Entry::default()
            });
        }
        name
    }

    fn unalias(&mut self, name: Name) -> Name {
        let meanings = self.meanings(name);
        let alias = meanings.iter().find_map(|meaning| match meaning.role {
            Role::Alias(alias) => Some(&self.model.aliases[alias]),
            _ => None,
        });
        let Some(target) = alias else { return name };
        let words = target.split(['.', '/']).filter(|word| !word.is_empty());
        words.fold(Name::ROOT, |parent, word| {
            let symbol = self.symbol(word.trim_end_matches("()"));
            self.child(parent, symbol, word.ends_with("()"))
        })
    }

    pub fn starts_with(&self, mut name: Name, start: Name) -> bool {
        let length = self.entry(start).length;
        while self.entry(name).length > length {
            name = self.entry(name).parent;
        }
        name == start
    }

    /// The segments of a name, from first to last.
    pub fn segments(&self, name: Name) -> Vec<Entry> {
        let chain = std::iter::successors(Some(self.entry(name)), |it| Some(self.entry(it.parent)));
        let mut segments: Vec<_> = chain.take_while(|entry| entry.length > 0).collect();
        segments.reverse();
        segments
    }

    /// The last few segments, for a message.
    pub fn spell(&self, name: Name) -> String {
        let segments = self.segments(name);
        let shown = segments[segments.len().saturating_sub(3)..]
            .iter()
            .map(|entry| {
                let word: String = self.word(entry.symbol).chars().take(60).collect();
                word + if entry.called { "()" } else { "" }
            });
        shown.collect::<Vec<_>>().join(".")
    }

    pub fn meanings(&mut self, name: Name) -> Rc<[Meaning]> {
        if self.entry(name).meanings == MeaningsId::NOT_ASKED {
            self.entries[name.index()].meanings = self.find_meanings(name);
        }
        self.meanings[self.entry(name).meanings.index()].clone()
    }

    fn find_meanings(&mut self, name: Name) -> MeaningsId {
        let (model, symbol) = (self.model, self.entry(name).symbol);
        let word = &self.words[symbol.index()].0;
        let candidates = self.candidates[symbol.index()].get_or_insert_with(|| {
            let globs = model.ending_in_glob.iter();
            let globs = globs.filter(|it| model.patterns[**it].0.last().matches(word));
            let exact = model.by_last_segment.get(&**word).into_iter().flatten();
            exact.chain(globs).copied().collect()
        });
        if candidates.is_empty() || name == Name::NONE {
            return MeaningsId::NONE;
        }
        let mut found = Vec::new();
        for &candidate in self.candidates[symbol.index()].iter().flatten() {
            let (pattern, role) = &model.patterns[candidate];
            let meaning = Meaning {
                role: *role,
                anchored: pattern.anchored,
                called: pattern.last().called,
            };
            if self.matches(pattern, name) && !found.contains(&meaning) {
                found.push(meaning);
            }
        }
        if found.is_empty() {
            return MeaningsId::NONE;
        }
        self.meanings.push(found.into());
        MeaningsId::new(self.meanings.len() - 1)
    }

    /// Whether the pattern matches, given that its last segment does. A class's name also matches
    /// its instances.
    fn matches(&self, pattern: &NamePattern, name: Name) -> bool {
        let mut name = self.entry(name).parent;
        for segment in pattern.segments.iter().rev().skip(1) {
            let entry = self.entry(name);
            let word = self.word(entry.symbol);
            let call_agrees = segment.called == entry.called
                || segment.is_glob()
                || word.starts_with(char::is_uppercase);
            if entry.length == 0 || !call_agrees || !segment.matches(word) {
                return false;
            }
            name = entry.parent;
        }
        !pattern.anchored || name == Name::ROOT
    }

    /// Whether any rule mentions `parent.symbol` or a name below it. This tells a wildcard import
    /// or a built-in from an unknown variable.
    pub fn is_known(&mut self, parent: Name, symbol: Symbol) -> bool {
        let (entry, word) = (self.entry(parent), &**self.word(symbol));
        let start = match entry.length {
            0 => Some((word.into(), "".into())),
            1 => Some((self.last_word(parent).into(), word.into())),
            _ => None,
        };
        start.is_some_and(|start| self.model.known_starts.contains(&start)) || {
            let name = self.child(parent, symbol, false);
            self.meanings(name).iter().any(|meaning| meaning.anchored)
        }
    }
}
