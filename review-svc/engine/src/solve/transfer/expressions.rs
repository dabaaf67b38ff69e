//! Evaluates one node of the intermediate form.

use super::interpreter::Interpreter;
use crate::Span;
use crate::ir::{Argument, FunctionId, FunctionKind, NodeId, Op, Operator, Passing};
use crate::rules::model::context;
use crate::solve::domain::{
    BranchFacts, Constant, Event, Facts, Name, Origin, Routine, Shape, Symbol, Taint, Target,
    Trace, Value, ValueData, negate, order, outcome,
};
use crate::solve::models::vocabulary::WORDS;

/// Evaluations that nest deeper than this exhaust the budget.
pub const MAXIMUM_DEPTH: usize = 4000;

/// Runs recursive work, on a new stack segment if the current one is nearly full.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 16 << 20, work)
}

impl Interpreter<'_, '_> {
    pub(super) fn evaluate(&mut self, id: NodeId) -> Value {
        let steps = if self.depth < MAXIMUM_DEPTH {
            1
        } else {
            usize::MAX
        };
        if !self.spend(steps) {
            return self.untainted.clone();
        }
        let node = self.frame.file.lowered.node(id);
        self.depth += 1;
        let value = match self.depth % 8 {
            0 => with_stack(|| self.evaluate_op(&node.op, node.span)),
            _ => self.evaluate_op(&node.op, node.span),
        };
        self.depth -= 1;
        self.note_read(&value);
        self.frame.environment.facts.apply(value, self.names)
    }

    /// Evaluates a statement. A module's definitions are left until they are read, so that it does
    /// not depend on all that it imports.
    pub(super) fn execute(&mut self, id: NodeId) {
        let (lowered, function) = (self.frame.file.lowered, self.frame.function);
        match &lowered.node(id).op {
            Op::Block(statements) if function.is_namespace() => {
                for statement in statements {
                    if self.frame.environment.live {
                        with_stack(|| self.execute(*statement));
                    }
                }
            }
            Op::Import(_) => {}
            Op::Assign(target, _)
                if let Op::Local(slot) = lowered.node(*target).op
                    && function.is_namespace()
                    && function.variables[slot.index()].definition.is_some() => {}
            _ => drop(self.evaluate(id)),
        }
    }

    fn evaluate_op(&mut self, op: &Op, span: Span) -> Value {
        let (top_level, lowered) = (self.frame.file.top_level, self.frame.file.lowered);
        let routine = |function: &FunctionId| Routine(top_level.0 + function.0);
        match op {
            Op::Null => Constant::Null.into(),
            Op::Bool(value) => Constant::Bool(*value).into(),
            Op::Integer(value) => Constant::Integer(*value).into(),
            Op::Text(text) => Constant::Text(text.clone()).into(),
            Op::Bytes(bytes) => Constant::Bytes(bytes.clone()).into(),
            Op::Nothing => self.untainted.clone(),
            Op::Other(parts) => self.other(parts, span),
            Op::Local(slot) => self.read_local(*slot, span),
            Op::Outer(owner, slot) => self.read_outer(routine(owner), *slot, span),
            Op::Member(class, name) => {
                let receiver = self.implicit_receiver(routine(class), span);
                self.read_field(&receiver, self.frame.file.symbol(*name), span)
            }
            Op::Free(name) => self.read_free(self.frame.file.symbol(*name), span),
            Op::Global(name) => {
                let name = self.names.dotted(lowered.identifier(*name));
                self.after_read(Value::named(name, Target::None), span)
            }
            Op::Import(import) => self.import(self.frame.file.number, import),
            Op::Super(receiver) => {
                let receiver = self.evaluate(*receiver);
                self.as_base(receiver)
            }
            Op::Field(object, name) => {
                let object = self.evaluate(*object);
                self.read_field(&object, self.frame.file.symbol(*name), span)
            }
            Op::Index(object, key) => {
                let (object, key) = (self.evaluate(*object), self.evaluate(*key));
                let entry = self.read_index(&object, &key, span);
                self.indexed(&object, &key, entry)
            }
            Op::Slice(parts) => {
                let [value, start, end, step] = parts.map(|part| self.evaluate(part));
                self.slice(&value, [&start, &end, &step])
            }
            Op::Element(collection) => {
                let collection = self.evaluate(*collection);
                let is_map = collection.shape.as_ref().is_some_and(|it| !it.is_list);
                match is_map && lowered.iterates_keys && collection.target == Target::None {
                    true => self.any_key(&collection),
                    false => self.element(&collection, span),
                }
            }
            Op::Call(callee, arguments) => self.evaluate_call(*callee, arguments, span),
            Op::Typed(value, declared) => {
                let (value, declared) = (self.evaluate(*value), self.evaluate(*declared));
                self.with_type(value, &declared)
            }
            Op::Define(function) => self.define(routine(function)),
            Op::Template(parts) => {
                let parts = self.evaluate_all(parts);
                self.concatenate(&parts)
            }
            Op::Binary(Operator::And, operands) => self.short_circuit(operands, true),
            Op::Binary(Operator::Or, operands) => self.short_circuit(operands, false),
            Op::Binary(operator, operands) => self.binary(*operator, operands),
            Op::Not(operand) => {
                let operand = self.evaluate(*operand);
                negate(&self.tested(operand))
            }
            Op::Condition(tested) => match self.evaluate(*tested) {
                value if matches!(value.constant, Constant::Null | Constant::Bool(_)) => value,
                value => value.tentative(),
            },
            Op::List(items) => self.list(items, span),
            Op::Map(entries) => self.map(entries),
            Op::Assign(target, value) => self.evaluate_assignment(*target, *value),
            Op::Marked(mark, inner) => {
                let value = self.evaluate(*inner);
                self.marked(*mark, value, span)
            }
            control => (self.unroll(control)).unwrap_or_else(|| self.control(control, span)),
        }
    }

