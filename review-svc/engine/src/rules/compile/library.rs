//! Compiles the tables that describe libraries: functions, replacements, callbacks and aliases.

use toml::Spanned;

use super::compiler::Compiler;
use crate::rules::characters::Characters;
use crate::rules::error::RuleError;
use crate::rules::model::{Model, Role};
use crate::rules::selector::Input;
use crate::rules::{format, model};

impl Compiler<'_> {
    pub(super) fn library_models(&self, model: &mut Model) -> Result<(), RuleError> {
        let content = &self.file.content;
        for function in content.function.iter().map(Spanned::get_ref) {
            self.function(model, function)?;
        }
        for replacement in &content.replacement {
            self.replacement(model, replacement)?;
        }
        for spanned in &content.parameter {
            let parameter = spanned.get_ref();
            if parameter.declared.is_none() && parameter.reads.is_empty() {
                return Err(self
                    .file
                    .error(spanned, "a parameter needs `reads` or `declared`"));
            }
            model.parameters.push(parameter.clone());
        }
        for (name, class) in &content.syntax {
            let context = self.contexts(model, &[Spanned::new(class.span(), name.clone())])?;
            let dangerous = Characters::parse(class.get_ref()).filter(|it| *it != Characters::NONE);
            let message = "must be a class of ASCII characters, such as `[<>]`";
            (model.syntax).push((
                context,
                dangerous.ok_or_else(|| self.file.error(class, message))?,
            ));
        }
        for callback in &content.callback {
            self.names(
                model,
                &callback.calls,
                Role::Callback(model.callbacks.len()),
            )?;
            let conditions = self.conditions(model, &callback.when, &[])?;
            let parameters = callback.parameters.clone();
            model.callbacks.push(model::Callback {
                parameters,
                further_parameters: callback.further_parameters,
                conditions,
            });
        }
        for (target, names) in &content.aliases {
            self.names(model, names, Role::Alias(model.aliases.len()))?;
            model.aliases.push(target.clone());
        }
        for (text, names) in &content.constants {
            self.names(model, names, Role::Constant(model.constants.len()))?;
            model.constants.push(text.as_str().into());
        }
        Ok(())
    }

    fn replacement(
        &self,
        model: &mut Model,
        written: &format::Replacement,
    ) -> Result<(), RuleError> {
        self.names(
            model,
            &written.names,
            Role::Replacement(model.replacements.len()),
        )?;
        let compiled = model::Replacement {
            text: self.selector(&written.text)?,
            old: self.selector(&written.old)?,
            new: written
                .new
                .as_ref()
                .map(|it| self.selector(it))
                .transpose()?,
            sought: written.sought,
            first: written.first,
            conditions: self.conditions(model, &written.when, &written.unless)?,
        };
        model.replacements.push(compiled);
        Ok(())
    }

    fn function(&self, model: &mut Model, function: &format::Function) -> Result<(), RuleError> {
        self.names(
            model,
            &function.names,
            Role::Function(model.functions.len()),
        )?;
        let subject = match &function.subject {
            None => None,
            Some(spelling) => match self.selector(spelling)?.0[0].input {
                Input::Receiver => None,
                Input::Position(position) => Some(position),
                _ => {
                    return Err(self
                        .file
                        .error(spelling, "must be `receiver` or a position"));
                }
            },
        };
        model.functions.push(model::Function {
            effect: function.effect,
            subject,
            fold: function.fold.clone(),
        });
        Ok(())
    }
}
