//! Specializations: summaries that are made for particular arguments.
//!
//! A summary records which parameters its function tests. A call that passes a constant for one of
//! them, or leaves it at its default, uses a summary made for that constant.
//!
//! A summary also records which parameters go to a method with many implementations. Following
//! those everywhere would tie most of a large program into one cycle. They are followed only for
//! data from a source, in a *thorough* specialization.

use std::rc::Rc;

use super::Task;
use super::binding::Binding;
use super::call_site::Call;
use super::interpreter::Interpreter;
use super::task::{Literal, Specialization};
use crate::Language;
use crate::ir::{Collects, NodeId, Op, Operator, Parameter};
use crate::rules::model::context;
use crate::solve::domain::taint::IMPRECISE;
use crate::solve::domain::{Bound, Constant, Origin, Routine, Summary, Taint, Value};

/// A longer text is probably data rather than an option, and gets no specialization.
const MAXIMUM_TEXT_BYTES: usize = 64;
const MAXIMUM_CONSTANTS: usize = 6;

/// The summaries that apply to one call.
pub(super) struct CallSummaries {
    /// For any arguments.
    pub general: Rc<Summary>,
    /// For the call's constants.
    pub plain: Rc<Summary>,
    /// For its constants and its sources' data. It lists only the sinks that this data reaches.
    pub thorough: Option<Rc<Summary>>,
}

impl Interpreter<'_, '_> {
    /// The constant that the task gives a parameter of the current function.
    pub(super) fn given_constant(&self, position: usize) -> Option<Value> {
        let Task::Specialization(_, case) = self.task else {
            return None;
        };
        (self.unit == Some(self.frame.routine)).then_some(())?;
        let given = case
            .constants
            .iter()
            .find(|it| usize::from(it.0) == position)?;
        Some(Value::from(match &given.1 {
            Literal::Null => Constant::Null,
            Literal::Bool(it) => Constant::Bool(*it),
            Literal::Integer(it) => Constant::Integer(*it),
            Literal::Text(it) => Constant::Text(it.clone()),
        }))
    }

    /// Notes the parameters that a condition tests.
    pub(super) fn note_tested(&mut self, node: NodeId) {
        let file = self.frame.file.clone();
        let (owner, slot) = match &file.lowered.node(node).op {
            Op::Local(slot) => (self.frame.routine, *slot),
            Op::Outer(owner, slot) => (file.routine(*owner), *slot),
            Op::Not(inner) | Op::Condition(inner) => return self.note_tested(*inner),
            Op::Binary(
                Operator::And | Operator::Or | Operator::Equal | Operator::NotEqual,
                parts,
            ) => {
                return parts.iter().for_each(|it| self.note_tested(*it));
            }
            _ => return,
        };
        let mut parameters = self.program.function(owner).parameters.iter();
        if let Some(position @ ..64) = parameters.position(|it| it.slot == slot)
            && let Some(draft) = self.draft(owner)
        {
            draft.tested_parameters |= 1 << position;
        }
    }

    /// One bit for each parameter that the task follows into any number of implementations.
    pub(super) fn thorough(&self) -> u64 {
        match self.task {
            Task::Specialization(_, case) => case.thorough,
            Task::Dispatch { thorough, .. } => *thorough,
            _ => 0,
        }
    }

    /// Whether a thorough task should list the sinks that this data reaches. The ordinary summary
    /// lists the rest.
    pub(super) fn is_asked_for(&self, routine: Routine, taint: &Taint) -> bool {
        let is_inner = self.program.unit(routine) != routine;
        matches!(taint.origin, Origin::Parameter(_, position)
            if is_inner || (self.thorough() & 1 << position.min(63) != 0 && taint.flags & IMPRECISE == 0))
    }

    /// Whether the value holds data that must be followed into every implementation. Other
    /// parameters in it are recorded in the summary, so that a caller can ask for them.
    fn needs_thoroughness(&mut self, value: &Value) -> bool {
        let (thorough, mut is_needed) = (self.thorough(), false);
        value.each_taint(&mut |taint| match taint.origin {
            _ if taint.safe == context::ALL || taint.flags & IMPRECISE != 0 => {}
            Origin::Parameter(_, position) if thorough & 1 << position.min(63) != 0 => {
                is_needed = true
            }
            Origin::Parameter(routine, position) => {
                if let Some(draft) = self.draft(routine) {
                    draft.dispatched_parameters |= 1 << position.min(63);
                }
            }
            _ => is_needed |= self.is_confident_source(taint),
        });
        is_needed
    }

    /// The parameters, out of the bits in `among`, whose arguments need a thorough specialization.
    pub(super) fn thorough_parameters(&mut self, binding: &Binding, among: u64) -> u64 {
        let bits = (0..).map(|position: u32| 1 << position.min(63));
        let given = bits
            .zip(&binding.inputs)
            .filter_map(|(bit, input)| Some((bit & among, input.as_ref()?)));
        let needed =
            given.filter(|(bit, input)| *bit != 0 && self.needs_thoroughness(&input.value));
        needed.fold(0, |all, it| all | it.0)
    }

