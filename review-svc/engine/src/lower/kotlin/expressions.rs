//! Kotlin: expressions and assignments.

use tree_sitter::Node as Syntax;

use super::jvm_names::{getter_name, is_capitalised, setter_name};
use super::state::Kotlin;
use super::types::{is_type, type_in};
use crate::ir::{NodeId, Op, Operator};
use crate::lower::builder::RECEIVER;
use crate::lower::java::imports;
use crate::lower::literal;
use crate::lower::walk::{Lowering, child_of_kind, children, first_child, operator};

/// The parts of a pair or a triple, which are lowered as lists.
const POSITIONS: [&str; 3] = ["first", "second", "third"];

/// How the names of packages start.
const PACKAGE_ROOTS: [&str; 8] = [
    "java", "javax", "jakarta", "kotlin", "kotlinx", "org", "com", "io",
];

/// A node's operator, or "" if it has none.
fn operator_of(syntax: Syntax) -> &'static str {
    let mut cursor = syntax.walk();
    let mut tokens = syntax.children(&mut cursor);
    let kind = tokens.find(|it| !it.is_named()).map_or("", |it| it.kind());
    let signs = [
        "+", "-", "*", "/", "%", "==", "===", "!=", "!==", "<", "<=", ">", ">=", "&&", "||", "?:",
        "!", "++", "--", "=", "+=", "-=",
    ];
    signs.into_iter().find(|it| *it == kind).unwrap_or_default()
}

impl<'a> Kotlin<'a> {
    pub(super) fn expression(&mut self, syntax: Syntax, kind: &str) -> NodeId {
        match kind {
            "simple_identifier" | "interpolated_identifier" => self.read_name(syntax),
            "this_expression" => self.this(syntax),
            "super_expression" => {
                let receiver = self.builder.name(syntax, RECEIVER);
                self.builder.add(syntax, Op::Super(receiver))
            }
            "navigation_expression" | "indexing_expression" => self.path(syntax, &children(syntax)),
            "call_expression" => self.call(syntax),
            "infix_expression" => self.infix_call(syntax),
            "callable_reference" => self.callable_reference(syntax),
            "lambda_literal" => self.lambda(syntax, None),
            "anonymous_function" => self.function(syntax, ""),
            "object_literal" => {
                let class = self.class(syntax, "");
                self.builder.call(syntax, class, &[])
            }
            "string_literal" => self.string(syntax),
            "character_literal" => {
                let spelling = self.builder.text(syntax);
                let inside = spelling.get(1..spelling.len().saturating_sub(1));
                (self.builder).string(syntax, &literal::unescape(inside.unwrap_or_default()))
            }
            "boolean_literal" => {
                (self.builder).add(syntax, Op::Bool(self.builder.text(syntax) == "true"))
            }
            "null_literal" => self.builder.add(syntax, Op::Null),
            "collection_literal" => {
                let items = self.lower_children(syntax);
                self.builder.list(syntax, &items)
            }
            _ if kind.ends_with("_literal") => self.number(syntax),
            "parenthesized_expression" | "spread_expression" | "property_delegate" => {
                self.lower_first(syntax)
            }
            // The grammar gives some expressions this name in place of their own.
            "interpolated_expression" => self.lower_first(syntax),
            "additive_expression"
            | "multiplicative_expression"
            | "comparison_expression"
            | "equality_expression"
            | "conjunction_expression"
            | "disjunction_expression"
            | "elvis_expression" => self.chain(syntax),
            "check_expression" => self.check(syntax),
            "range_expression" => {
                let ends = self.lower_children(syntax);
                self.builder.operation(syntax, Operator::Subtract, &ends)
            }
            "as_expression" => {
                let value = self.lower_first(syntax);
                self.cast(syntax, value, type_in(syntax))
            }
            "prefix_expression" | "postfix_expression" => {
                let operand = self.lower_optional(syntax, children(syntax).pop());
                match operator_of(syntax) {
                    "" => operand,
                    // Builders take text this way: `+"Hello"`.
                    "+" if let Some(receiver) = self.implicit_receiver(syntax) => {
                        let method = self.builder.field(syntax, receiver, "unaryPlus");
                        self.builder.call(syntax, method, &[operand])
                    }
                    "++" | "--" => self.increment(syntax, operand),
                    sign => self.prefix(syntax, sign, operand),
                }
            }
            _ => self.other(syntax),
        }
    }

