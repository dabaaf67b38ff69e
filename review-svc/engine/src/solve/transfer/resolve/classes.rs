//! Classes: their bases and their methods.

use std::rc::Rc;

use crate::Span;
use crate::ir::{FunctionKind, Slot};
use crate::solve::domain::{Ancestry, Name, Routine, Symbol, Target, Value, ValueData};
use crate::solve::transfer::Task;
use crate::solve::transfer::interpreter::Interpreter;
use crate::solve::transfer::shared_state::Store;

impl Interpreter<'_, '_> {
    pub(in crate::solve::transfer) fn ancestry(&mut self, class: Routine) -> Rc<Ancestry> {
        if let Some(known) = self.lookups.ancestries.get(&class) {
            return known.clone();
        }
        // While a class's bases are being resolved, it inherits nothing.
        let key = self.program.key(class);
        let function = self.program.function(class);
        let has_bases = (!function.decorators.is_empty() || function.part_of.is_some())
            && *self.task != Task::Ancestry(key);
        let found = has_bases.then(|| self.task_summary(&Task::Ancestry(key), class));
        let ancestry = match found.flatten() {
            Some(summary) => summary.ancestry.clone(),
            None => Rc::new(Ancestry {
                classes: vec![class],
                external: Vec::new(),
            }),
        };
        self.lookups.ancestries.insert(class, ancestry.clone());
        ancestry
    }

    /// The body of [`Task::Ancestry`].
    pub(in crate::solve::transfer) fn find_ancestry(&mut self, class: Routine) -> Ancestry {
        let (mut classes, mut external) = (vec![class], Vec::new());
        let program = self.program;
        let written = program.function(class).decorators.iter();
        let mut bases: Vec<_> = written.map(|it| self.evaluate(*it)).collect();
        let parts = program.parts(class);
        for &part in parts.iter().filter(|it| **it != class) {
            let written = program.function(part).decorators.iter();
            bases.extend(written.map(|it| self.declared_type(part, *it)));
        }
        for base in bases {
            if let Target::Class(base) = base.target {
                let inherited = self.ancestry(base);
                classes.extend(&inherited.classes);
                external.extend(&inherited.external);
            }
            if self.names.entry(base.name).resolved {
                external.push(self.names.result(base.name));
            }
        }
        self.spend(classes.len() + external.len() + parts.len());
        let (mut classes, external) = (without_repeats(classes), without_repeats(external));
        for ancestor in &classes[1..] {
            let subclass = Value::named(Name::NONE, Target::Class(class));
            self.add_entry(Store::Subclasses(*ancestor), subclass);
        }
        // A partial class's other parts come before its bases, but are not its superclasses.
        classes.splice(1..1, parts.iter().copied().filter(|it| *it != class));
        Ancestry { classes, external }
    }

    /// An instance of the class. It is named after the library classes that it extends, so that
    /// their rules apply.
    pub(in crate::solve::transfer) fn instance(&mut self, class: Routine) -> Value {
        let (ancestry, own) = (self.ancestry(class), self.routine_name(class));
        let own = self.names.result(own);
        let name = ancestry.external.first().copied().unwrap_or(own);
        let second_name = ancestry
            .external
            .last()
            .copied()
            .filter(|last| *last != name)
            .unwrap_or_default();
        ValueData {
            name,
            second_name,
            target: Target::Instance(class),
            ..ValueData::default()
        }
        .into()
    }

    pub(in crate::solve::transfer) fn as_base(&mut self, mut receiver: Value) -> Value {
        let class = self
            .program
            .enclosing(self.frame.routine)
            .find_map(|it| self.program.owner(it));
        let base = class.and_then(|class| {
            let own = self.program.parts(class).len().max(1);
            self.ancestry(class).classes.get(own).copied()
        });
        receiver.edit().target = base.map_or(Target::None, Target::Instance);
        receiver
    }

    /// The method of `class` that the current code is inside.
    pub(in crate::solve::transfer) fn method_around(&self, class: Routine) -> Option<Routine> {
        let mut enclosing = self.program.enclosing(self.frame.routine);
        let method = enclosing.find(|it| self.program.owner(*it) == Some(class));
        method.filter(|it| self.program.function(*it).has_receiver)
    }

    pub(in crate::solve::transfer) fn implicit_receiver(
        &mut self,
        class: Routine,
        span: Span,
    ) -> Value {
        match self.method_around(class) {
            Some(method) => self.read_outer(method, Slot(0), span),
            None => self.instance(class),
        }
    }

    /// The receiver of the nearest enclosing class that has or inherits this member.
    pub(in crate::solve::transfer) fn inheriting_receiver(
        &mut self,
        symbol: Symbol,
        span: Span,
    ) -> Option<Value> {
        let program = self.program;
        self.frame.file.lowered.implicit_receiver.then_some(())?;
        let (enclosing, word) = (
            program.enclosing(self.frame.routine),
            self.names.hash(symbol),
        );
        let mut classes = enclosing.filter(|it| program.function(*it).kind == FunctionKind::Class);
        let class = classes.find(|class| {
            self.ancestry(*class).classes.iter().any(|it| {
                !program.methods(*it, word).is_empty()
                    || program.class_variable(*it, word).is_some()
            })
        })?;
        Some(self.implicit_receiver(class, span))
    }

    /// The nearest definition of a method, among the overloads that take this many arguments.
    pub(in crate::solve::transfer) fn find_method(
        &mut self,
        class: Routine,
        symbol: Symbol,
        arguments: Option<usize>,
    ) -> Vec<Routine> {
        let (program, word) = (self.program, self.names.hash(symbol));
        let ancestry = self.ancestry(class);
        self.spend(ancestry.classes.len() / 8);
        let mut defined = ancestry
            .classes
            .iter()
            .map(|it| program.methods(*it, word))
            .filter(|it| !it.is_empty())
            .peekable();
        let nearest = defined.peek().and_then(|it| it.last()).copied();
        if !program.file(class).lowered.implicit_receiver {
            let getter = defined
                .next()
                .into_iter()
                .flatten()
                .find(|it| program.function(**it).kind == FunctionKind::Getter);
            return getter.copied().or(nearest).into_iter().collect();
        }
        let fits = |method: &&Routine| {
            let function = program.function(**method);
            arguments == Some(function.parameters.len() - usize::from(function.has_receiver))
        };
        let mut fitting = defined.map(|it| it.iter().filter(fits).copied().collect::<Vec<_>>());
        fitting
            .find(|it| !it.is_empty())
            .unwrap_or_else(|| nearest.into_iter().collect())
    }
}

fn without_repeats<T: Copy + Eq + std::hash::Hash>(mut items: Vec<T>) -> Vec<T> {
    let mut seen = rustc_hash::FxHashSet::default();
    items.retain(|it| seen.insert(*it));
    items
}