    fn evaluate_all(&mut self, nodes: &[NodeId]) -> Vec<Value> {
        nodes.iter().map(|node| self.evaluate(*node)).collect()
    }

    /// Evaluates an unknown construct. Source with syntax errors puts statements here too, so none
    /// of the parts may end the function.
    fn other(&mut self, parts: &[NodeId], span: Span) -> Value {
        if parts.is_empty() {
            return self.unknown(Name::NONE, span);
        }
        let mut taints = Vec::new();
        for part in parts {
            self.evaluate(*part).derive_into(&mut taints);
            self.frame.environment.live = true;
        }
        Value::tainted(taints)
    }

    fn define(&mut self, routine: Routine) -> Value {
        if !self.frame.environment.facts.is_empty() && self.is_in_unit(routine) {
            self.state(routine).inherited = self.frame.environment.facts.clone();
        }
        self.reference(routine)
    }

    /// A function or a class, as a value.
    pub(super) fn reference(&mut self, routine: Routine) -> Value {
        let target = match self.program.function(routine).kind {
            FunctionKind::Class => Target::Class(routine),
            _ => Target::Function(routine),
        };
        Value::named(self.routine_name(routine), target)
    }

    /// A value that is not a constant, and of which only its name is known.
    pub(super) fn unknown(&mut self, name: Name, span: Span) -> Value {
        let taints = vec![self.unknown_taint(name, span)];
        ValueData {
            name,
            taints,
            ..ValueData::default()
        }
        .into()
    }

    pub(super) fn unknown_taint(&mut self, name: Name, span: Span) -> Taint {
        let trace = self
            .traces
            .step(Trace::default(), self.location(span), Event::Unknown);
        let path = if name == Name::NONE {
            self.name_at(span)
        } else {
            name
        };
        Taint::new(Origin::Unknown, path, trace)
    }

    fn list(&mut self, items: &[Argument], span: Span) -> Value {
        let mut shape = Shape::list();
        for item in items {
            let value = self.evaluate(item.value);
            match item.passing {
                Passing::Spread => self.extend(&mut shape, &value, span),
                _ => shape.push(value),
            }
        }
        self.fold_list(items, shape.into())
    }

    fn map(&mut self, entries: &[(Option<NodeId>, NodeId)]) -> Value {
        let mut map = Value::from(Shape::default());
        for &(key, node) in entries {
            let key = key.map(|key| self.evaluate(key));
            let value = self.evaluate(node);
            match key {
                Some(key) => {
                    let symbol = self.key_symbol(&key).unwrap_or(Symbol::ELEMENT);
                    let span = self.frame.file.lowered.node(node).span;
                    self.check_assignment(
                        &self.untainted.clone(),
                        symbol,
                        &key,
                        &value,
                        (span, Some(node)),
                    );
                    self.note_key(symbol);
                    let value = self.under_key(symbol, value);
                    self.put(&mut map, &key, value, span);
                }
                None => super::collections::merge(&mut map, &value),
            }
        }
        map
    }

    fn binary(&mut self, operator: Operator, operands: &[NodeId]) -> Value {
        let operands = self.evaluate_all(operands);
        let is_text =
            |it: &Value| !it.texts().is_empty() || matches!(it.constant, Constant::Bytes(_));
        if operator == Operator::Add && operands.first().is_some_and(is_text) {
            return self.concatenate(&operands);
        }
        let mut operands = operands.into_iter();
        let first = operands.next().unwrap_or_default();
        operands.fold(first, |left, right| self.operate(operator, &left, &right))
    }

