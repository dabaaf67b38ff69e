//! Reads and writes of variables, and assignment to every kind of target.

use super::Solver;
use super::names::{Name, Symbol};
use super::program::Routine;
use super::trace::Event;
use super::value::{Constant, Target, Value};
use crate::Span;
use crate::ir::{FunctionKind, NodeId, Op, Passing, Slot};
use crate::rules::model::Role;

impl Solver<'_> {
    pub(super) fn read_local(&mut self, slot: Slot, span: Span) -> Value {
        let variable = &self.frame.function.variables[slot.index()];
        match self.frame.environment.get(slot).cloned() {
            Some(value) if variable.assigned_by_inner => self.force(value.softened(), span),
            Some(value) => self.force(value, span),
            None => self.unassigned(self.frame.routine, slot, span),
        }
    }

    pub(super) fn read_outer(&mut self, owner: Routine, slot: Slot, span: Span) -> Value {
        if owner == self.frame.routine {
            return self.read_local(slot, span);
        }
        let variable = &self.program.function(owner).variables[slot.index()];
        let Some(mut value) = self.states[owner.index()].environment.get(slot).cloned() else {
            return self.unassigned(owner, slot, span);
        };
        if variable.assigned_by_inner && !value.is_tainted() && value.name == Name::NONE {
            value = value.with_taints([self.unknown_taint(Name::NONE, span)]);
        }
        // The function may run at a time when the variable holds another of its values.
        let is_settled = variable.assignments <= 1 && !variable.assigned_by_inner;
        self.force(if is_settled { value } else { value.softened() }, span)
    }

    /// A variable with no value here has its declared type, or else shadows nothing yet.
    fn unassigned(&mut self, owner: Routine, slot: Slot, span: Span) -> Value {
        let variable = &self.program.function(owner).variables[slot.index()];
        let symbol = self.program.file(owner).symbol(variable.name);
        let Some(declared) = variable.declared_type else {
            // Looking for it as a member of its class would only lead back here.
            let is_member = self.program.function(owner).kind == FunctionKind::Class
                && self.program.file(owner).lowered.implicit_receiver;
            return if is_member || self.program.parent(owner).is_none() {
                self.read_global(symbol, span)
            } else {
                self.read_free(symbol, span)
            };
        };
        let name = self.names.member(Name::UNKNOWN, symbol);
        let value = self.unknown(name, span);
        // A type may be named like its variable, and must then not be asked for its own type.
        if matches!(self.program.file(owner).lowered.node(declared).op, Op::Local(it) if it == slot)
            || self.depth > 2000
        {
            return value;
        }
        let declared = match owner == self.frame.routine {
            true => self.evaluate(declared),
            false => self.within(owner, |this| this.evaluate(declared)),
        };
        self.with_type(value, &declared)
    }

    pub(super) fn write_local(&mut self, slot: Slot, mut value: Value) {
        if let Some(declared) = self.frame.function.variables[slot.index()].declared_type {
            let declared = self.evaluate(declared);
            value = self.with_type(value, &declared);
        }
        self.frame.environment.set(slot, Some(value));
    }

    /// An inner function may run any number of times, so what it writes joins what is there.
    pub(super) fn write_outer(&mut self, owner: Routine, slot: Slot, value: Value) {
        self.spend(value.weight());
        let environment = match owner == self.frame.routine {
            true => &mut self.frame.environment,
            false => &mut self.states[owner.index()].environment,
        };
        let joined = super::control::join_optional(environment.get(slot).cloned(), value.clone());
        environment.set(slot, Some(joined));
        if owner != self.frame.routine
            && value.is_followed()
            && self.program.parent(owner).is_some()
        {
            let writes = &mut self.frame.summary.outer_writes;
            match writes
                .iter_mut()
                .find(|write| (write.0, write.1) == (owner, slot))
            {
                Some(write) => write.2 = write.2.join(&value),
                None => writes.push((owner, slot, value)),
            }
        }
    }

    /// A declared type names the value for the rules, and one that holds only numbers makes it safe.
    pub(super) fn with_type(&mut self, mut value: Value, declared: &Value) -> Value {
        if let Target::Class(class) = declared.target {
            if !matches!(value.target, Target::Instance(_) | Target::Function(_)) {
                let instance = self.instance(class);
                let data = value.edit();
                (data.target, data.also) = (instance.target, instance.name);
            }
            value = self.sanitize_as(class, value);
        } else if declared.name != Name::NONE
            && let name = self.names.result(declared.name)
            && name != value.also
        {
            // Of the names so far, the one that starts at a known type says more.
            let is_known = |name| self.names.entry(name).resolved;
            let data = value.edit();
            if is_known(data.also) && !is_known(data.name) {
                data.name = data.also;
            }
            data.also = name;
        }
        for meaning in self.names.meanings(declared.name).iter() {
            if let Role::Sanitizer(sanitizer) = meaning.role {
                value = self.sanitize(value, sanitizer);
            }
        }
        value
    }

    /// An assignment in the code: it is checked against the sinks, and is a step in traces.
    pub(super) fn assign(&mut self, target: NodeId, mut value: Value, source: Option<NodeId>) {
        let file = self.frame.file;
        let node = file.lowered.node(target);
        let at = (
            source.map_or(node.span, |it| file.lowered.node(it).span),
            source,
        );
        let nothing = self.nothing.clone();
        let (object, key, symbol) = match &node.op {
            Op::List(items) => return self.destructure_list(items, &value, node.span),
            Op::Map(entries) => return self.destructure_map(entries, &value, node.span),
            Op::Marked(_, inner) => return self.assign(*inner, value, source),
            Op::Local(slot) => (
                None,
                nothing,
                file.symbol(self.frame.function.variables[slot.index()].name),
            ),
            Op::Outer(owner, slot) => {
                let variable = &file.lowered.functions[owner.index()].variables[slot.index()];
                (None, nothing, file.symbol(variable.name))
            }
            Op::Member(_, name) => (None, nothing, file.symbol(*name)),
            Op::Free(name) => (
                Some(Value::named(Name::ROOT, Target::None)),
                nothing,
                file.symbol(*name),
            ),
            Op::Field(object, name) => (Some(self.evaluate(*object)), nothing, file.symbol(*name)),
            Op::Index(object, key) => {
                let (object, key) = (self.evaluate(*object), self.evaluate(*key));
                let symbol = self.key_symbol(&key).unwrap_or(Symbol::ELEMENT);
                (Some(object), key, symbol)
            }
            _ => return self.store(target, value),
        };
        match &object {
            Some(object) => self.check_assignment(object, symbol, &key, &value, at),
            None => self.check_stored(symbol, &value, at.0),
        }
        if !value.taints.is_empty() && !self.names.word(symbol).starts_with(['<', '[']) {
            let place = self.place(node.span);
            for taint in &mut value.edit().taints {
                taint.trace = self
                    .traces
                    .step(taint.trace, place, Event::Assigned(symbol));
            }
        }
        match node.op {
            Op::Local(slot) => {
                let parameters = &self.frame.function.parameters;
                self.frame
                    .mutated
                    .retain(|position| parameters[*position].slot != slot);
                self.write_local(slot, value);
            }
            _ => self.store(target, value),
        }
    }

    fn destructure_list(&mut self, targets: &[crate::ir::Argument], value: &Value, span: Span) {
        let mut is_placed = true;
        for (position, target) in (0..).zip(targets) {
            is_placed &= target.passing == Passing::Position;
            let part = match target.passing {
                Passing::Position if is_placed => {
                    self.read_index(value, &Constant::Integer(position).into(), span)
                }
                Passing::Position => self.element(value, span),
                _ => super::shape::Shape::list_of(self.element(value, span)).into(),
            };
            self.assign(target.value, part, None);
        }
    }

    fn destructure_map(&mut self, targets: &[(Option<NodeId>, NodeId)], value: &Value, span: Span) {
        for &(key, target) in targets {
            let part = match key.map(|key| self.evaluate(key)) {
                Some(key) => self.read_index(value, &key, span),
                None => value.clone(),
            };
            self.assign(target, part, None);
        }
    }

    /// Puts a changed value back where it was read from. Values are copied and never shared, so
    /// a change to a part is a change to each container on the way to it.
    pub(super) fn store(&mut self, place: NodeId, value: Value) {
        let file = self.frame.file;
        let node = file.lowered.node(place);
        match &node.op {
            Op::Local(slot) => self.store_variable(self.frame.routine, *slot, value),
            Op::Outer(owner, slot) => self.store_variable(file.routine(*owner), *slot, value),
            Op::Super(inner) | Op::Typed(inner, _) | Op::Marked(_, inner) => {
                self.store(*inner, value)
            }
            Op::Member(class, name) => {
                let class = file.routine(*class);
                let mut receiver = self.implicit_receiver(class, node.span);
                self.write_field(&mut receiver, file.symbol(*name), value);
                if let Some(method) = self.method_around(class) {
                    self.store_variable(method, Slot(0), receiver);
                }
            }
            Op::Field(object, name) if self.is_place(*object) => {
                let mut container = self.evaluate(*object);
                self.write_field(&mut container, file.symbol(*name), value);
                self.store(*object, container);
            }
            Op::Index(object, key) if self.is_place(*object) => {
                let (mut container, key) = (self.evaluate(*object), self.evaluate(*key));
                self.put(&mut container, &key, value);
                self.store(*object, container);
            }
            Op::Slice(parts) if self.is_place(parts[0]) => {
                let (mut container, element) =
                    (self.evaluate(parts[0]), self.element(&value, node.span));
                container.edit_shape().overwrite_any(element);
                self.store(parts[0], container);
            }
            _ => {}
        }
    }

    fn store_variable(&mut self, owner: Routine, slot: Slot, value: Value) {
        self.spend(value.weight() / 8);
        if owner != self.frame.routine {
            return self.write_outer(owner, slot, value);
        }
        let function = self.frame.function;
        if let Some(position) = function.parameters.iter().position(|it| it.slot == slot)
            && function.variables[slot.index()].assignments <= 1
            && !self.frame.mutated.contains(&position)
        {
            self.frame.mutated.push(position);
        }
        self.frame.environment.set(slot, Some(value));
    }

    /// Whether the node is a variable or a short path from one, which can be read again freely.
    pub(super) fn is_place(&self, mut node: NodeId) -> bool {
        for _ in 0..6 {
            node = match self.frame.file.lowered.node(node).op {
                Op::Local(_) | Op::Outer(..) | Op::Member(..) => return true,
                Op::Field(inner, _) | Op::Index(inner, _) | Op::Super(inner) => inner,
                Op::Typed(inner, _) | Op::Marked(_, inner) => inner,
                _ => return false,
            };
        }
        false
    }
}
