//! Reads and writes of variables, and assignment to every kind of target.

use super::interpreter::Interpreter;
use crate::Span;
use crate::ir::{FunctionKind, NodeId, Op, Passing, Slot};
use crate::rules::model::Role;
use crate::solve::domain::{Constant, Event, Name, Routine, Shape, Symbol, Target, Value};

impl Interpreter<'_, '_> {
    pub(super) fn read_local(&mut self, slot: Slot, span: Span) -> Value {
        let variable = &self.frame.function.variables[slot.index()];
        match self.frame.environment.get(slot).cloned() {
            Some(value) if variable.assigned_by_inner => self.refresh(value.tentative()),
            Some(value) => self.refresh(value),
            None => self.read_unset(self.frame.routine, slot, span),
        }
    }

    pub(super) fn read_outer(&mut self, owner: Routine, slot: Slot, span: Span) -> Value {
        match owner == self.frame.routine {
            true => self.read_local(slot, span),
            false => self.read_unset(owner, slot, span),
        }
    }

    /// A variable that has no value in the current frame.
    fn read_unset(&mut self, owner: Routine, slot: Slot, span: Span) -> Value {
        let variable = &self.program.function(owner).variables[slot.index()];
        let Some(mut value) = self.variable_of(owner, slot) else {
            return self.unassigned(owner, slot, span);
        };
        if variable.assigned_by_inner && !value.is_tainted() && value.name == Name::NONE {
            value = value.with_taints([self.unknown_taint(Name::NONE, span)]);
        }
        // The function may run while the variable holds another of its values.
        let is_settled = variable.assignments <= 1 && !variable.assigned_by_inner;
        self.refresh(if is_settled { value } else { value.tentative() })
    }

    /// What any routine's variable holds, if it is given anything.
    pub(super) fn variable_of(&mut self, owner: Routine, slot: Slot) -> Option<Value> {
        let function = self.program.function(owner);
        let variable = &function.variables[slot.index()];
        let is_current = self.frame.is_running && owner == self.frame.routine;
        let environment = match is_current {
            true => Some(&self.frame.environment),
            false => self.states.get(&owner).map(|it| &it.environment),
        };
        let is_in_sight = environment.is_some();
        let mut value = environment.and_then(|it| it.get(slot)).cloned();
        if let Some(definition) = variable.definition.filter(|_| value.is_none()) {
            value = self.defined(owner, slot, definition);
        } else if !is_in_sight && function.is_namespace() && variable.assignments > 0 {
            let Some(summary) = self.summary_of(owner) else {
                return Some(self.untainted.clone());
            };
            let at = summary.variables.binary_search_by_key(&slot, |it| it.0);
            value = at.ok().map(|at| summary.variables[at].1.clone());
        }
        let is_fixed = |it: &Value| {
            let is_literal =
                !matches!(it.constant, Constant::Unknown | Constant::Null) && !it.is_tentative;
            is_literal
                || matches!(
                    it.target,
                    Target::Module(_) | Target::Function(_) | Target::Class(_)
                )
        };
        match is_current
            || (!variable.assigned_by_inner
                && value.as_ref().is_some_and(is_fixed)
                && variable.definition.is_some())
        {
            true => value,
            false => self
                .with_writes(owner, slot, value)
                .map(|it| self.with_declared_type(owner, slot, it)),
        }
    }

    fn defined(&mut self, owner: Routine, slot: Slot, definition: NodeId) -> Option<Value> {
        if let Some(known) = self.lookups.definitions.get(&(owner, slot)) {
            return known.clone();
        }
        self.lookups.definitions.insert((owner, slot), None);
        let file = self.program.file(owner);
        let value = match file.lowered.node(definition).op {
            Op::Define(function) => self.reference(file.routine(function)),
            _ => self.within(owner, |this| this.evaluate(definition)),
        };
        self.lookups
            .definitions
            .insert((owner, slot), Some(value.clone()));
        Some(value)
    }

    /// Applies the declared type of a variable that only other functions assign.
    fn with_declared_type(&mut self, owner: Routine, slot: Slot, value: Value) -> Value {
        let variable = &self.program.function(owner).variables[slot.index()];
        match variable.declared_type.filter(|_| variable.assignments == 0) {
            Some(declared) => {
                let declared = self.declared_type(owner, declared);
                self.with_type(value, &declared)
            }
            None => value,
        }
    }

