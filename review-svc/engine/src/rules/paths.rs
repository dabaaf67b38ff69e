//! The files that a rule applies to.

use toml::Spanned;

use super::error::RuleError;
use super::file::RuleFile;
use super::format;
use super::text_regex::TextRegex;

#[derive(Debug)]
pub struct Paths {
    only: Option<TextRegex>,
    except: Option<TextRegex>,
}

impl Paths {
    pub(super) fn compile(file: &RuleFile, rule: &format::Rule) -> Result<Self, RuleError> {
        let compile = |spelling: &Spanned<String>| {
            let text = spelling.get_ref();
            // `src/*.py` is a valid regular expression, but its author meant a glob.
            if text.starts_with('*') || text.contains("/*") {
                let message = r"this is a glob: write a regular expression, such as `^src/.*\.py$`";
                return Err(file.error(spelling, message));
            }
            TextRegex::new(text).map_err(|why| file.error(spelling, why))
        };
        Ok(Self {
            only: rule.paths.as_ref().map(compile).transpose()?,
            except: rule.not_paths.as_ref().map(compile).transpose()?,
        })
    }

    pub fn admit(&self, path: &str) -> bool {
        self.only.as_ref().is_none_or(|it| it.is_match(path))
            && !self.except.as_ref().is_some_and(|it| it.is_match(path))
    }
}
