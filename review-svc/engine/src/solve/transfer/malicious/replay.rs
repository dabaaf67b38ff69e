//! Replays small decoders on constant arguments.
//!
//! A summary says where a parameter's data goes, but not what becomes of a constant. So a small
//! function that decodes or acts on its parameter is interpreted again with a call's arguments, and
//! a small loop over character codes is unrolled.

use super::folding::{as_bytes, integers, list_of};
use super::{DataKind, action_indexes};
use crate::ir::{Collects, FunctionKind, NodeId, Op, Operator, Passing};
use crate::rules::model::{ActionKind, Fold};
use crate::solve::domain::taint::IMPRECISE;
use crate::solve::domain::{Constant, Meaning, Origin, Routine, Summary, Target, Value};
use crate::solve::models::vocabulary::{WORDS, Words};
use crate::solve::transfer::binding::Binding;
use crate::solve::transfer::call_site::Call;
use crate::solve::transfer::interpreter::Interpreter;

const MAXIMUM_FUNCTION_NODES: u32 = 400;
const MAXIMUM_REPLAYS: usize = 64;
const MAXIMUM_REPLACED: usize = 40;
const MAXIMUM_LOOP_NODES: usize = 60;
const MAXIMUM_ELEMENTS: usize = 10_000;
/// Replays are optional, and stop when only this many steps are left for the analysis itself.
const RESERVED_STEPS: isize = 400_000;
/// A list with more items than a shape holds is remembered as bytes.
const LONG_LIST: usize = 400;

impl Interpreter<'_, '_> {
    /// Records that the parameters in this value are worth replaying with constant arguments.
    pub(super) fn want_constants(&mut self, value: &Value) {
        value.each_taint(&mut |taint| {
            if let Origin::Parameter(routine, position @ ..64) = taint.origin
                && taint.flags & IMPRECISE == 0
                && let Some(draft) = self.draft(routine)
            {
                draft.wants_constants |= 1 << position;
            }
        });
    }

    /// Adds to a call's result what interpreting the callee on its constant arguments shows.
    pub(in crate::solve::transfer) fn replay(
        &mut self,
        summary: &Summary,
        call: &Call,
        binding: &Binding,
        result: Value,
    ) -> Value {
        if summary.wants_constants == 0 {
            return result;
        }
        let arguments = binding
            .inputs
            .iter()
            .map(|it| it.as_ref().map(|it| it.value.clone()));
        let arguments: Vec<_> = arguments.map(Option::unwrap_or_default).collect();
        let wanted = || {
            (0..64)
                .zip(&arguments)
                .filter(|it| summary.wants_constants & 1 << it.0 != 0)
        };
        wanted().for_each(|it| self.want_constants(it.1));
        let is_constant = |it: &Value| {
            !it.texts().is_empty()
                || matches!(it.constant, Constant::Bytes(_))
                || it
                    .shape
                    .as_ref()
                    .is_some_and(|it| it.is_list && !it.tainted && !it.is_empty())
        };
        if self.malicious.replays >= MAXIMUM_REPLAYS || !wanted().any(|it| is_constant(it.1)) {
            return result;
        }
        self.malicious.replays += 1;
        let outer = self.malicious.replayed_at;
        self.malicious.replayed_at = outer.or(Some(self.location(call.span)));
        let returned = self.interpret(binding.routine, &arguments);
        self.malicious.replayed_at = outer;
        let Some(returned) = returned else {
            return result;
        };
        let mut marks = returned.all_taints();
        marks.retain(|it| self.kind_of(it).is_some());
        let mut result = result.with_taints(marks);
        if !returned.texts().is_empty() || matches!(returned.constant, Constant::Bytes(_)) {
            let data = result.edit();
            (data.constant, data.is_tentative) = (returned.constant.clone(), true);
        }
        result
    }