    fn string(&mut self, syntax: Syntax) -> NodeId {
        let spelling = self.builder.text(syntax).trim_start_matches('$');
        let is_raw = spelling.starts_with("\"\"\"");
        let (mut parts, mut text) = (Vec::new(), String::new());
        for part in children(syntax) {
            let spelling = self.builder.text(part);
            match part.kind() {
                "string_content" if is_raw => text.push_str(spelling),
                "string_content" => text.push_str(&literal::unescape(spelling)),
                kind if kind.starts_with("interpolation_") => {}
                _ => {
                    if !text.is_empty() {
                        parts.push(self.builder.string(syntax, &std::mem::take(&mut text)));
                    }
                    parts.push(self.lower(part));
                }
            }
        }
        if !text.is_empty() {
            parts.push(self.builder.string(syntax, &text));
        }
        self.builder.template(syntax, parts)
    }

    /// A chain of one operator becomes one node, however long it is.
    fn chain(&mut self, syntax: Syntax) -> NodeId {
        let spelling = operator_of(syntax);
        let (mut written, mut link) = (Vec::new(), Some(syntax));
        while let Some(inner) =
            link.filter(|it| it.kind() == syntax.kind() && operator_of(*it) == spelling)
        {
            let parts = children(inner);
            written.extend(parts.iter().skip(1).rev());
            link = parts.first().copied();
        }
        written.extend(link);
        let mut operands: Vec<_> = written.into_iter().rev().map(|it| self.lower(it)).collect();
        if spelling != "?:" {
            return (self.builder).operation(syntax, operator(spelling), &operands);
        }
        for operand in operands.iter_mut().rev().skip(1) {
            *operand = self.builder.add(syntax, Op::Condition(*operand));
        }
        self.builder.operation(syntax, Operator::Or, &operands)
    }

    /// `in`, `is` and their negations.
    fn check(&mut self, syntax: Syntax) -> NodeId {
        let subject = self.lower_first(syntax);
        let test = self.test_of(syntax, subject, children(syntax).into_iter().nth(1));
        self.negated_if_marked(syntax, test)
    }

    /// Whether the subject is of a type, or in a collection.
    pub(super) fn test_of(&mut self, at: Syntax, subject: NodeId, other: Option<Syntax>) -> NodeId {
        let (operator, other) = match other.filter(is_type) {
            Some(written) => (Operator::Test, self.type_name(written)),
            None => (Operator::In, other.map(|it| self.lower(it))),
        };
        let other = other.unwrap_or_else(|| self.builder.nothing(at));
        self.builder.operation(at, operator, &[subject, other])
    }

    pub(super) fn negated_if_marked(&mut self, syntax: Syntax, test: NodeId) -> NodeId {
        match operator_of(syntax) {
            "!" => self.builder.add(syntax, Op::Not(test)),
            _ => test,
        }
    }

    /// An expression, followed by the suffixes that read its parts.
    fn path(&mut self, whole: Syntax, parts: &[Syntax]) -> NodeId {
        let Some((&last, before)) = parts.split_last() else {
            return self.builder.nothing(whole);
        };
        if before.is_empty() {
            return self.lower(last);
        } else if let Some(words) = self.qualified_name(parts) {
            let class = imports::class_name(&mut self.builder, whole, words);
            return class.unwrap_or_else(|| self.builder.nothing(whole));
        }
        let object = self.nested(whole, |this| this.path(whole, before));
        let name = self.name_in(last);
        match last.kind() {
            "indexing_suffix" => {
                let key = self.sequence(last);
                self.builder.add(whole, Op::Index(object, key))
            }
            "navigation_suffix" if child_of_kind(last, "::").is_some() => {
                self.bound_method(whole, object, name)
            }
            "navigation_suffix" if self.has_plain_fields(before) || is_capitalised(name) => {
                self.builder.field(whole, object, name)
            }
            "navigation_suffix" => self.read_property(whole, last, object, name),
            _ => {
                let parts = [object, self.lower(last)];
                self.builder.add(whole, Op::Other(parts.into()))
            }
        }
    }

