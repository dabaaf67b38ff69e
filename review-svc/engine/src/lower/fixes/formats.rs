//! Strings that are built from a format and its arguments.

use tree_sitter::Node as Syntax;

use super::built_string::{BuiltString, HOLE, Hole, HoleKind};
use super::code::{Code, field, unparenthesized};
use super::literals::is_literal;
use crate::Language;
use crate::lower::walk::children;

pub struct Format<'a> {
    pub text: Syntax<'a>,
    arguments: Vec<Syntax<'a>>,
    /// Whether its fields are `{0}`, and not `%s`.
    has_braces: bool,
}

pub fn find<'a>(code: Code<'a>, node: Syntax<'a>) -> Option<Format<'a>> {
    let (text, arguments, has_braces) = match code.call(node) {
        Some(call) => {
            let receiver = call.receiver.map_or("", |it| code.text_of(it));
            let first = || Some((*call.arguments.first()?, call.arguments.get(1..)?.to_vec()));
            let own = || Some((call.receiver?, call.arguments.clone()));
            let (text, arguments) = match (code.language, receiver, code.text_of(call.name)) {
                (Language::Python, _, "format") | (Language::Java, _, "formatted") => own()?,
                (Language::Go, "fmt", "Sprintf")
                | (Language::Php, "", "sprintf")
                | (Language::Java, "String", "format")
                | (Language::CSharp, "string" | "String", "Format") => first()?,
                _ => return None,
            };
            let has_braces = matches!(code.language, Language::Python | Language::CSharp);
            (text, arguments, has_braces)
        }
        None if node.kind() == "binary_operator"
            && code.text_of(field(node, &["operator"])?) == "%" =>
        {
            let right = unparenthesized(field(node, &["right"])?);
            let arguments = match right.kind() {
                "tuple" => children(right),
                _ => vec![right],
            };
            (field(node, &["left"])?, arguments, false)
        }
        None => return None,
    };
    let text = unparenthesized(text);
    let is_text =
        is_literal(text) || matches!(text.kind(), "concatenated_string" | "binary_expression");
    is_text.then_some(Format {
        text,
        arguments,
        has_braces,
    })
}

impl<'a> Format<'a> {
    /// Replaces each field of the format, which is in `built` from `start` on, with a hole. Fails
    /// for a width, a conversion, or an argument that is spread, unused or computed twice.
    pub fn substitute(
        self,
        code: Code<'a>,
        built: &mut BuiltString<'a>,
        start: usize,
    ) -> Option<()> {
        let is_spread = |it: &Syntax| {
            let written = code.text_of(*it);
            written.starts_with(['*', '.']) || written.ends_with("...") || it.kind() == "argument"
        };
        if self.arguments.iter().any(is_spread) {
            return None;
        }
        let format = built.text.split_off(start);
        let signs: &[char] = if self.has_braces { &['{', '}'] } else { &['%'] };
        let (mut rest, mut uses, mut next) = (&*format, vec![0; self.arguments.len()], 0..);
        while let Some(at) = rest.find(signs) {
            let (sign, after) = (&rest[at..=at], &rest[at + 1..]);
            built.text.push_str(&rest[..at]);
            if let Some(after) = after.strip_prefix(sign) {
                built.text.push_str(sign);
                rest = after;
                continue;
            }
            let name;
            (name, rest) = match sign {
                "%" => after.split_at_checked(1)?,
                "{" => after.split_once('}')?,
                _ => return None,
            };
            let is_named = |it: &Syntax<'a>| code.keyword(*it).is_some_and(|it| it.0 == name);
            let (position, kind) = match (sign, name) {
                ("%", "s" | "v") | ("{", "") => (next.next()?, HoleKind::Any),
                // In PHP and Python, `%d` also accepts a fraction and truncates it.
                ("%", "d") if !matches!(code.language, Language::Php | Language::Python) => {
                    (next.next()?, HoleKind::Number)
                }
                ("%", _) => return None,
                _ if let Ok(position) = name.parse() => (position, HoleKind::Any),
                _ => (self.arguments.iter().position(is_named)?, HoleKind::Any),
            };
            let argument = *self.arguments.get(position)?;
            let value = unparenthesized(code.keyword(argument).map_or(argument, |it| it.1));
            uses[position] += 1;
            if uses[position] > 1 && !code.is_path(value) {
                return None;
            }
            built.text.push(HOLE);
            built.holes.push(Hole { value, kind });
        }
        built.text.push_str(rest);
        (!uses.contains(&0)).then_some(())
    }
}