    pub(super) fn with_result_type(&mut self, routine: Routine, result: Value) -> Value {
        let Some(declared) = self.program.function(routine).returns else {
            return result;
        };
        let declared = self.declared_type(routine, declared);
        self.with_type(result, &declared)
    }

    /// The type that a node of this routine names.
    pub(super) fn declared_type(&mut self, owner: Routine, node: NodeId) -> Value {
        let key = (self.program.file_number(owner), node);
        if let Some(known) = self.lookups.types.get(&key) {
            return known.clone();
        }
        // A type may have the same name as its variable. This placeholder stops the recursion.
        self.lookups.types.insert(key, self.untainted.clone());
        let declared = match owner == self.frame.routine {
            true => self.evaluate(node),
            false => self.within(owner, |this| this.evaluate(node)),
        };
        self.lookups.types.insert(key, declared.clone());
        declared
    }

    /// Reads a variable that has no value. It gets its declared type, or else the name is looked up
    /// in outer scopes.
    fn unassigned(&mut self, owner: Routine, slot: Slot, span: Span) -> Value {
        let variable = &self.program.function(owner).variables[slot.index()];
        let symbol = self
            .names
            .symbol(self.program.file(owner).lowered.identifier(variable.name));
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
        let declared = self.declared_type(owner, declared);
        self.with_type(value, &declared)
    }

    pub(super) fn write_local(&mut self, slot: Slot, mut value: Value) {
        if let Some(declared) = self.frame.function.variables[slot.index()].declared_type {
            let declared = self.declared_type(self.frame.routine, declared);
            value = self.with_type(value, &declared);
        }
        if self.frame.function.kind == FunctionKind::TopLevel
            && value.module_variable.is_none()
            && self.is_shared_by_assignment(&value)
        {
            value.edit().module_variable = Some((self.frame.routine, slot));
        }
        self.frame.environment.set(slot, Some(value));
    }