    /// Whether these parts name a class, a singleton or `this`, whose properties are read as fields
    /// and not through getters.
    fn has_plain_fields(&self, parts: &[Syntax]) -> bool {
        let Some(&last) = parts.last() else {
            return false;
        };
        match last.kind() {
            "this_expression" => self.is_own_object(last),
            "simple_identifier" => is_capitalised(self.word(last)),
            "navigation_suffix" => is_capitalised(self.name_in(last)),
            "navigation_expression" => {
                (children(last).pop()).is_some_and(|it| is_capitalised(self.name_in(it)))
            }
            _ => false,
        }
    }

    /// The words of a name that starts with its package and ends with a class: `java.io.File`.
    pub(super) fn qualified_name(&self, parts: &[Syntax]) -> Option<Vec<&'a str>> {
        let &[mut object, last] = parts else {
            return None;
        };
        let mut words = vec![Some(self.name_in(last)).filter(|it| is_capitalised(it))?];
        while object.kind() == "navigation_expression" && words.len() < imports::MAXIMUM_NAME_PARTS
        {
            words.push(self.name_in(children(object).pop()?));
            object = first_child(object)?;
        }
        let root = self.word(object);
        (PACKAGE_ROOTS.contains(&root) && !self.is_variable(root)).then_some(())?;
        words.push(root);
        words.reverse();
        Some(words)
    }

    pub(super) fn read_property(
        &mut self,
        whole: Syntax,
        at: Syntax,
        object: NodeId,
        name: &str,
    ) -> NodeId {
        if let Some(position) = (0..).zip(POSITIONS).find(|it| it.1 == name) {
            let position = self.builder.add(at, Op::Integer(position.0));
            return self.builder.add(whole, Op::Index(object, position));
        } else if self.is_member_extension(name) {
            let getter = imports::unscoped_name(&mut self.builder, at, &getter_name(name));
            return self.builder.call(whole, getter, &[object]);
        }
        let getter = self.builder.field(at, object, &getter_name(name));
        self.builder.call(whole, getter, &[])
    }

    pub(super) fn assignment(&mut self, syntax: Syntax) -> NodeId {
        let written = children(syntax);
        let (Some(&place), Some(&source)) = (written.first(), written.last()) else {
            return self.builder.nothing(syntax);
        };
        let parts = children(place);
        let Some((&last, before)) = parts.split_last().filter(|_| written.len() == 2) else {
            return self.other(syntax);
        };
        let mut value = self.lower(source);
        let is_plain = before
            .iter()
            .skip(1)
            .all(|it| it.kind() == "navigation_suffix")
            && before.first().is_none_or(|it| it.named_child_count() == 0);
        // `a += b` lowers the target twice, so the target must not contain another assignment.
        if let spelling = operator_of(syntax)
            && spelling != "="
            && is_plain
            && (last.kind() != "indexing_suffix" || !self.builder.text(last).contains('='))
        {
            let operands = [self.path(place, &parts), value];
            let operator = operator(spelling.trim_end_matches('='));
            value = self.builder.operation(syntax, operator, &operands);
        }
        let (object, name) = match last.kind() {
            "simple_identifier" if !self.is_variable(self.word(last)) => {
                (self.implicit_receiver(last), self.word(last))
            }
            "navigation_suffix" if !self.has_plain_fields(before) => {
                let object = self.path(place, before);
                (Some(object), self.name_in(last))
            }
            _ => (None, ""),
        };
        let Some(object) = object else {
            let target = self.path(place, &parts);
            return self.builder.assign(syntax, target, value);
        };
        let (name, arguments) = (setter_name(name), [value]);
        let setter = self.builder.field(last, object, &name);
        let call = self.builder.call(syntax, setter, &arguments);
        self.handler.after_call(&mut self.builder, syntax, call)
    }
}