    /// The summaries for this call's arguments.
    pub(super) fn specialize(
        &mut self,
        general: Rc<Summary>,
        call: &Call,
        binding: &Binding,
    ) -> CallSummaries {
        let thorough = self.thorough_parameters(binding, general.dispatched_parameters);
        let (routine, unit) = (binding.routine, self.program.unit(binding.routine));
        let constants = match general.tested_parameters != 0 && unit == routine {
            true => self.constants(&general, call, binding),
            false => Vec::new(),
        };
        let mut case = |constants, thorough| {
            let case = Specialization {
                constants,
                thorough,
            };
            let summary = self.task_summary(
                &Task::Specialization(self.program.key(unit), case.into()),
                routine,
            )?;
            if summary.is_incomplete && thorough != 0 {
                self.note_bound(Bound::Implementations);
            }
            (!summary.is_incomplete).then_some(summary)
        };
        let plain = (!constants.is_empty()).then(|| case(constants.clone(), 0));
        CallSummaries {
            plain: plain.flatten().unwrap_or_else(|| general.clone()),
            thorough: (thorough != 0).then(|| case(constants, thorough)).flatten(),
            general,
        }
    }

    fn constants(
        &mut self,
        general: &Summary,
        call: &Call,
        binding: &Binding,
    ) -> Vec<(u8, Literal)> {
        let (routine, mut constants) = (binding.routine, Vec::new());
        // Each specialization of a recursive function would copy its whole cycle.
        let body = Task::Body(self.program.key(routine));
        let is_case = matches!(self.task, Task::Specialization(..));
        if general.is_recursive && (is_case || self.registry.is_in_cycle_with(&body)) {
            return constants;
        }
        for (position, input) in (0..64).zip(&binding.inputs) {
            if general.tested_parameters & 1 << position == 0 {
                continue;
            }
            let literal = match input {
                Some(input) => {
                    input.node.into_iter().for_each(|it| self.note_tested(it));
                    literal(&input.value)
                }
                None if call.callee_node.is_some() => {
                    let parameter =
                        &self.program.function(routine).parameters[usize::from(position)];
                    self.default_of(routine, parameter)
                }
                None => None,
            };
            constants.extend(literal.map(|it| (position, it)));
        }
        let is_useful = !constants.is_empty() && self.may_differ(general, binding);
        constants.truncate(if is_useful { MAXIMUM_CONSTANTS } else { 0 });
        constants
    }

    /// Whether pruning a branch of the function could remove a flow from this call.
    fn may_differ(&self, general: &Summary, binding: &Binding) -> bool {
        let inputs = || binding.inputs.iter().flatten().map(|it| &it.value);
        let outputs = || {
            general
                .returned
                .iter()
                .chain(general.mutations.iter().map(|it| &it.1))
        };
        let has_source = |value: &Value| value.any_taint(&|it| self.is_confident_source(it));
        let is_mixed = |value: &Value| {
            let given =
                |is_safe| value.any_taint(&|it| it.is_parameter() && it.is_raw() != is_safe);
            given(true) && given(false)
        };
        let has_sure_hits = general.hits.iter().any(|it| it.taint.uncertainty().0 == 0);
        outputs().any(has_source)
            || (has_sure_hits && inputs().any(Value::is_followed))
            || (inputs().any(has_source)
                && (!general.hits.is_empty() || outputs().any(Value::has_parameter)))
            || (general.returned.iter().any(is_mixed) && inputs().any(Value::is_followed))
    }

    fn default_of(&self, routine: Routine, parameter: &Parameter) -> Option<Literal> {
        let lowered = self.program.file(routine).lowered;
        // A decorator may supply the argument.
        if parameter.collects != Collects::One
            || !self.program.function(routine).decorators.is_empty()
        {
            return None;
        }
        match parameter.default.map(|it| &lowered.node(it).op) {
            Some(Op::Null) => Some(Literal::Null),
            Some(Op::Bool(it)) => Some(Literal::Bool(*it)),
            Some(Op::Integer(it)) => Some(Literal::Integer(*it)),
            Some(Op::Text(it)) if it.len() <= MAXIMUM_TEXT_BYTES => Some(Literal::Text(it.clone())),
            None if lowered.language?.family() == Language::JavaScript => Some(Literal::Null),
            _ => None,
        }
    }
}

fn literal(value: &Value) -> Option<Literal> {
    match value.certain() {
        _ if value.is_tainted() => None,
        Constant::Null => Some(Literal::Null),
        Constant::Bool(it) => Some(Literal::Bool(*it)),
        Constant::Integer(it) => Some(Literal::Integer(*it)),
        Constant::Text(it) if it.len() <= MAXIMUM_TEXT_BYTES => Some(Literal::Text(it.clone())),
        _ => None,
    }
}
