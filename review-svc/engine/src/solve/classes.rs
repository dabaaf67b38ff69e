//! Classes: their bases, their methods, and what their fields hold.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Solver;
use super::control::join_optional;
use super::names::{Name, Symbol};
use super::program::Routine;
use super::taint::{DERIVED, Origin, Taint};
use super::value::{Constant, Data, Target, Value};
use crate::Span;
use crate::ir::{FunctionKind, Slot};
use crate::rules::model::context;

const MAXIMUM_ANCESTORS: usize = 24;
/// A call is followed into this many overrides, and a field read into this many writers.
const MAXIMUM_ALTERNATIVES: usize = 8;

#[derive(Default)]
pub struct Classes {
    lineages: FxHashMap<Routine, Rc<Lineage>>,
    subclasses: FxHashMap<Routine, Vec<Routine>>,
    /// Everything that a class's methods assign to a field.
    fields: FxHashMap<(Routine, Symbol), Value>,
}

#[derive(Default)]
pub struct Lineage {
    /// The class and its ancestors in the project, nearest first.
    pub classes: Vec<Routine>,
    /// Its ancestors in libraries.
    pub external: Vec<Name>,
}

impl Solver<'_> {
    pub(super) fn lineage(&mut self, class: Routine) -> Rc<Lineage> {
        if let Some(known) = self.classes.lineages.get(&class) {
            return known.clone();
        }
        // A class that inherits from itself finds this entry.
        let alone = || Lineage {
            classes: vec![class],
            external: Vec::new(),
        };
        self.classes.lineages.insert(class, Rc::new(alone()));
        let mut lineage = alone();
        self.depth += 8;
        if let Some(parent) = self.program.parent(class) {
            self.ensure(self.program.file(parent).top_level);
        }
        for &base in &self.program.function(class).decorators {
            let base = self.within(class, |this| this.evaluate(base));
            if let Target::Class(base) = base.target {
                let inherited = self.lineage(base);
                lineage
                    .classes
                    .extend(inherited.classes.iter().filter(|it| **it != class));
                lineage.external.extend(&inherited.external);
            }
            if self.names.entry(base.name).resolved {
                lineage.external.push(self.names.result(base.name));
            }
        }
        self.depth -= 8;
        lineage.classes.truncate(MAXIMUM_ANCESTORS);
        lineage.external.truncate(MAXIMUM_ANCESTORS);
        for ancestor in &lineage.classes[1..] {
            self.classes
                .subclasses
                .entry(*ancestor)
                .or_default()
                .push(class);
        }
        let lineage = Rc::new(lineage);
        self.classes.lineages.insert(class, lineage.clone());
        lineage
    }

    /// An instance is named after the library classes that it extends, whose members it has.
    pub(super) fn instance(&mut self, class: Routine) -> Value {
        let (lineage, own) = (self.lineage(class), self.routine_name(class));
        let own = self.names.result(own);
        let name = lineage.external.first().copied().unwrap_or(own);
        let also = lineage
            .external
            .last()
            .copied()
            .filter(|last| *last != name)
            .unwrap_or_default();
        Data {
            name,
            also,
            target: Target::Instance(class),
            ..Data::default()
        }
        .into()
    }

    pub(super) fn as_base(&mut self, mut receiver: Value) -> Value {
        let class = self
            .program
            .enclosing(self.frame.routine)
            .find_map(|it| self.program.owner(it));
        let base = class.and_then(|class| self.lineage(class).classes.get(1).copied());
        receiver.edit().target = base.map_or(Target::None, Target::Instance);
        receiver
    }

    /// The method of `class` that the current code is inside.
    pub(super) fn method_around(&self, class: Routine) -> Option<Routine> {
        let mut enclosing = self.program.enclosing(self.frame.routine);
        let method = enclosing.find(|it| self.program.owner(*it) == Some(class));
        method.filter(|it| self.program.function(*it).has_receiver)
    }

    pub(super) fn implicit_receiver(&mut self, class: Routine, span: Span) -> Value {
        match self.method_around(class) {
            Some(method) => self.read_outer(method, Slot(0), span),
            None => self.instance(class),
        }
    }

    /// The receiver of the nearest enclosing class that has or inherits this member.
    pub(super) fn inheriting_receiver(&mut self, symbol: Symbol, span: Span) -> Option<Value> {
        let program = self.program;
        self.frame.file.lowered.implicit_receiver.then_some(())?;
        let enclosing = program.enclosing(self.frame.routine);
        let mut classes = enclosing.filter(|it| program.function(*it).kind == FunctionKind::Class);
        let class = classes.find(|class| {
            self.lineage(*class).classes.iter().any(|it| {
                program.methods.contains_key(&(*it, symbol))
                    || program.class_variables.contains_key(&(*it, symbol))
            })
        })?;
        Some(self.implicit_receiver(class, span))
    }

    /// The nearest definition of a method, among the overloads that take this many arguments.
    pub(super) fn find_method(
        &mut self,
        class: Routine,
        symbol: Symbol,
        arguments: Option<usize>,
    ) -> Vec<Routine> {
        let program = self.program;
        let lineage = self.lineage(class);
        let mut defined = lineage
            .classes
            .iter()
            .filter_map(|it| program.methods.get(&(*it, symbol)))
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
        let mut fitting = defined.map(|it| {
            it.iter()
                .filter(fits)
                .take(MAXIMUM_ALTERNATIVES)
                .copied()
                .collect::<Vec<_>>()
        });
        fitting
            .find(|it| !it.is_empty())
            .unwrap_or_else(|| nearest.into_iter().collect())
    }

    /// What a call may run: the method, or if that is abstract, its overrides.
    pub(super) fn dispatch(
        &mut self,
        class: Routine,
        symbol: Symbol,
        arguments: usize,
    ) -> Vec<Routine> {
        let mut methods = self.find_method(class, symbol, Some(arguments));
        methods.retain(|method| !self.is_abstract(*method));
        if self.program.function(class).structural {
            return self.implementations(class, symbol);
        } else if methods.is_empty() {
            return self.overrides(class, symbol, arguments);
        }
        methods
    }

    pub(super) fn overrides(
        &mut self,
        class: Routine,
        symbol: Symbol,
        arguments: usize,
    ) -> Vec<Routine> {
        let subclasses = self.classes.subclasses.get(&class).map_or(&[][..], |it| it);
        self.steps_left[self.frame.file_index as usize] -=
            isize::try_from(subclasses.len() / 8).unwrap_or(0);
        let overriding = subclasses
            .iter()
            .filter(|it| self.program.methods.contains_key(&(**it, symbol)));
        let overriding: Vec<_> = overriding.take(MAXIMUM_ALTERNATIVES).copied().collect();
        let mut methods = Vec::new();
        for subclass in overriding {
            methods.extend(self.find_method(subclass, symbol, Some(arguments)));
        }
        methods.retain(|method| !self.is_abstract(*method));
        methods
    }

    /// The method in each class that has all the methods of a structural interface.
    fn implementations(&mut self, interface: Routine, symbol: Symbol) -> Vec<Routine> {
        let program = self.program;
        let lineage = self.lineage(interface);
        let required = || {
            lineage
                .classes
                .iter()
                .flat_map(|it| &program.children[it.index()])
        };
        let mut methods = Vec::new();
        for &class in program.definers.get(&symbol).into_iter().flatten() {
            if methods.len() == MAXIMUM_ALTERNATIVES || !self.spend(1) {
                break;
            }
            let has = |wanted: &Routine| {
                let found = self.find_method(class, program.name(*wanted), None);
                let count = |it: &Routine| program.function(*it).parameters.len();
                found.first().map(count) == Some(count(wanted))
            };
            if !program.function(class).structural && required().all(has) {
                methods.extend(self.find_method(class, symbol, None));
            }
        }
        methods
    }

    /// A method that only throws, or does nothing, is there to be overridden.
    fn is_abstract(&self, method: Routine) -> bool {
        use crate::ir::Op;
        let (function, lowered) = (
            self.program.function(method),
            self.program.file(method).lowered,
        );
        let Some(body) = function.body else {
            return true;
        };
        let statements = match &lowered.node(body).op {
            Op::Block(statements) if statements.len() > 2 || statements.is_empty() => return false,
            Op::Block(statements) => statements,
            _ => std::slice::from_ref(&body),
        };
        let is_inert = |it: &_| {
            matches!(
                lowered.node(*it).op,
                Op::Throw(_) | Op::Nothing | Op::Text(_)
            )
        };
        function.kind != FunctionKind::Constructor && statements.iter().all(is_inert)
    }

    pub(super) fn note_field(&mut self, class: Routine, symbol: Symbol, value: &Value) {
        let known = self.classes.fields.remove(&(class, symbol));
        self.classes
            .fields
            .insert((class, symbol), join_optional(known, value.clone()));
    }

    /// A field as the whole class uses it. `fallback` is the read with nothing known of the class.
    pub(super) fn class_field(
        &mut self,
        class: Routine,
        symbol: Symbol,
        fallback: Value,
        span: Span,
    ) -> Value {
        let program = self.program;
        let (mut known, mut is_declared, mut is_written) = (None, false, false);
        for &ancestor in &self.lineage(class).classes {
            let writers = program.field_writers.get(&(ancestor, symbol));
            for &writer in writers.into_iter().flatten().take(MAXIMUM_ALTERNATIVES) {
                is_written |= !self.ensure(writer)
                    || program.function(writer).kind != FunctionKind::Constructor;
            }
            if let Some(written) = self.classes.fields.get(&(ancestor, symbol)) {
                known = Some(join_optional(known, written.clone()));
            }
            if !is_declared && let Some(&slot) = program.class_variables.get(&(ancestor, symbol)) {
                is_declared = true;
                self.ensure(ancestor);
                let variable = &program.function(ancestor).variables[slot.index()];
                if variable.assignments == 0 && variable.declared_type.is_none() {
                    continue;
                }
                let value = self.read_outer(ancestor, slot, span);
                // A field that is declared to hold a number holds one, whatever filled the object.
                if variable.assignments == 0
                    && matches!(value.taints[..], [only] if only.safe == context::ALL)
                {
                    return fallback.map_taints(&mut |taint| taint.safe = context::ALL);
                }
                if variable.fixed && variable.assignments > 0 && value.shape.is_none() {
                    return value;
                }
                known = Some(match known {
                    Some(mut written) if variable.assignments == 0 => {
                        let data = written.edit();
                        (data.also, data.target) = (
                            value.also,
                            if value.target == Target::None {
                                data.target
                            } else {
                                value.target
                            },
                        );
                        written
                    }
                    known => join_optional(known, value),
                });
            }
        }
        let Some(known) = known else { return fallback };
        let is_filled = match (&known.constant, &known.shape) {
            (_, Some(shape)) => shape.parts().next().is_some() && !is_written,
            (Constant::Null, _) => false,
            (Constant::Text(text), _) => !text.is_empty(),
            (Constant::Unknown, _) => known.name != Name::NONE,
            _ => true,
        };
        if is_filled && !known.is_tainted() {
            return known.softened();
        }
        self.merge_field(&known, fallback, span)
    }

    /// What other calls stored is not this caller's data, so the read keeps its own taints. It
    /// takes on what all the writers did to theirs, and any source that they read.
    fn merge_field(&mut self, known: &Value, fallback: Value, span: Span) -> Value {
        let stored = known.all_taints();
        let foreign = || stored.iter().filter(|taint| !taint.is_source());
        let safe = foreign()
            .map(|taint| taint.safe)
            .reduce(|all, safe| all & safe)
            .unwrap_or(0);
        let flags = foreign().fold(0, |all, taint| all | taint.flags) & super::taint::FORMS;
        let mut taints = fallback.taints.clone();
        if taints.is_empty() {
            taints.push(self.unknown_taint(fallback.name, span));
        }
        let adjust = |taint: Taint| match taint.origin {
            Origin::Source(_) => taint,
            _ if safe == context::ALL => Taint {
                safe,
                flags: taint.flags | DERIVED,
                ..taint
            },
            _ => Taint {
                safe: taint.safe | safe,
                flags: taint.flags | flags,
                ..taint
            },
        };
        let is_telling =
            self.names.entry(known.name).resolved || self.names.entry(known.name).length > 1;
        let data = Data {
            constant: if known.texts().is_empty() {
                Constant::Unknown
            } else {
                known.constant.clone()
            },
            soft: true,
            name: if is_telling {
                known.name
            } else {
                fallback.name
            },
            also: if known.also == Name::NONE {
                fallback.name
            } else {
                known.also
            },
            target: known.target,
            taints: taints.into_iter().map(adjust).collect(),
            ..Data::default()
        };
        Value::from(data).with_taints(stored.iter().copied().filter(Taint::is_source))
    }
}
