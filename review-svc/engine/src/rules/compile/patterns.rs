//! Compiles name patterns and code patterns.

use toml::Spanned;

use super::compiler::Compiler;
use crate::Language;
use crate::rules::code_pattern::{CodePattern, Grammar, Purpose, VariableTest};
use crate::rules::custom_names::{CustomName, WrittenName};
use crate::rules::error::{RuleError, line_at};
use crate::rules::format::{Code, Patterns};
use crate::rules::model::{Model, Role};
use crate::rules::name_pattern::NamePattern;
use crate::rules::text_regex::TextRegex;

impl Compiler<'_> {
    pub(super) fn names(
        &self,
        model: &mut Model,
        names: &Patterns,
        role: Role,
    ) -> Result<(), RuleError> {
        for name in names {
            let parse = |it: &str| NamePattern::parse(it).map_err(|why| self.file.error(name, why));
            let mut patterns = parse(name.get_ref())?;
            let role_of = |pattern: &NamePattern| match role {
                Role::Source(source) if pattern.last().called => Role::CalledSource(source),
                other => other,
            };
            if self.file.custom {
                if let Some(other) = self.as_lowered(name.get_ref()) {
                    patterns.extend(parse(&other).unwrap_or_default());
                }
                model.custom_names.add(CustomName {
                    written: self.written(name),
                    is_checked: self.file.content.check_names.unwrap_or(true),
                    languages: self.file.content.languages.get_ref().clone(),
                    patterns: patterns
                        .iter()
                        .map(|it| (it.clone(), role_of(it)))
                        .collect(),
                });
            }
            for pattern in patterns {
                let role = role_of(&pattern);
                model.add_name(pattern, role);
            }
        }
        Ok(())
    }

    fn written(&self, spelling: &Spanned<String>) -> WrittenName {
        WrittenName {
            file: self.file.path.clone(),
            line: line_at(&self.file.text, spelling.span().start),
            spelling: spelling.get_ref().clone(),
        }
    }

    /// The analysis's spelling of a name that was copied from code, if it differs: `A::b` and
    /// `A->b` become `A.b`. PHP's functions ignore case, so their names become lower case.
    fn as_lowered(&self, spelling: &str) -> Option<String> {
        let mut lowered = spelling.replace("::", ".").replace("->", ".");
        if self.family == Language::Php && !lowered.contains(['.', '$']) {
            lowered = lowered.to_lowercase();
        }
        let lowered = lowered.trim_start_matches('\\');
        (lowered != spelling).then(|| lowered.to_owned())
    }

    pub(super) fn code_patterns(
        &self,
        model: &mut Model,
        code: &Code,
        purpose: Purpose,
        focus: Option<&Spanned<String>>,
    ) -> Result<(), RuleError> {
        if code.patterns.is_empty() {
            let tests = code.r#where.values().chain(code.where_not.values());
            let narrowing = code.not.iter().chain(code.inside).chain(code.not_inside);
            let message = "this narrows `patterns`, and its own table has none";
            let stray = narrowing.chain(tests).chain(focus).next();
            return stray.map_or(Ok(()), |it| Err(self.file.error(it, message)));
        }
        let languages = self.file.content.languages.get_ref().iter();
        let languages = languages.filter(|it| it.family() == self.family);
        for grammar in languages.flat_map(|it| Grammar::all_of(*it)) {
            let is_text = |it: &Spanned<String>| grammar.tolerates(it.get_ref());
            let (text, patterns): (Patterns, _) = code.patterns.iter().cloned().partition(is_text);
            let text = text.iter().map(|it| (self.written(it), self.family));
            model.text_patterns.extend(text);
            let code = &Code {
                patterns: &patterns,
                ..*code
            };
            let pattern = self.code_pattern(grammar, code, purpose, focus)?;
            // If this grammar can parse none of the `inside` patterns, nothing can match.
            if pattern.inside.is_empty() == code.inside.is_empty() {
                model.code_patterns.push(pattern);
            }
        }
        Ok(())
    }

    fn code_pattern(
        &self,
        grammar: Grammar,
        code: &Code,
        purpose: Purpose,
        focus: Option<&Spanned<String>>,
    ) -> Result<CodePattern, RuleError> {
        let bare = |name: &str| name.trim_start_matches('$').to_owned();
        let mut tests = Vec::new();
        for (table, must_match) in [(code.r#where, true), (code.where_not, false)] {
            for (name, spelling) in table {
                let regex = TextRegex::new(spelling.get_ref());
                tests.push(VariableTest {
                    variable: bare(name),
                    regex: regex.map_err(|why| self.file.error(spelling, why))?,
                    must_match,
                });
            }
        }
        let focus = focus.map(|it| bare(it.get_ref()));
        let read = |patterns: &Patterns, needed: &[&String]| {
            let mut goals = Vec::new();
            for pattern in patterns {
                let parses = grammar.read(pattern.get_ref());
                let parses = parses.map_err(|why| self.file.error(pattern, why))?;
                let is_missing = |name: &&&String| parses.iter().any(|it| !it.binds(name));
                if let Some(name) = needed.iter().find(is_missing) {
                    return Err(self
                        .file
                        .error(pattern, format!("the pattern has no `${name}`")));
                }
                goals.extend(parses);
            }
            Ok(goals)
        };
        let inside = read(code.inside, &[])?;
        let mut needed: Vec<_> = tests.iter().map(|it| &it.variable).chain(&focus).collect();
        needed.retain(|name| code.inside.is_empty() || !inside.iter().all(|it| it.binds(name)));
        Ok(CodePattern {
            grammar,
            purpose,
            alternatives: read(code.patterns, &needed)?,
            not: read(code.not, &[])?,
            not_inside: read(code.not_inside, &[])?,
            inside,
            focus,
            tests,
        })
    }
}