    /// Interprets a small function on these arguments. Of their taints, only suspicious data is
    /// passed.
    fn interpret(&mut self, routine: Routine, arguments: &[Value]) -> Option<Value> {
        let function = self.program.function(routine);
        let is_fit = function.kind == FunctionKind::Function
            && function.size <= MAXIMUM_FUNCTION_NODES
            && function.stored_fields.is_empty()
            && self.draft(routine).is_none()
            && self.can_afford();
        let body = function.body.filter(|_| is_fit)?;
        let arguments: Vec<_> = arguments
            .iter()
            .map(|it| it.clone().retain_taints(&|it| self.kind_of(it).is_some()))
            .collect();
        let analysed = self.states.remove(&routine);
        let returned = self.within(routine, |this| {
            this.begin();
            for (at, parameter) in function.parameters.iter().enumerate() {
                let given = arguments.get(at).cloned().unwrap_or_default();
                let is_missing = given.constant == Constant::Unknown && given.shape.is_none();
                let value = match (parameter.default, parameter.collects) {
                    (Some(default), Collects::One) if is_missing => {
                        this.evaluate(default).tentative()
                    }
                    _ => given,
                };
                this.frame.environment.set(parameter.slot, Some(value));
            }
            this.evaluate(body);
            this.frame.returned.take()
        });
        match analysed {
            Some(state) => self.states.insert(routine, state),
            None => self.states.remove(&routine),
        };
        returned
    }

    /// `map(function, constants)`, element by element.
    pub(in crate::solve::transfer) fn fold_mapping(
        &mut self,
        call: &Call,
        meanings: &[Meaning],
        result: Value,
    ) -> Value {
        let model = self.model;
        let mut actions = action_indexes(meanings)
            .into_iter()
            .map(|it| &model.actions[it]);
        let Some(rule) = actions.find(|it| it.does == ActionKind::Fold(Fold::Map)) else {
            return result;
        };
        let (lists, functions) = (
            self.selected(&rule.target, call),
            self.selected(&rule.data, call),
        );
        let (Some(list), Some(function)) = (lists.first(), functions.first()) else {
            return result;
        };
        let is_decoder = match function.target {
            Target::Function(routine) => self
                .summary_of(routine)
                .is_some_and(|it| it.wants_constants != 0),
            _ => !super::action_indexes(&self.meanings_of(function)).is_empty(),
        };
        let Some(elements) = is_decoder.then(|| elements(list, true)).flatten() else {
            return result;
        };
        let mut mapped = Vec::new();
        for (at, element) in (0..).zip(elements) {
            let value = match function.target {
                Target::Function(it) => {
                    self.interpret(it, &[element, Constant::Integer(at).into()])
                }
                _ => self.can_afford().then(|| {
                    self.call(&self.implied_call(function.clone(), vec![element], call.span))
                }),
            };
            match value.filter(|it| it.constant != Constant::Unknown) {
                Some(value) => mapped.push(value),
                None => return result,
            }
        }
        self.sequence(&mapped)
    }

    fn can_afford(&self) -> bool {
        self.steps_left > RESERVED_STEPS
    }

    /// Evaluates a comprehension or a loop once for each element, if it decodes a constant
    /// or replaces each of a few texts.
    pub(in crate::solve::transfer) fn unroll(&mut self, op: &Op) -> Option<Value> {
        let file = self.frame.file.lowered;
        let op_of = |id: NodeId| &file.node(id).op;
        let (Op::Block(steps), is_loop) = (match op {
            Op::Loop(_, body, _) => (op_of(*body), true),
            _ => (op, false),
        }) else {
            return None;
        };
        let [next, mut body] = steps[..] else {
            return None;
        };
        let &Op::Assign(target, element) = op_of(next) else {
            return None;
        };
        let &Op::Element(collection) = op_of(element) else {
            return None;
        };
        if !is_loop {
            let Op::Binary(Operator::Multiply, operands) = op_of(body) else {
                return None;
            };
            let Op::List(items) = op_of(*operands.first()?) else {
                return None;
            };
            body = items
                .first()
                .filter(|it| it.passing == Passing::Position)?
                .value;
        }
        let nodes = file.nodes.get(collection.index() + 1..=body.index())?;
        let ops = nodes.iter().map(|it| &it.op);
        let mentions = |words: &Words| {
            ops.clone().any(|op| matches!(op, Op::Free(it) | Op::Field(_, it) if words.has(file.identifier(*it))))
        };
        let leaves =
            |op: &Op| matches!(op, Op::Break | Op::Continue | Op::Return(_) | Op::Loop(..));
        if nodes.len() > MAXIMUM_LOOP_NODES || ops.clone().any(leaves) || !self.can_afford() {
            return None;
        }
        let is_decoder = mentions(&WORDS.from_character_code)
            || (ops.clone()).any(|op| matches!(op, Op::Binary(Operator::Xor, _)));
        let is_replacer = !is_decoder && is_loop && mentions(&WORDS.replacers);
        let collection = (is_decoder || is_replacer).then(|| self.evaluate(collection))?;
        let elements = elements(
            &collection,
            is_replacer || mentions(&WORDS.to_character_code),
        )?;
        if is_replacer && elements.len() > MAXIMUM_REPLACED {
            return None;
        }
        let mut values = Vec::new();
        for element in elements {
            self.can_afford().then_some(())?;
            self.assign(target, element, None);
            values.push(self.evaluate(body));
        }
        Some(if is_loop {
            self.untainted.clone()
        } else {
            self.sequence(&values)
        })
    }

