//! Matches the names in custom rules with the project's definitions, and records which names the
//! code uses. Everything here returns at once if there are no custom names.

use super::call_site::Call;
use super::interpreter::Interpreter;
use super::resolve::Callee;
use crate::Language;
use crate::ir::FunctionKind;
use crate::rules::uses::{self, Uses};
use crate::solve::domain::{Meaning, Name, Routine, Symbol, Target, Value};

/// How many segments a definition's qualified name may have.
const MAXIMUM_WORDS: usize = 14;

impl Interpreter<'_, '_> {
    fn has_own_names(&self) -> bool {
        !self.model.custom_names.is_empty()
    }

    fn note_use(&mut self, name: Name, how: Uses) {
        *self.uses.entry(name).or_default() |= how;
    }

    #[inline]
    pub(super) fn note_read(&mut self, value: &Value) {
        if self.has_own_names() {
            let how = match value.target {
                Target::Function(_) | Target::Method(..) => uses::READ_DEFINITION,
                _ => uses::READ,
            };
            self.note_use(value.name, how);
            self.note_use(value.second_name, how);
        }
    }

    pub(super) fn note_key(&mut self, key: Symbol) {
        if self.has_own_names() {
            let name = self.names.member(Name::UNKNOWN, key);
            self.note_use(name, uses::READ);
        }
    }

    /// Records the names by which rules can refer to the current class or function, even if no code
    /// uses them.
    pub(super) fn note_definition(&mut self) {
        if !self.has_own_names() {
            return;
        }
        let routine = self.frame.routine;
        if self.frame.function.kind == FunctionKind::Class {
            self.own_names_of(Target::Class(routine), uses::DEFINED);
            for &base in &self.ancestry(routine).external {
                self.note_use(base, uses::READ);
            }
        } else if !self.frame.function.is_namespace() {
            self.own_names_of(Target::Function(routine), uses::DEFINED);
            let mut owners = vec![self.names.dotted("<function>")];
            if let Some(class) = self.program.owner(routine) {
                owners.extend(&self.ancestry(class).external);
            }
            let symbol = self.name_of(routine);
            for owner in owners {
                let name = self.names.member(owner, symbol);
                self.note_use(name, uses::READ_DEFINITION);
            }
        }
    }

    pub(super) fn add_own_meanings(
        &mut self,
        call: &Call,
        callees: &[Callee],
        is_defined: bool,
        meanings: &mut Vec<Meaning>,
    ) {
        if !self.has_own_names() {
            return;
        }
        let how = if is_defined {
            uses::CALLED_DEFINITION
        } else {
            uses::CALLED
        };
        self.note_use(call.callee.name, how);
        self.note_use(call.callee.second_name, how);
        let mut names = self.own_names_of(call.callee.target, how);
        if !matches!(call.callee.target, Target::Class(_)) {
            for callee in callees {
                names.extend(self.own_names_of(Target::Function(callee.routine), how));
            }
        }
        self.add_meanings(&names, meanings);
    }

    pub(super) fn add_own_meanings_of(&mut self, value: &Value, meanings: &mut Vec<Meaning>) {
        if self.has_own_names() {
            self.note_read(value);
            let names = self.own_names_of(value.target, uses::READ_DEFINITION);
            self.add_meanings(&names, meanings);
        }
    }

    fn add_meanings(&mut self, names: &[Name], meanings: &mut Vec<Meaning>) {
        for name in names {
            for meaning in self.names.meanings(*name).iter() {
                if meaning.anchored
                    && !meanings
                        .iter()
                        .any(|it| it.anchored && it.role == meaning.role)
                {
                    meanings.retain(|it| it.role != meaning.role);
                    meanings.push(*meaning);
                }
            }
        }
    }

    /// The name that a custom rule gives a member of one of the project's classes.
    pub(super) fn own_member_name(&mut self, object: &Value, symbol: Symbol) -> Option<Name> {
        let (Target::Class(class) | Target::Instance(class)) = object.target else {
            return None;
        };
        self.has_own_names().then_some(())?;
        let how = match self.find_method(class, symbol, None).is_empty() {
            true => uses::READ,
            false => uses::READ_DEFINITION,
        };
        let names = self.own_names_of(Target::Method(class, symbol), how);
        names.first().copied()
    }

    fn own_names_of(&mut self, target: Target, how: Uses) -> Vec<Name> {
        match target {
            Target::Function(routine) | Target::Class(routine) => match self.program.owner(routine)
            {
                Some(class) if matches!(target, Target::Function(_)) => {
                    let symbol = self.name_of(routine);
                    self.own_names_of(Target::Method(class, symbol), how)
                }
                _ => self.declared_names(routine, None, how),
            },
            Target::Method(class, symbol) => {
                let (ancestry, member) = (self.ancestry(class), self.names.word(symbol).clone());
                let classes = ancestry.classes.iter();
                let names = classes.flat_map(|it| self.declared_names(*it, Some(&member), how));
                names.collect()
            }
            _ => Vec::new(),
        }
    }

    /// The names of a definition that custom rules mention. `Cart.add` in `shop/carts.py` is also
    /// `carts.Cart.add` and `shop.carts.Cart.add`, since the source root is not known.
    fn declared_names(&mut self, routine: Routine, member: Option<&str>, how: Uses) -> Vec<Name> {
        let (program, own) = (self.program, &self.model.custom_names);
        let (whole, lowered) = (program.name(routine), program.file(routine).lowered);
        let short = whole.rsplit('\\').next().unwrap_or(whole);
        let module = lowered.module.rsplit(['/', '.']).next().unwrap_or_default();
        let is_like = |name| match member {
            Some(member) => own.is_like(name, member),
            None => own.is_like(module, name),
        };
        if whole.is_empty() || !(is_like(short) || is_like(whole)) {
            return Vec::new();
        }
        let mut words: Vec<&str> = member.into_iter().collect();
        let named = program
            .enclosing(routine)
            .filter(|it| program.parent(*it).is_some());
        words.extend(named.flat_map(|it| program.name(it).rsplit('\\')));
        if lowered.language != Some(Language::Php) {
            words.extend(lowered.module.rsplit(['/', '.']));
        }
        words.retain(|it| !it.is_empty());
        words.truncate(MAXIMUM_WORDS);
        words.reverse();
        let shortest = 1 + usize::from(member.is_some());
        let with_backslashes: Vec<_> = std::iter::once(whole).chain(member).collect();
        let spellings = (0..(words.len() + 1).saturating_sub(shortest)).map(|at| &words[at..]);
        let mut found = Vec::new();
        for words in spellings.chain((whole != short).then_some(&with_backslashes[..])) {
            let name = words.iter().fold(Name::ROOT, |parent, word| {
                let symbol = self.names.symbol(word);
                self.names.child(parent, symbol, false)
            });
            self.note_use(name, how);
            if own.has(words) {
                found.push(name);
            }
        }
        found
    }

    /// The used names that resemble a custom name, in an order that is the same on every thread.
    pub(super) fn names_like_own(&self) -> Vec<(Name, Uses)> {
        let (names, model) = (&*self.names, self.model);
        let is_like = |(name, _): &(Name, Uses)| {
            let entry = names.entry(*name);
            entry.length > 0
                && (model.custom_names)
                    .is_like(names.last_word(entry.parent), names.word(entry.symbol))
        };
        let used = self.uses.iter().map(|it| (*it.0, *it.1));
        let mut used: Vec<_> = used.filter(is_like).collect();
        used.sort_by_cached_key(|it| names.fingerprint(it.0));
        used
    }
}
