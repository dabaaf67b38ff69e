//! One parsed rule file. It keeps its text, so that an error can name its line.

use std::borrow::Cow;

use toml::Spanned;

use super::error::RuleError;
use super::{foreign, format};
use crate::Language;

#[derive(Debug)]
pub struct RuleFile {
    pub path: String,
    pub text: Cow<'static, str>,
    pub content: format::File,
    pub custom: bool,
}

impl RuleFile {
    pub fn parse(path: &str, text: Cow<'static, str>, custom: bool) -> Result<Self, RuleError> {
        let content = toml::from_str(&text).map_err(|error: toml::de::Error| {
            if let Some(message) = foreign::describe(path, &text) {
                return RuleError {
                    file: path.to_owned(),
                    line: 1,
                    message,
                };
            }
            let offset = error.span().map_or(0, |span| span.start);
            RuleError::at(path, &text, offset, error.message().to_owned())
        })?;
        let path = path.to_owned();
        let file = Self {
            path,
            text,
            content,
            custom,
        };
        if let Some(version) = &file.content.version
            && *version.get_ref() != format::VERSION
        {
            let message = format!(
                "this Glovebox reads version {} of the format",
                format::VERSION
            );
            return Err(file.error(version, message));
        }
        if file.content.languages.get_ref().is_empty()
            && (file.content.rule.is_empty() || !file.content.has_only_text_rules())
        {
            let message =
                "name at least one language in `languages`; only rules with `regexes` need none";
            return Err(file.error(&file.content.languages, message));
        }
        Ok(file)
    }

    pub fn serves(&self, family: Language) -> bool {
        let mut languages = self.content.languages.get_ref().iter();
        languages.any(|language| language.family() == family)
    }

    pub fn error<T>(&self, at: &Spanned<T>, message: impl Into<String>) -> RuleError {
        RuleError::at(&self.path, &self.text, at.span().start, message.into())
    }
}
