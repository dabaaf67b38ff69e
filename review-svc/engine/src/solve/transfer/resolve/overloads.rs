//! Tells apart the overloads that take the same number of arguments.

use super::Callee;
use crate::ir::NodeId;
use crate::solve::domain::{Routine, Target, Value};
use crate::solve::transfer::call_site::Call;
use crate::solve::transfer::interpreter::Interpreter;

/// How many of a call's arguments are compared with the parameters' types.
const MAXIMUM_COMPARED: usize = 8;

impl Interpreter<'_, '_> {
    /// If an argument's type is known to match some overloads, keeps only those. Otherwise, if some
    /// overload takes text, the typed overloads are flagged as guesses.
    pub(super) fn fitting_overloads(
        &mut self,
        mut callees: Vec<Callee>,
        call: &Call,
    ) -> Vec<Callee> {
        let owner = |it: &Callee| self.program.owner(it.routine);
        if callees.len() < 2 || callees.iter().any(|it| owner(it) != owner(&callees[0])) {
            return callees;
        }
        for (position, argument) in call.positional().enumerate().take(MAXIMUM_COMPARED) {
            let fits = callees.iter().map(|it| {
                let declared = self.parameter_type(it.routine, position)?;
                Some(self.is_of_type(&argument.value, it.routine, declared))
            });
            let fits: Vec<_> = fits.collect();
            if fits.contains(&Some(true)) {
                let mut fits = fits.into_iter();
                callees.retain(|_| fits.next() == Some(Some(true)));
            } else if fits.contains(&None) {
                (callees.iter_mut().zip(fits)).for_each(|(it, fits)| it.is_guess |= fits.is_some());
            }
        }
        callees
    }

    fn parameter_type(&self, method: Routine, position: usize) -> Option<NodeId> {
        let function = self.program.function(method);
        let parameter = (function.parameters).get(position + usize::from(function.has_receiver))?;
        function.variables[parameter.slot.index()].declared_type
    }

    fn is_of_type(&mut self, value: &Value, method: Routine, declared: NodeId) -> bool {
        let declared = self.declared_type(method, declared);
        if let (Target::Class(wanted), Target::Instance(class)) = (declared.target, value.target) {
            return self.ancestry(class).classes.contains(&wanted);
        }
        let class = self.names.last_word(declared.name);
        !class.is_empty()
            && [value.name, value.second_name]
                .iter()
                .any(|it| self.names.last_word(*it) == class)
    }
}
