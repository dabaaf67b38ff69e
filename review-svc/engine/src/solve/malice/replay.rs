//! Runs small decoders on the constants that they are given.
//!
//! A summary says where a parameter's data goes, but not what becomes of a constant. So a small
//! function that decodes or acts on its parameter is interpreted again with the arguments of a
//! call, and a small loop over character codes once for each of them.

use super::folding::{as_bytes, integers, list_of};
use super::{Kind, actions};
use crate::ir::{Collects, FunctionKind, NodeId, Op, Operator, Passing};
use crate::rules::conduct::{Does, Fold};
use crate::solve::Solver;
use crate::solve::calls::Call;
use crate::solve::environment::Environment;
use crate::solve::names::Meaning;
use crate::solve::program::Routine;
use crate::solve::routines::Progress;
use crate::solve::summary::Binding;
use crate::solve::taint::Origin;
use crate::solve::value::{Constant, Target, Value};

const MAXIMUM_FUNCTION_BYTES: usize = 1500;
const MAXIMUM_REPLAYS: usize = 64;
const MAXIMUM_LOOP_NODES: usize = 60;
const MAXIMUM_ELEMENTS: usize = 10_000;
/// A replay is a luxury, and leaves this many of a file's steps to the analysis proper.
const RESERVED_STEPS: isize = 400_000;
/// A list with more items than a shape holds is remembered as bytes.
const LONG_LIST: usize = 400;

