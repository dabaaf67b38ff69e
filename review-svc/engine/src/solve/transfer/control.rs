//! Branches, loops and exits.

use super::early_exits::{confirmed, withdrawn};
use super::frame::Frame;
use super::interpreter::Interpreter;
use crate::Span;
use crate::ir::{NodeId, Op, Switch};
use crate::solve::domain::{
    Bound, BranchFacts, Constant, Environment, Facts, Name, Shape, Symbol, Value, join_optional,
};

/// How many passes a loop gets for its constants to settle, by its depth of nesting. Costs
/// multiply, so inner loops get fewer. Extra passes follow while data keeps reaching new variables.
const PASSES: [usize; 4] = [3, 3, 2, 2];

impl Interpreter<'_, '_> {
    pub(super) fn control(&mut self, op: &Op, span: Span) -> Value {
        match op {
            Op::Block(nodes) => return self.block(nodes),
            Op::If(condition, then, otherwise) => {
                return self.branch(*condition, *then, *otherwise);
            }
            Op::Switch(switch) => return self.switch(switch),
            Op::Try(it) => return self.attempt(it.body, &it.handlers, it.always),
            Op::Loop(condition, body, step) => self.repeat(*condition, *body, *step),
            Op::Return(node) => {
                let value = self.evaluate(*node);
                if self.frame.environment.live {
                    self.check_return(&value, *node);
                    self.exit_with(value);
                }
                self.jump(|frame| frame.thrown.last_mut());
            }
            Op::Yield(node) => {
                let value = self.evaluate(*node);
                self.add_returned(Shape::list_of(value).into());
                return self.unknown(Name::NONE, span);
            }
            Op::Throw(node) => {
                self.evaluate(*node);
                self.jump(|frame| frame.thrown.last_mut());
            }
            Op::Break if !self.frame.breaks.is_empty() => {
                self.jump(|frame| frame.breaks.last_mut())
            }
            Op::Continue if !self.frame.continues.is_empty() => {
                self.jump(|frame| frame.continues.last_mut());
            }
            _ => {}
        }
        self.untainted.clone()
    }

    fn block(&mut self, nodes: &[NodeId]) -> Value {
        for (at, node) in nodes.iter().enumerate() {
            match self.frame.environment.live {
                true if at + 1 == nodes.len() => return self.evaluate(*node),
                true => self.execute(*node),
                false => break,
            }
        }
        self.untainted.clone()
    }

