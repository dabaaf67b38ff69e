//! The compiler of one rule file, and the parts that every table uses: conditions, selectors and
//! regular expressions.

use toml::Spanned;

use crate::Language;
use crate::rules::error::RuleError;
use crate::rules::file::RuleFile;
use crate::rules::model::{Conditions, Contexts, Kinds, LazyRegex, Model, Role};
use crate::rules::selector::Selector;
use crate::rules::{format, model};

pub const DEFAULT_KIND: &str = "request";

pub(super) struct Compiler<'a> {
    pub file: &'a RuleFile,
    pub family: Language,
    pub strict: bool,
}

impl Compiler<'_> {
    pub(super) fn conditions(
        &self,
        model: &mut Model,
        when: &[format::Condition],
        unless: &[format::Condition],
    ) -> Result<Conditions, RuleError> {
        let mut compile = |condition: &format::Condition| {
            let list = Role::Listed(model.lists);
            if let Some(names) = &condition.named {
                model.lists += 1;
                self.names(model, names, list)?;
            }
            let carries = self.kinds(model, condition.carries.as_slice())?;
            Ok(model::Condition {
                argument: self.selector(&condition.argument)?,
                equals: condition.equals.clone(),
                returns: condition.returns.clone(),
                below: condition.below,
                matches: self.regex(&condition.matches)?,
                contains: self.regex(&condition.contains)?,
                named: condition.named.as_ref().map(|_| list),
                carries: (carries != 0).then_some(carries),
                is: condition.is,
            })
        };
        Ok(Conditions {
            when: when.iter().map(&mut compile).collect::<Result<_, _>>()?,
            unless: unless.iter().map(&mut compile).collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn kinds(
        &self,
        model: &Model,
        names: &[Spanned<String>],
    ) -> Result<Kinds, RuleError> {
        self.bits(&model.kinds, names, "kind of source")
    }

    pub(super) fn contexts(
        &self,
        model: &Model,
        names: &[Spanned<String>],
    ) -> Result<Contexts, RuleError> {
        self.bits(&model.contexts, names, "context")
    }

    fn bits(
        &self,
        table: &[String],
        names: &[Spanned<String>],
        what: &str,
    ) -> Result<u64, RuleError> {
        names.iter().try_fold(0, |set, name| {
            let every = (name.get_ref() == "*").then_some(u64::MAX);
            let found = every.or_else(|| bit(table, name.get_ref()));
            found.map(|bit| set | bit).ok_or_else(|| {
                let spelt = table.iter().filter(|it| !it.starts_with('<'));
                let known = spelt.map(String::as_str).collect::<Vec<_>>().join(", ");
                let message = format!("`{}` is not a {what}; known: {known}", name.get_ref());
                self.file.error(name, message)
            })
        })
    }

    pub(super) fn selector(&self, spelling: &Spanned<String>) -> Result<Selector, RuleError> {
        Selector::parse(spelling.get_ref()).map_err(|message| self.file.error(spelling, message))
    }

    pub(super) fn regex(
        &self,
        spelling: &Option<Spanned<String>>,
    ) -> Result<Option<LazyRegex>, RuleError> {
        let Some(spelling) = spelling else {
            return Ok(None);
        };
        let regex = LazyRegex::new(spelling.get_ref());
        if self.strict
            && let Err(error) = regex.compile()
        {
            return Err(self.file.error(spelling, error.to_string()));
        }
        Ok(Some(regex))
    }
}

pub fn bit(table: &[String], name: &str) -> Option<u64> {
    table
        .iter()
        .position(|it| it == name)
        .map(|index| 1 << index)
}