impl Solver<'_> {
    /// Notes that it would help to know this value, if a caller supplies it.
    pub(super) fn want_constants(&mut self, value: &Value) {
        value.each_taint(&mut |taint| {
            if let Origin::Parameter(routine, _) = taint.origin {
                self.malice.replays.entry(routine).or_default();
            }
        });
    }

    /// Adds to a call's result what interpreting the callee on its constant arguments shows.
    pub(in crate::solve) fn replay(
        &mut self,
        routine: Routine,
        call: &Call,
        binding: &Binding,
        result: Value,
    ) -> Value {
        let Some(&count) = self.malice.replays.get(&routine) else {
            return result;
        };
        let arguments = binding
            .inputs
            .iter()
            .map(|it| it.as_ref().map(|it| it.value.clone()));
        let arguments: Vec<_> = arguments.map(Option::unwrap_or_default).collect();
        arguments.iter().for_each(|it| self.want_constants(it));
        let is_constant = |it: &Value| {
            !it.texts().is_empty()
                || matches!(it.constant, Constant::Bytes(_))
                || it
                    .shape
                    .as_ref()
                    .is_some_and(|it| it.is_list && !it.tainted)
        };
        if count >= MAXIMUM_REPLAYS || !arguments.iter().any(is_constant) {
            return result;
        }
        self.malice.replays.insert(routine, count + 1);
        let outer = self.malice.replayed_at;
        self.malice.replayed_at = outer.or(Some(self.place(call.span)));
        let returned = self.interpret(routine, &arguments);
        self.malice.replayed_at = outer;
        let Some(returned) = returned else {
            return result;
        };
        let mut marks = returned.all_taints();
        marks.retain(|it| self.malice.kind_of(it).is_some());
        let mut result = result.with_taints(marks);
        if !returned.texts().is_empty() || matches!(returned.constant, Constant::Bytes(_)) {
            let data = result.edit();
            (data.constant, data.soft) = (returned.constant.clone(), true);
        }
        result
    }

    /// What a small function returns for these arguments, of whose taints only marks are passed.
    fn interpret(&mut self, routine: Routine, arguments: &[Value]) -> Option<Value> {
        let function = self.program.function(routine);
        let is_fit = function.kind == FunctionKind::Function
            && function.span.range().len() <= MAXIMUM_FUNCTION_BYTES
            && function.stored_fields.is_empty()
            && self.states[routine.index()].progress == Progress::Done
            && self.steps_left[self.program.file_index(routine)] > RESERVED_STEPS;
        let body = function.body.filter(|_| is_fit)?;
        let arguments: Vec<_> = arguments.iter().map(|it| self.only_marked(it)).collect();
        let returned = self.within(routine, |this| {
            this.states[routine.index()].progress = Progress::Running;
            this.frame.environment = Environment::new(function.variables.len(), Default::default());
            for (at, parameter) in function.parameters.iter().enumerate() {
                let given = arguments.get(at).cloned().unwrap_or_default();
                let is_missing = given.constant == Constant::Unknown && given.shape.is_none();
                let value = match (parameter.default, parameter.collects) {
                    (Some(default), Collects::One) if is_missing => {
                        this.evaluate(default).softened()
                    }
                    _ => given,
                };
                this.frame.environment.set(parameter.slot, Some(value));
            }
            this.evaluate(body);
            this.frame.summary.returned.take()
        });
        let state = &mut self.states[routine.index()];
        (state.progress, state.waiting_calls) = (Progress::Done, Vec::new());
        returned
    }

    fn only_marked(&self, value: &Value) -> Value {
        let mut value = value.clone();
        if value.is_tainted() {
            let shape = value
                .shape
                .as_ref()
                .map(|it| it.map(&mut |part| self.only_marked(part)));
            let data = value.edit();
            data.shape = shape.map(Into::into);
            data.taints.retain(|it| self.malice.kind_of(it).is_some());
        }
        value
    }

    /// `map(function, constants)`, element by element.
    pub(in crate::solve) fn fold_mapping(
        &mut self,
        call: &Call,
        meanings: &[Meaning],
        result: Value,
    ) -> Value {
        let model = self.model;
        let mut actions = actions(meanings).into_iter().map(|it| &model.actions[it]);
        let Some(action) = actions.find(|it| it.does == Does::Fold(Fold::Map)) else {
            return result;
        };
        let (lists, functions) = (
            self.selected(&action.target, call),
            self.selected(&action.data, call),
        );
        let (Some(list), Some(function)) = (lists.first(), functions.first()) else {
            return result;
        };
        let is_decoder = match function.target {
            Target::Function(routine) => self.malice.replays.contains_key(&routine),
            _ => !super::actions(&self.meanings_of(function)).is_empty(),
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
        self.steps_left[self.frame.file_index as usize] > RESERVED_STEPS
    }

    /// Evaluates a comprehension or a loop once for each element, if it decodes a constant.
    pub(in crate::solve) fn unroll(&mut self, op: &Op) -> Option<Value> {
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
        let mentions = |words: &[&str]| {
            ops.clone().any(|op| matches!(op, Op::Free(it) | Op::Field(_, it) if words.contains(&file.identifier(*it))))
        };
        let is_decoder = nodes.len() <= MAXIMUM_LOOP_NODES
            && !ops
                .clone()
                .any(|op| matches!(op, Op::Break | Op::Continue | Op::Return(_) | Op::Loop(..)))
            && (mentions(&["chr", "fromCharCode", "fromCodePoint"])
                || ops
                    .clone()
                    .any(|op| matches!(op, Op::Binary(Operator::Xor, _))));
        if !is_decoder || !self.can_afford() {
            return None;
        }
        let collection = self.evaluate(collection);
        let elements = elements(&collection, mentions(&["ord", "charCodeAt", "codePointAt"]))?;
        let mut values = Vec::new();
        for element in elements {
            self.can_afford().then_some(())?;
            self.assign(target, element, None);
            values.push(self.evaluate(body));
        }
        Some(if is_loop {
            self.nothing.clone()
        } else {
            self.sequence(&values)
        })
    }

    /// The list of these values. Text stands for a list of characters, however long.
    fn sequence(&mut self, values: &[Value]) -> Value {
        if values
            .iter()
            .all(|it| it.text().is_some_and(|it| it.chars().count() == 1))
        {
            return self.concatenate(values).softened();
        }
        let list = with_bytes(values, list_of(values.iter().cloned()).into());
        match integers(values) {
            Some(_) => self.mark(list, Kind::Decoded, crate::Span::default()),
            None => list,
        }
    }

    /// Keeps the content of a long list of bytes, which its shape does not.
    pub(in crate::solve) fn fold_list(&self, items: &[crate::ir::Argument], list: Value) -> Value {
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
        (data.constant, data.soft) = (Constant::Bytes(bytes.into()), true);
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