    /// Ends this path, and joins its state into the destination, such as a loop's exit.
    pub(super) fn jump<F>(&mut self, destination: F)
    where
        F: for<'f> FnOnce(&'f mut Frame) -> Option<&'f mut Environment>,
    {
        let leaving = self.fork();
        if let Some(destination) = destination(&mut self.frame) {
            destination.join(&leaving, self.names);
        }
        self.frame.environment.live = false;
    }

    /// Returns a value. The facts on this path are attached to it, because a validator returns
    /// `true` only after its tests pass.
    pub(super) fn exit_with(&mut self, mut value: Value) {
        self.check_results(None, usize::MAX);
        let facts = &self.frame.environment.facts;
        if !facts.is_empty() {
            value = facts.attach_to(&value);
            if value
                .shape
                .as_ref()
                .is_some_and(|it| it.field(Symbol::STATUS).is_some())
            {
                let results = value.edit_shape().map(&mut |it| facts.attach_to(it));
                *value.edit_shape() = results;
            }
        }
        self.escape(&value);
        self.add_returned(value);
        self.spend(self.frame.environment.cost());
        let mut ended = self.frame.environment.clone();
        ended.facts = withdrawn(&ended.facts, &Facts::default());
        self.frame.exit.join(&ended, self.names);
    }

    fn add_returned(&mut self, value: Value) {
        self.spend(value.weight());
        let returned = &mut self.frame.returned;
        *returned = Some(join_optional(returned.take(), value));
    }

    fn fork(&mut self) -> Environment {
        self.spend(self.frame.environment.cost());
        self.frame.environment.clone()
    }

    fn merge(&mut self, other: &Environment) {
        self.frame.environment.join(other, self.names);
    }

    /// Resolves the pending marks added since `before`: confirms them if a branch left the
    /// function, and drops them otherwise.
    fn settle(&mut self, before: &Facts, has_exited: bool) {
        let facts = &mut self.frame.environment.facts;
        *facts = match has_exited {
            true => confirmed(facts, before),
            false => withdrawn(facts, before),
        };
    }

    fn truth(&self, value: &Value) -> Option<bool> {
        value.truth().filter(|_| self.frame.prunes)
    }

    /// Goes on where `value` has the given truth, and returns the state where it has the other.
    fn split(&mut self, value: &Value, truth: bool) -> Environment {
        let known = self.truth(value);
        let mut other = self.fork();
        for (environment, side) in [(&mut self.frame.environment, truth), (&mut other, !truth)] {
            environment.live &= known != Some(!side);
            environment.facts = environment.facts.union(value.proves(side));
        }
        other
    }

    /// Evaluates a node if this path is live, and joins its value to `values` if it still is.
    fn arm(&mut self, node: NodeId, values: &mut Option<Value>) {
        if self.frame.environment.live {
            let value = self.evaluate(node);
            if self.frame.environment.live {
                *values = Some(join_optional(values.take(), value));
            }
        }
    }

    fn branch(&mut self, condition: NodeId, then: NodeId, otherwise: NodeId) -> Value {
        let mut values = None;
        let mut ends = Environment::default();
        let mut next = Op::If(condition, then, otherwise);
        let (before, mut has_exited) = (self.frame.environment.facts.clone(), false);
        // A chain of `else if` is walked and not recursed into, since it can be very long.
        while let Op::If(condition, then, otherwise) = next {
            self.note_tested(condition);
            let condition = self.evaluate(condition);
            let condition = self.tested(condition);
            let other = self.split(&condition, true);
            self.arm(then, &mut values);
            let end = std::mem::replace(&mut self.frame.environment, other);
            has_exited |= !end.live;
            ends.join(&end, self.names);
            next = match self.frame.file.lowered.node(otherwise).op {
                Op::If(condition, then, otherwise) if self.frame.environment.live => {
                    Op::If(condition, then, otherwise)
                }
                _ => {
                    self.arm(otherwise, &mut values);
                    Op::Nothing
                }
            };
        }
        has_exited |= !self.frame.environment.live;
        if ends.live {
            let last = std::mem::replace(&mut self.frame.environment, ends);
            self.merge(&last);
        }
        self.settle(&before, has_exited);
        values.unwrap_or_else(|| self.untainted.clone())
    }

    /// `and` goes on while its operands are true, and `or` while they are false.
    pub(super) fn short_circuit(&mut self, operands: &[NodeId], goes_on: bool) -> Value {
        let before = self.frame.environment.facts.clone();
        let mut stopped = Environment::default();
        let (mut passed, mut at_stop) = (Facts::default(), None::<Facts>);
        let (mut result, mut is_certain) = (None, true);
        for (index, operand) in operands.iter().enumerate() {
            let value = self.evaluate(*operand);
            if index + 1 < operands.len() {
                self.note_tested(*operand);
            }
            let value = self.tested(value);
            let truth = self.truth(&value);
            let is_last = index + 1 == operands.len() || truth == Some(!goes_on);
            if !self.frame.environment.live {
                break;
            }
            if truth != Some(goes_on) {
                let here = passed.union(value.proves(!goes_on));
                at_stop =
                    Some(at_stop.map_or(here.clone(), |before| before.meet(&here, self.names)));
            }
            passed = passed.union(value.proves(goes_on));
            if is_last || (!goes_on && truth.is_none()) {
                result = Some(join_optional(result, value.clone()));
            }
            if is_last {
                break;
            }
            is_certain &= truth.is_some();
            let other = self.split(&value, goes_on);
            stopped.join(&other, self.names);
        }
        let has_exited = !self.frame.environment.live;
        self.merge(&stopped);
        self.settle(&before, has_exited);
        let mut result = result.unwrap_or_default();
        if !is_certain && matches!(result.constant, Constant::Bool(_) | Constant::Null) {
            result.edit().constant = Constant::Unknown;
        }
        let at_stop = at_stop.unwrap_or_default();
        let branch_facts = if goes_on {
            BranchFacts::new(passed, at_stop)
        } else {
            BranchFacts::new(at_stop, passed)
        };
        if branch_facts != result.branch_facts {
            result.edit().branch_facts = branch_facts;
        }
        if is_certain {
            result
        } else {
            result.tentative()
        }
    }

    fn repeat(&mut self, condition: NodeId, body: NodeId, step: NodeId) {
        let passes = PASSES.get(self.frame.continues.len()).copied().unwrap_or(1);
        let prunes = self.frame.prunes;
        let mut head = self.fork();
        let mut proved = None::<Facts>;
        let mut broken = Environment::default();
        let mut ended = Environment::default();
        let mut at_end = Facts::default();
        for pass in 1.. {
            // The last pass stands for all later ones, whose constants may differ again.
            self.frame.prunes = prunes && pass < passes;
            let tested = self.evaluate(condition);
            let is_literal = matches!(self.frame.file.lowered.node(condition).op, Op::Bool(true));
            let mut left = self.split(&tested, true);
            left.live &= !is_literal;
            at_end = withdrawn(tested.proves(false), &Facts::default());
            ended.join(&left, self.names);
            self.frame.breaks.push(broken);
            self.frame.continues.push(Environment::default());
            self.arm(body, &mut None);
            let continued = self.frame.continues.pop().unwrap_or_default();
            self.merge(&continued);
            self.arm(step, &mut None);
            broken = self.frame.breaks.pop().unwrap_or_default();
            let end = &self.frame.environment;
            proved = end.live.then(|| end.facts.without(&head.facts));
            let before = (pass >= passes).then(|| head.clone());
            let changed = head.join(&self.frame.environment, self.names);
            self.frame.environment = head.clone();
            if !changed
                || self.steps_left < 0
                || before.is_some_and(|it| !head.has_more_data_than(&it))
            {
                break;
            } else if pass == Bound::LOOP_PASSES {
                self.note_bound(Bound::LoopPasses);
                break;
            }
        }
        self.frame.prunes = prunes;
        let condition = &self.frame.file.lowered.node(condition).op;
        // Analyse the code after an endless loop anyway: the lowering may have missed a jump out of
        // it.
        if matches!(condition, Op::Bool(true)) && broken.live {
            self.frame.environment = broken;
            return;
        }
        self.merge(&ended);
        self.assume_facts(&at_end);
        // A loop over a collection that runs to its end has checked every element.
        if let Some(proved) = proved {
            let all = proved.for_all_elements(self.names);
            // A loop with a counter has usually checked every element too.
            self.assume_facts(&match condition {
                Op::Nothing => all,
                _ => all.without(&proved),
            });
        }
        self.merge(&broken);
    }

    fn switch(&mut self, switch: &Switch) -> Value {
        self.note_tested(switch.subject);
        let subject = self.evaluate(switch.subject);
        let before = self.frame.environment.facts.clone();
        let mut entries = Vec::new();
        for case in &switch.cases {
            let mut entry = Environment::default();
            for label in &case.labels {
                // A pattern, a class or a range admits many values, so matching it proves nothing.
                let is_open = matches!(self.frame.file.lowered.node(*label).op, Op::Other(_));
                let label = self.evaluate(*label);
                let test = match is_open {
                    true => self.untainted.clone(),
                    false => self.equals(&subject, &label),
                };
                let matched = self.split(&test, false);
                entry.join(&matched, self.names);
            }
            entries.push(entry);
        }
        let mut unmatched = self.fork();
        if let Some(default) = switch.cases.iter().position(|case| case.labels.is_empty()) {
            entries[default] = std::mem::take(&mut unmatched);
        }
        self.frame.environment.live = false;
        if switch.falls_through {
            self.frame.breaks.push(Environment::default());
        }
        let mut values = None;
        for (case, entry) in switch.cases.iter().zip(entries) {
            self.merge(&entry);
            self.arm(case.body, &mut values);
            if !switch.falls_through {
                unmatched.join(&self.frame.environment, self.names);
                self.frame.environment.live = false;
            }
        }
        self.merge(&unmatched);
        if switch.falls_through {
            let left = self.frame.breaks.pop().unwrap_or_default();
            self.merge(&left);
        }
        self.settle(&before, false);
        values.unwrap_or_else(|| self.untainted.clone())
    }

    /// A handler starts from the state before the body, after it, or at any exit from it.
    fn attempt(&mut self, body: NodeId, handlers: &[NodeId], always: NodeId) -> Value {
        let before = self.fork();
        self.frame.thrown.push(before);
        let mut values = None;
        self.arm(body, &mut values);
        let mut failed = self.frame.thrown.pop().unwrap_or_default();
        failed.join(&self.frame.environment, self.names);
        for handler in handlers {
            let ended = std::mem::replace(&mut self.frame.environment, failed.clone());
            self.arm(*handler, &mut values);
            self.merge(&ended);
        }
        let goes_on = self.frame.environment.live;
        if !goes_on {
            self.frame.environment = failed;
        }
        self.arm(always, &mut None);
        self.frame.environment.live &= goes_on;
        values.unwrap_or_else(|| self.untainted.clone())
    }
}
