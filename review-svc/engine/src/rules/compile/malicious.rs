//! Compiles the `[[action]]` and `[[sign]]` tables, which describe malicious code.

use toml::Spanned;

use super::compiler::Compiler;
use crate::rules::error::RuleError;
use crate::rules::model::{Action, Model, Role, Sign};

impl Compiler<'_> {
    pub(super) fn conduct(&mut self, model: &mut Model) -> Result<(), RuleError> {
        let selector =
            |it: &Option<Spanned<String>>| it.as_ref().map(|it| self.selector(it)).transpose();
        for action in &self.file.content.action {
            let index = model.actions.len();
            self.names(model, &action.calls, Role::Action(index))?;
            self.names(model, &action.reads, Role::ReadAction(index))?;
            let compiled = Action {
                does: action.does.clone(),
                target: selector(&action.target)?,
                data: selector(&action.data)?,
                headers: selector(&action.headers)?,
                conditions: self.conditions(model, &action.when, &action.unless)?,
            };
            model.actions.push(compiled);
        }
        for sign in &self.file.content.sign {
            let rule = sign.rule.as_ref().map(|id| {
                let found = model.rules.iter().position(|it| it.id == *id.get_ref());
                found.ok_or_else(|| self.file.error(id, "there is no rule with this id"))
            });
            let matches = self.regex(&Some(sign.matches.clone()))?;
            let (rule, unless) = (rule.transpose()?, self.regex(&sign.unless)?);
            let (content, harmless) = (self.regex(&sign.content)?, self.regex(&sign.harmless)?);
            let unless_in = self.regex(&sign.unless_in)?;
            model.signs.extend(matches.map(|matches| Sign {
                of: sign.of,
                rule,
                says: sign.says.clone(),
                matches,
                unless,
                unless_in,
                content,
                harmless,
            }));
        }
        Ok(())
    }
}
