//! Kotlin's extension functions.

use crate::rules::model::Role;
use crate::solve::domain::{Routine, Symbol, Target, Value};
use crate::solve::transfer::call_site::Input;
use crate::solve::transfer::interpreter::Interpreter;
use crate::{Language, Span};

impl Interpreter<'_, '_> {
    /// The callee and its receiver, if `receiver.symbol` at `span` is an extension function. An
    /// implicit receiver has the same span as its member. The call may then also mean an inherited
    /// method or a top-level function.
    pub(in crate::solve::transfer) fn extension(
        &mut self,
        receiver: &Input,
        symbol: Symbol,
        span: Span,
    ) -> Option<(Value, Option<Input>)> {
        let file = self.frame.file.clone();
        (file.lowered.language == Some(Language::Kotlin)).then_some(())?;
        receiver.node?;
        match receiver.value.target {
            Target::Class(class) | Target::Instance(class)
                if !self.find_method(class, symbol, None).is_empty() =>
            {
                return None;
            }
            Target::Module(_) => return None,
            _ => {}
        }
        let is_unwritten = receiver.span == span;
        if is_unwritten && let Some(this) = self.inheriting_receiver(symbol, span) {
            let method = self.read_field(&this, symbol, span);
            return Some((method, Some(Input::new(this, span, None))));
        }
        let found = match self.sibling(symbol) {
            Some((top_level, slot)) => self.variable_of(top_level, slot),
            None => self.through_wildcards(file.number, symbol, &mut Vec::new()),
        }?;
        let Target::Function(routine) = found.target else {
            return None;
        };
        match self.program.function(routine).has_receiver {
            true if is_unwritten || self.extends(routine, &receiver.value, symbol) => {
                Some((found, Some(receiver.clone())))
            }
            false if is_unwritten => Some((found, None)),
            _ => None,
        }
    }

    /// Whether the extension applies to the receiver. If the receiver's class is unknown, a
    /// library's method of that name takes precedence.
    fn extends(&mut self, extension: Routine, receiver: &Value, symbol: Symbol) -> bool {
        let variables = &self.program.function(extension).variables;
        let declared = variables.first().and_then(|it| it.declared_type);
        let declared = declared.map(|it| self.declared_type(extension, it).target);
        if let (Some(Target::Class(extended)), Target::Instance(class)) =
            (declared, receiver.target)
        {
            return self.ancestry(class).classes.contains(&extended);
        }
        let (name, _) = self.member_names(receiver, symbol);
        let meanings = self.names.meanings(name);
        !(meanings.iter()).any(|it| matches!(it.role, Role::Function(_)))
    }
}
