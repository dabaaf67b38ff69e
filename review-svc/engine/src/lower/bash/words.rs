//! Bash: words, expansions and tests.

use tree_sitter::Node as Syntax;

use super::state::{ARGUMENTS, Bash};
use crate::ir::{NodeId, Op, Operator};
use crate::lower::literal;
use crate::lower::walk::{Lowering, child_of_kind, children, field_children, first_child};

impl Bash<'_> {
    pub(super) fn word(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        let spelling = self.builder.text(syntax);
        match kind {
            "word" | "number" | "regex" | "extglob_pattern" | "test_operator" => self
                .builder
                .string(syntax, &unquote(spelling, |_| kind == "word")),
            "raw_string" => self.builder.string(syntax, spelling.trim_matches('\'')),
            "ansi_c_string" => {
                let inside = spelling.get(2..spelling.len().saturating_sub(1));
                self.builder
                    .string(syntax, &literal::unescape(inside.unwrap_or_default()))
            }
            "string" => self.interpolated(syntax, 1),
            "concatenation" => {
                let parts = self.lower_children(syntax);
                self.builder.template(syntax, parts)
            }
            "command_name" | "translated_string" | "parenthesized_expression" => {
                self.lower_first(syntax)
            }
            "simple_expansion" => {
                self.variable(syntax, spelling.trim().strip_prefix('$').unwrap_or(""))
            }
            "expansion" => self.expansion(syntax),
            "command_substitution" | "process_substitution" => self.substitution(syntax),
            "array" => {
                let items = self.lower_children(syntax);
                self.builder.list(syntax, &items)
            }
            "arithmetic_expansion" => {
                let mut nodes = self.lower_children(syntax);
                nodes.push(self.builder.nothing(syntax));
                self.builder.block(syntax, nodes)
            }
            "variable_name" | "brace_expression" => self.builder.nothing(syntax),
            "binary_expression" => self.comparison(syntax),
            "unary_expression" if spelling.starts_with('!') => self.unary(syntax, Op::Not),
            _ => self.other(syntax),
        }
    }

    pub(super) fn variable(&mut self, at: Syntax, name: &str) -> NodeId {
        match (name, name.parse::<i64>()) {
            ("@" | "*", _) => self.builder.name(at, ARGUMENTS),
            ("" | "#" | "?" | "$" | "!" | "-" | "0", _) => self.builder.nothing(at),
            (_, Ok(position)) => {
                let list = self.builder.name(at, ARGUMENTS);
                let index = self.builder.add(at, Op::Integer(position - 1));
                self.builder.add(at, Op::Index(list, index))
            }
            _ => self.builder.name(at, &format!("${name}")),
        }
    }

    /// Text with expansions in it, between delimiters of `margin` bytes.
    fn interpolated(&mut self, syntax: Syntax, margin: usize) -> NodeId {
        let (mut parts, mut start) = (Vec::new(), syntax.start_byte() + margin);
        let expansions = children(syntax)
            .into_iter()
            .filter(|it| !it.kind().ends_with("_content"));
        for expansion in expansions.map(Some).chain([None]) {
            // The parser counts the blanks before an expansion as part of it.
            let end = expansion.map_or(syntax.end_byte().saturating_sub(margin), |it| {
                it.end_byte() - self.builder.text(it).trim_start().len()
            });
            let text = unquote(self.builder.source_between(start, end), |it| {
                "$`\"\\".contains(it)
            });
            if !text.is_empty() {
                parts.push(self.builder.string(syntax, &text));
            }
            if let Some(expansion) = expansion {
                parts.push(self.lower(expansion));
                start = expansion.end_byte();
            }
        }
        match parts[..] {
            [only] => only,
            _ => self.builder.template(syntax, parts),
        }
    }

    pub(super) fn here_document(&mut self, syntax: Syntax) -> NodeId {
        let Some(body) = child_of_kind(syntax, "heredoc_body") else {
            return self.builder.string(syntax, "");
        };
        let (delimiter, text) = (
            child_of_kind(syntax, "heredoc_start"),
            self.builder.text(body),
        );
        if delimiter.is_some_and(|it| self.builder.text(it).contains(['\'', '"', '\\'])) {
            return self.builder.string(body, text);
        }
        let mut parts = vec![self.interpolated(body, 0)];
        // The parser does not see `$1` in a here-document.
        for (at, _) in text
            .match_indices('$')
            .filter(|it| !text[..it.0].ends_with('\\'))
        {
            let digit = text
                .get(at + 1..at + 2)
                .filter(|it| it.parse::<u8>().is_ok());
            parts.extend(digit.map(|digit| self.variable(body, digit)));
        }
        self.builder.template(body, parts)
    }

    fn substitution(&mut self, syntax: Syntax) -> NodeId {
        let was_captured = std::mem::replace(&mut self.is_captured, true);
        let parts = children(syntax).into_iter().map(|part| {
            match part.child_by_field_name("destination") {
                Some(path) => {
                    let path = self.lower(path);
                    self.builder.call_global(part, "<read>", &[path])
                }
                None => self.lower(part),
            }
        });
        let parts: Vec<_> = parts.collect();
        self.is_captured = was_captured;
        let output = match parts[..] {
            [only] => only,
            _ => self.builder.template(syntax, parts),
        };
        if !self.builder.text(syntax).contains("exit") {
            return output;
        }
        self.contain_exit(syntax, output)
    }

    /// `${name}`, with any operator after the name.
    fn expansion(&mut self, syntax: Syntax) -> NodeId {
        let Some(subject) = first_child(syntax) else {
            return self.builder.nothing(syntax);
        };
        let before = self
            .builder
            .source_between(syntax.start_byte(), subject.start_byte());
        let after = self
            .builder
            .source_between(subject.end_byte(), syntax.end_byte());
        let name = self
            .builder
            .text(subject.child_by_field_name("name").unwrap_or(subject));
        let value = self.variable(syntax, name);
        if before.ends_with('#') {
            return self.builder.nothing(syntax);
        } else if after == "}" {
            return value;
        }
        let operands = children(syntax).into_iter().skip(1);
        let operands: Vec<_> = operands.map(|it| self.lower(it)).collect();
        let operand = self.builder.template(syntax, operands);
        match after.trim_start_matches(':').chars().next() {
            Some('-' | '=') => {
                let value = self.builder.non_constant(syntax, value);
                self.builder
                    .operation(syntax, Operator::Or, &[value, operand])
            }
            Some('+') => self.builder.non_constant(syntax, operand),
            Some('?') => self.builder.call_global(syntax, "<required>", &[value]),
            _ if after == "@Q}" => self.builder.call_global(syntax, "<quoted>", &[value]),
            _ if after == "##*/}" => self.builder.call_global(syntax, "basename", &[value]),
            _ if after.starts_with("//[^") || after.starts_with("//[!") => {
                self.builder.call_global(syntax, "<filtered>", &[value])
            }
            _ => self.builder.add(syntax, Op::Other([value, operand].into())),
        }
    }

    fn comparison(&mut self, syntax: Syntax) -> NodeId {
        let operator = self.builder.field_text(syntax, "operator");
        let [right] = field_children(syntax, "right")[..] else {
            return self.other(syntax);
        };
        let left = self.lower_field(syntax, "left");
        let operator = match operator {
            "=" | "==" => return self.glob_test(left, right),
            "!=" => {
                let test = self.glob_test(left, right);
                return self.builder.add(syntax, Op::Not(test));
            }
            "=~" => {
                let regex = self.builder.string(right, self.builder.text(right));
                let regex = if right.kind().ends_with("expansion") {
                    self.lower(right)
                } else {
                    regex
                };
                return self.builder.call_global(syntax, "<search>", &[regex, left]);
            }
            "&&" | "-a" => Operator::And,
            "||" | "-o" => Operator::Or,
            _ => Operator::Test,
        };
        let operands = [left, self.lower(right)].map(|it| self.builder.non_constant(syntax, it));
        self.builder.operation(syntax, operator, &operands)
    }

    /// Tests a value against a glob. The result is never a constant, since an included script may
    /// assign any variable.
    pub(super) fn glob_test(&mut self, value: NodeId, pattern: Syntax) -> NodeId {
        let spelling = self.builder.text(pattern).replace(['"', '\''], "");
        if !spelling.contains(['*', '?', '[']) {
            let pattern_value = self.lower(pattern);
            let expected = self.builder.non_constant(pattern, pattern_value);
            return self
                .builder
                .operation(pattern, Operator::Equal, &[value, expected]);
        }
        let Some(regex) = glob_as_regex(&spelling) else {
            return self.builder.operation(pattern, Operator::Test, &[value]);
        };
        let regex = self.builder.string(pattern, &regex);
        self.builder
            .call_global(pattern, "<search>", &[regex, value])
    }
}