    /// Applies a declared type. It names the value for the rules, and a type that cannot hold text
    /// makes the value safe.
    pub(super) fn with_type(&mut self, mut value: Value, declared: &Value) -> Value {
        if let Target::Class(class) = declared.target {
            if !matches!(value.target, Target::Instance(_) | Target::Function(_)) {
                let instance = self.instance(class);
                let data = value.edit();
                (data.target, data.second_name) = (instance.target, instance.name);
            }
            value = self.sanitize_as(class, value);
        } else if declared.name != Name::NONE
            && let name = self.names.result(declared.name)
            && name != value.second_name
        {
            // Keep the name that starts at a known type, since it is more informative.
            let is_known = |name| self.names.entry(name).resolved;
            let data = value.edit();
            if is_known(data.second_name) && !is_known(data.name) {
                data.name = data.second_name;
            }
            data.second_name = name;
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
        let file = self.frame.file.clone();
        let node = file.lowered.node(target);
        let at = (
            source.map_or(node.span, |it| file.lowered.node(it).span),
            source,
        );
        let untainted = self.untainted.clone();
        let (object, key, symbol) = match &node.op {
            Op::List(items) => return self.destructure_list(items, &value, node.span),
            Op::Map(entries) => return self.destructure_map(entries, &value, node.span),
            Op::Marked(_, inner) => return self.assign(*inner, value, source),
            Op::Local(slot) => (
                None,
                untainted,
                file.symbol(self.frame.function.variables[slot.index()].name),
            ),
            Op::Outer(owner, slot) => {
                let variable = &file.lowered.functions[owner.index()].variables[slot.index()];
                (None, untainted, file.symbol(variable.name))
            }
            Op::Member(_, name) => (None, untainted, file.symbol(*name)),
            Op::Free(name) => (
                Some(Value::named(Name::ROOT, Target::None)),
                untainted,
                file.symbol(*name),
            ),
            Op::Field(object, name) => {
                (Some(self.evaluate(*object)), untainted, file.symbol(*name))
            }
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
        self.note_assignment(object.as_ref(), symbol, &value, node.span);
        if !value.taints.is_empty() && !self.names.word(symbol).starts_with(['<', '[']) {
            let location = self.location(node.span);
            for taint in &mut value.edit().taints {
                taint.trace = self
                    .traces
                    .step(taint.trace, location, Event::Assigned(symbol));
            }
        }
        match node.op {
            Op::Local(slot) => {
                let parameters = &self.frame.function.parameters;
                self.frame
                    .mutated
                    .retain(|position| parameters[*position].slot != slot);
                self.rebind(slot, &value, source);
                self.write_local(slot, value);
            }
            _ => self.put_back(target, value),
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
                _ => Shape::list_of(self.element(value, span)).into(),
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

    /// Writes a changed value back to where it was read from. Values are copied, so changing a part
    /// also rewrites each container around it.
    pub(super) fn store(&mut self, lvalue: NodeId, value: Value) {
        if let Some((owner, slot)) = value
            .module_variable
            .filter(|it| it.0 != self.frame.routine)
            && value.is_followed()
        {
            self.store_variable(owner, slot, value.clone());
        }
        self.put_back(lvalue, value);
    }

    fn put_back(&mut self, lvalue: NodeId, value: Value) {
        let file = self.frame.file.clone();
        let node = file.lowered.node(lvalue);
        match &node.op {
            Op::Local(slot) => self.store_variable(self.frame.routine, *slot, value),
            Op::Outer(owner, slot) => self.store_variable(file.routine(*owner), *slot, value),
            Op::Super(inner) | Op::Typed(inner, _) | Op::Marked(_, inner) => {
                self.put_back(*inner, value)
            }
            Op::Free(name) if let Some((owner, slot)) = self.sibling(file.symbol(*name)) => {
                self.store_variable(owner, slot, value);
            }
            Op::Member(class, name) => {
                let class = file.routine(*class);
                let mut receiver = self.implicit_receiver(class, node.span);
                self.write_field(&mut receiver, file.symbol(*name), value, node.span);
                if let Some(method) = self.method_around(class) {
                    self.store_variable(method, Slot(0), receiver);
                }
            }
            Op::Field(object, name) if self.is_lvalue(*object) => {
                let mut container = self.evaluate(*object);
                self.write_field(&mut container, file.symbol(*name), value, node.span);
                self.store(*object, container);
            }
            Op::Index(object, key) if self.is_lvalue(*object) => {
                let (mut container, key) = (self.evaluate(*object), self.evaluate(*key));
                self.put(&mut container, &key, value, node.span);
                self.store(*object, container);
            }
            Op::Slice(parts) if self.is_lvalue(parts[0]) => {
                let (mut container, element) =
                    (self.evaluate(parts[0]), self.element(&value, node.span));
                container.edit_shape().overwrite_any(element);
                self.store(parts[0], container);
            }
            _ => {}
        }
    }

    pub(super) fn store_variable(&mut self, owner: Routine, slot: Slot, value: Value) {
        self.spend(value.weight() / 8);
        // Writing to a module or a class changes its members, not the variable that names it.
        let is_namespace = matches!(value.target, Target::Module(_) | Target::Class(_));
        if is_namespace
            && self.program.function(owner).variables[slot.index()]
                .definition
                .is_some()
            && owner != self.frame.routine
        {
            return;
        } else if owner != self.frame.routine {
            self.publish(owner, slot, &value);
            return self.write_outer(owner, slot, value);
        }
        let function = self.frame.function;
        if let Some(position) = function.parameters.iter().position(|it| it.slot == slot)
            && function.variables[slot.index()].assignments <= 1
            && !self.frame.mutated.contains(&position)
        {
            self.frame.mutated.push(position);
        }
        self.frame.environment.set(slot, Some(value.clone()));
        self.change_aliases(slot, &value);
    }

    /// Whether the node is a variable or a short path from one, such as `a.b[0]`, which can be
    /// evaluated again without effects.
    pub(super) fn is_lvalue(&self, mut node: NodeId) -> bool {
        for _ in 0..6 {
            node = match self.frame.file.lowered.node(node).op {
                Op::Local(_) | Op::Outer(..) | Op::Member(..) => return true,
                Op::Free(name) => return self.sibling(self.frame.file.symbol(name)).is_some(),
                Op::Field(inner, _) | Op::Index(inner, _) | Op::Super(inner) => inner,
                Op::Typed(inner, _) | Op::Marked(_, inner) => inner,
                _ => return false,
            };
        }
        false
    }
}
