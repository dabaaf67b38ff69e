//! Values used as conditions: which facts a value proves when it is true or false, and how facts
//! make a value safe.

use std::rc::Rc;

use smallvec::SmallVec;

use super::facts::{BranchFacts, Fact, Facts, MAXIMUM_FACTS};
use super::{Constant, Name, Names, Taint, Value, ValueData};
use crate::ir::Operator;
use crate::rules::model::{Contexts, context};

impl Facts {
    /// The facts that `value` is safe for `contexts`. A guard for some contexts only, such as a
    /// test of a path's prefix, is usually made on a derived value, so its fact covers the original
    /// data.
    pub fn about(value: &Value, contexts: Contexts, after: Contexts) -> Self {
        let may_be_ready = |taint: &&Taint| taint.safe & after == after || taint.is_parameter();
        let taints = value.taints.iter().filter(may_be_ready);
        let facts = taints.map(|taint| {
            let key = if contexts == context::ALL {
                taint.key
            } else {
                taint.path
            };
            Fact {
                origin: taint.origin,
                key,
                is_path: key == taint.path,
                contexts,
                after: after & !taint.safe,
            }
        });
        facts
            .filter(|fact| fact.key != Name::NONE && contexts != 0)
            .collect()
    }

    /// Attaches these facts to a value, so that testing it later proves them, whether it is true or
    /// false.
    pub fn attach_to(&self, value: &Value) -> Value {
        let [when_true, when_false] = [true, false].map(|truth| self.union(value.proves(truth)));
        let mut value = value.clone();
        value.edit().branch_facts = BranchFacts::new(when_true, when_false);
        value
    }

    /// The value, with what these facts prove about it.
    pub fn apply(&self, value: Value, names: &Names) -> Value {
        let Some(facts) = self.0.as_ref().filter(|_| value.is_tainted()) else {
            return value;
        };
        // This runs for every value that is read, so each name is walked only once.
        let due = facts.iter().filter(|fact| fact.after == 0);
        let due: SmallVec<[_; MAXIMUM_FACTS]> =
            due.map(|it| (it.subject(names), it.contexts)).collect();
        let gained = |taint: &Taint| {
            let mut key = match taint.key {
                Name::NONE => taint.path,
                key => key,
            };
            let mut gained = 0;
            loop {
                for (subject, contexts) in &due {
                    gained |= if *subject == key { *contexts } else { 0 };
                }
                match names.entry(key) {
                    entry if entry.length == 0 => return gained & !taint.safe,
                    entry => key = entry.parent,
                }
            }
        };
        if !value.any_taint(&|taint| gained(taint) != 0) {
            return value;
        }
        value.map_taints(&mut |taint| taint.safe |= gained(taint))
    }
}

impl BranchFacts {
    /// What the join of two values proves. A value that is never true does not weaken what being
    /// true proves, and likewise for false.
    pub fn join(left: &Value, right: &Value) -> Option<Rc<Self>> {
        if left.branch_facts == right.branch_facts {
            return left.branch_facts.clone();
        }
        let side = |truth: bool| match (left.truth(), right.truth()) {
            (Some(known), _) if known != truth && right.truth() != Some(known) => {
                right.proves(truth).clone()
            }
            (_, Some(known)) if known != truth && left.truth() != Some(known) => {
                left.proves(truth).clone()
            }
            _ => left.proves(truth).intersect(right.proves(truth)),
        };
        Self::new(side(true), side(false))
    }
}

impl Value {
    /// Whether the value can record a guard's result, as `valid = true` or `error = "too long"`
    /// does.
    pub fn is_flag(&self) -> bool {
        let is_plain = match self.constant {
            Constant::Null | Constant::Bool(_) | Constant::Text(_) => true,
            Constant::Unknown | Constant::Choice(_) => self.branch_facts.is_some(),
            _ => false,
        };
        is_plain && !self.is_tainted()
    }

    pub fn proves(&self, truth: bool) -> &Facts {
        match &self.branch_facts {
            Some(branch_facts) if truth => &branch_facts.when_true,
            Some(branch_facts) => &branch_facts.when_false,
            None => &Facts(None),
        }
    }
}

/// A boolean result of a test, with the facts that each answer proves.
pub fn outcome(truth: Option<bool>, when_true: Facts, when_false: Facts) -> Value {
    let constant = truth.map_or(Constant::Unknown, Constant::Bool);
    ValueData {
        constant,
        branch_facts: BranchFacts::new(when_true, when_false),
        ..ValueData::default()
    }
    .into()
}

pub fn negate(value: &Value) -> Value {
    let (when_true, when_false) = (value.proves(false).clone(), value.proves(true).clone());
    outcome(value.truth().map(|truth| !truth), when_true, when_false)
}

pub fn affirm(value: &Value) -> Value {
    outcome(
        value.truth(),
        value.proves(true).clone(),
        value.proves(false).clone(),
    )
}

/// The result of comparing a search's position or count with a constant, as in `position < 0`.
pub fn order(operator: Operator, left: &Value, right: &Value) -> Value {
    match (operator, &right.constant) {
        _ if left.branch_facts.is_none() => Value::default(),
        (Operator::Less, Constant::Integer(0)) | (Operator::LessOrEqual, Constant::Integer(-1)) => {
            negate(left)
        }
        (Operator::GreaterOrEqual, Constant::Integer(0))
        | (Operator::Greater, Constant::Integer(-1)) => affirm(left),
        // A count, or a position that is not the first.
        (Operator::Greater, Constant::Integer(0))
        | (Operator::GreaterOrEqual, Constant::Integer(1)) => counted(left),
        (Operator::LessOrEqual, Constant::Integer(0)) | (Operator::Less, Constant::Integer(1)) => {
            negate(&counted(left))
        }
        _ => Value::default(),
    }
}

fn counted(value: &Value) -> Value {
    match value
        .branch_facts
        .as_ref()
        .is_some_and(|it| it.at_start.is_some())
    {
        true => outcome(None, value.proves(true).clone(), Facts::default()),
        false => affirm(value),
    }
}