/// `None` for a pattern with variables or extended groups in it.
fn glob_as_regex(glob: &str) -> Option<String> {
    let (mut regex, mut rest) = (String::from("(?s)^"), glob.chars());
    while let Some(character) = rest.next() {
        let after = rest.as_str();
        match character {
            '$' if after.starts_with(|it: char| it.is_alphanumeric() || "_{".contains(it)) => {
                return None;
            }
            '*' | '?' | '+' | '@' | '!'
                if after.starts_with('(') && after.contains(')') && !after.starts_with("(*") =>
            {
                return None;
            }
            '*' => regex.push_str(".*"),
            '?' => regex.push('.'),
            '[' => {
                let mut ends = after.match_indices(']').map(|it| it.0);
                let end = ends.find(|at| *at > 0 && !after[..*at].ends_with([':', '\\']))?;
                let members = unquote(&after[..end], |_| true);
                regex.push('[');
                regex.push_str(
                    &members
                        .strip_prefix('!')
                        .map_or(members.clone(), |it| format!("^{it}")),
                );
                regex.push(']');
                rest = after[end + 1..].chars();
            }
            '\\' => regex.push_str(&regex_syntax::escape(&rest.next()?.to_string())),
            _ => regex.push_str(&regex_syntax::escape(&character.to_string())),
        }
    }
    Some(regex + "$")
}

/// Drops each backslash that quotes a character, and each line continuation.
fn unquote(spelling: &str, is_special: impl Fn(char) -> bool) -> String {
    let (mut text, mut rest) = (String::new(), spelling.chars().peekable());
    while let Some(character) = rest.next() {
        match rest.next_if(|next| character == '\\' && (*next == '\n' || is_special(*next))) {
            Some('\n') => {}
            quoted => text.push(quoted.unwrap_or(character)),
        }
    }
    text
}