    fn operate(&mut self, operator: Operator, left: &Value, right: &Value) -> Value {
        use Constant::Integer;
        let is_number = |it: &Value| matches!(it.constant, Integer(_));
        if let (Integer(a), Integer(b)) = (&left.constant, &right.constant)
            && let Some(constant) = arithmetic(operator, *a, *b)
        {
            let is_tentative = left.is_tentative || right.is_tentative;
            let value = Value::from(ValueData {
                constant,
                is_tentative,
                ..ValueData::default()
            });
            return value.with_taints(left.taints.iter().chain(&right.taints).copied());
        }
        match operator {
            Operator::Add if is_number(right) && self.is_last_separator(left) => left.clone(),
            Operator::Add if left.is_list() || right.is_list() => {
                let mut shape = Shape::list();
                for side in [left, right] {
                    self.extend(&mut shape, side, Span::default());
                }
                shape.into()
            }
            Operator::Add => self.concatenate(&[left.clone(), right.clone()]),
            Operator::Remainder
                if !is_number(left) && (!is_number(right) || !left.texts().is_empty()) =>
            {
                self.percent_format(left, right)
            }
            Operator::Multiply if left.is_list() => {
                let mut repeated = left.clone();
                repeated.edit_shape().forget_order();
                repeated
            }
            Operator::Multiply if !left.texts().is_empty() => Value::tainted(left.all_taints()),
            Operator::Equal => self.equals(left, right),
            Operator::NotEqual => negate(&self.equals(left, right)),
            Operator::In => self.contains(right, left),
            Operator::LessOrEqual if WORDS.set_types.has(self.names.last_word(left.name)) => {
                self.contains(right, left)
            }
            Operator::Less
            | Operator::LessOrEqual
            | Operator::Greater
            | Operator::GreaterOrEqual => (self.compared_character(operator, left, right))
                .unwrap_or_else(|| order(operator, left, right)),
            // `ok &= test`.
            Operator::Intersect
                if !left.is_tainted()
                    && !right.is_tainted()
                    && (left.branch_facts.is_some() || right.branch_facts.is_some()) =>
            {
                outcome(
                    None,
                    left.proves(true).union(right.proves(true)),
                    Facts::default(),
                )
            }
            Operator::Intersect => {
                let mut common = self.operate(Operator::Other, left, right);
                let refused = self
                    .lacks_all(left, right)
                    .union(&self.lacks_all(right, left));
                if !refused.is_empty() {
                    common.edit().branch_facts = BranchFacts::new(Facts::default(), refused);
                }
                common
            }
            Operator::Test => self.type_test(left, right),
            _ => {
                let mut taints = Vec::new();
                left.derive_into(&mut taints);
                right.derive_into(&mut taints);
                let keeps_text =
                    matches!(operator, Operator::Divide | Operator::Other | Operator::Xor);
                if !keeps_text || is_number(right) {
                    taints
                        .iter_mut()
                        .for_each(|taint| taint.safe = context::ALL);
                }
                // Joining paths with `/` keeps the type of the first.
                let (name, second_name) = match (left.name, left.second_name) {
                    _ if operator != Operator::Divide => (Name::NONE, Name::NONE),
                    names if is_number(right) => names,
                    (Name::NONE, Name::NONE) => (self.names.dotted("<joined>"), Name::NONE),
                    (name, Name::NONE) | (Name::NONE, name) => {
                        (name, self.names.dotted("<joined>"))
                    }
                    names => names,
                };
                let result = ValueData {
                    taints,
                    name,
                    second_name,
                    ..ValueData::default()
                };
                self.fold_operation(operator, [left, right], result.into())
            }
        }
    }
}

/// Folds only what every language agrees on: `7 / 2` is 3 in some and 3.5 in others.
fn arithmetic(operator: Operator, left: i64, right: i64) -> Option<Constant> {
    use Constant::{Bool, Integer};
    let is_plain = left >= 0 && right > 0;
    let result = match operator {
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::Divide if is_plain && left % right == 0 => Some(left / right),
        Operator::Remainder if is_plain => Some(left % right),
        Operator::Xor => Some(left ^ right),
        Operator::Less => return Some(Bool(left < right)),
        Operator::LessOrEqual => return Some(Bool(left <= right)),
        Operator::Greater => return Some(Bool(left > right)),
        Operator::GreaterOrEqual => return Some(Bool(left >= right)),
        _ => None,
    };
    // Beyond 32 bits some languages wrap round.
    result.filter(|it| i32::try_from(*it).is_ok()).map(Integer)
}
