//! Tasks, which are the units of analysis; their results; and how one task asks for another's.

use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::rules::uses::Uses;
use crate::solve::domain::{
    Diagnostics, Hash64, Name, Names, Routine, Summaries, Summary, Traces, Value,
};

/// One unit of analysis. Routines are identified by their keys.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Task {
    /// A top level, a class's body, or a function with those inside it.
    Body(Hash64),
    /// A function, specialized for particular arguments.
    Specialization(Hash64, Arc<Specialization>),
    /// A class's ancestors.
    Ancestry(Hash64),
    /// The implementations of a method among a class's subclasses.
    Overrides { class: Hash64, method: Hash64 },
    /// A call of any of those, where `thorough` is as in a [`Specialization`].
    Dispatch {
        class: Hash64,
        method: Hash64,
        thorough: u64,
    },
}

/// The arguments that a function's summary is specialized for.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Specialization {
    /// The parameters at these positions are constants.
    pub constants: Vec<(u8, Literal)>,
    /// One bit for each parameter that holds a source's data, and so is followed into any number
    /// of implementations.
    pub thorough: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Literal {
    Null,
    Bool(bool),
    Integer(i64),
    Text(Arc<str>),
}

impl Task {
    /// The routine that the task's summary is about.
    pub fn subject(&self) -> Hash64 {
        match self {
            Self::Body(routine) | Self::Specialization(routine, _) | Self::Ancestry(routine) => {
                *routine
            }
            Self::Overrides { method, .. } | Self::Dispatch { method, .. } => *method,
        }
    }
}

/// The results of other analyses. They are all that an analysis knows of other functions' bodies.
pub trait Registry<'m> {
    /// The summary of one of a task's routines. `None` if that task is in a cycle with the asking
    /// one and has no result yet.
    fn summary(
        &mut self,
        task: &Task,
        routine: Routine,
        names: &mut Names<'m>,
        traces: &mut Traces,
    ) -> Option<Rc<Summary>>;

    /// Whether a task that was asked for is in a cycle with the asking one.
    fn is_in_cycle_with(&self, task: &Task) -> bool;

    /// Whether the asking task has been found to be in any cycle.
    fn is_in_cycle(&self) -> bool;

    /// What has been written to a store.
    fn store(&mut self, key: Hash64, names: &mut Names<'m>, traces: &mut Traces) -> Rc<[Value]>;
}

/// The result of one task.
#[derive(Default)]
pub struct Analysis {
    pub summaries: Summaries,
    pub diagnostics: Diagnostics,
    /// What it adds to each store.
    pub writes: Vec<(Hash64, Value)>,
    /// The keys of the private functions that it calls, and of those that it hands to other code.
    pub called: Vec<Hash64>,
    pub escaped: Vec<Hash64>,
    /// The names in the code that are like those in custom rules, each with its [`Uses`].
    pub names: Vec<(Name, Uses)>,
    pub steps: usize,
}