    /// A list of these values. A list of characters is represented as text, which has no limit on
    /// its items.
    fn sequence(&mut self, values: &[Value]) -> Value {
        if values
            .iter()
            .all(|it| it.text().is_some_and(|it| it.chars().count() == 1))
        {
            return self.concatenate(values).tentative();
        }
        let list = with_bytes(values, list_of(values.iter().cloned()).into());
        match integers(values) {
            Some(_) => self.mark(list, DataKind::Decoded, crate::Span::default()),
            None => list,
        }
    }

    /// Stores a long list of bytes as a constant, because a shape keeps only its first items.
    pub(in crate::solve::transfer) fn fold_list(
        &self,
        items: &[crate::ir::Argument],
        list: Value,
    ) -> Value {
        if items.len() <= LONG_LIST {
            return list;
        }
        let item = |it: &crate::ir::Argument| match self.frame.file.lowered.node(it.value).op {
            Op::Integer(code) => Some(Value::from(Constant::Integer(code))),
            _ => None,
        };
        match items.iter().map(item).collect::<Option<Vec<_>>>() {
            Some(items) => with_bytes(&items, list),
            None => list,
        }
    }
}

fn with_bytes(items: &[Value], mut list: Value) -> Value {
    let codes = integers(items).filter(|it| it.len() > LONG_LIST);
    if let Some(bytes) = codes.as_deref().and_then(as_bytes) {
        let data = list.edit();
        (data.constant, data.is_tentative) = (Constant::Bytes(bytes.into()), true);
    }
    list
}

/// The elements of a constant. Those of text are its characters, or else its bytes.
fn elements(collection: &Value, as_characters: bool) -> Option<Vec<Value>> {
    let codes = |bytes: &[u8]| -> Vec<Value> {
        let bytes = bytes.iter().take(MAXIMUM_ELEMENTS + 1);
        bytes
            .map(|it| Constant::Integer((*it).into()).into())
            .collect()
    };
    let elements = match (&collection.constant, &collection.shape) {
        (Constant::Bytes(bytes), _) => codes(bytes),
        (Constant::Text(text), _) if !as_characters => codes(text.as_bytes()),
        (Constant::Text(text), _) => {
            let characters = text.chars().take(MAXIMUM_ELEMENTS + 1);
            characters
                .map(|it| Constant::Text(it.to_string().into()).into())
                .collect()
        }
        (_, Some(list))
            if list.is_list && list.rest().is_none() && collection.taints.is_empty() =>
        {
            list.items().to_vec()
        }
        _ => return None,
    };
    let is_known = |it: &Value| it.constant != Constant::Unknown;
    let is_fit = (1..=MAXIMUM_ELEMENTS).contains(&elements.len()) && elements.iter().all(is_known);
    let marked = elements
        .into_iter()
        .map(|it| it.with_taints(collection.taints.iter().copied()));
    is_fit.then(|| marked.collect())
}
