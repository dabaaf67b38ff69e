//! Compiles the `[[action]]` and `[[sign]]` tables, which describe malicious code.

use toml::Spanned;

use super::compiler::Compiler;
use crate::rules::error::RuleError;
use crate::rules::model::{ActionRule, Indicator, Model, Role};

impl Compiler<'_> {
    pub(super) fn actions_and_indicators(&mut self, model: &mut Model) -> Result<(), RuleError> {
        let selector =
            |it: &Option<Spanned<String>>| it.as_ref().map(|it| self.selector(it)).transpose();
        for action in &self.file.content.action {
            let index = model.actions.len();
            self.names(model, &action.calls, Role::Action(index))?;
            self.names(model, &action.reads, Role::ReadAction(index))?;
            let compiled = ActionRule {
                does: action.does.clone(),
                target: selector(&action.target)?,
                data: selector(&action.data)?,
                headers: selector(&action.headers)?,
                conditions: self.conditions(model, &action.when, &action.unless)?,
            };
            model.actions.push(compiled);
        }
        for written in &self.file.content.sign {
            let rule = written.rule.as_ref().map(|id| {
                let found = model.rules.iter().position(|it| it.id == *id.get_ref());
                found.ok_or_else(|| self.file.error(id, "there is no rule with this id"))
            });
            let matches = self.regex(&Some(written.matches.clone()))?;
            let (rule, unless) = (rule.transpose()?, self.regex(&written.unless)?);
            let (content, harmless) = (
                self.regex(&written.content)?,
                self.regex(&written.harmless)?,
            );
            let unless_in = self.regex(&written.unless_in)?;
            model.indicators.extend(matches.map(|matches| Indicator {
                of: written.of,
                rule,
                says: written.says.clone(),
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
