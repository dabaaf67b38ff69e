//! Kotlin: calls, their arguments, and references to functions.

use tree_sitter::Node as Syntax;

use super::jvm_names::is_capitalised;
use super::state::{Kotlin, Receiver};
use super::types::type_argument;
use crate::ir::{Argument, Collects, FunctionKind, NodeId, Op, Operator, Passing};
use crate::lower::java::imports;
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

/// Prefixes of the functions that return their type argument, such as `receive<Order>()`.
const RETURNING_THEIR_TYPE: [&str; 7] = [
    "receive",
    "body",
    "awaitBody",
    "decode",
    "readValue",
    "fromJson",
    "get",
];

/// The parts of a call.
#[derive(Clone)]
pub(super) struct CallParts<'tree> {
    pub whole: Syntax<'tree>,
    pub arguments: Vec<Syntax<'tree>>,
    pub lambda: Option<Syntax<'tree>>,
    /// What `return@` calls the lambda, if not by the function's name.
    pub label: Option<Syntax<'tree>>,
    pub type_argument: Option<Syntax<'tree>>,
}

impl<'tree> CallParts<'tree> {
    /// Reads a call. Returns its parts and its callee.
    fn of(whole: Syntax<'tree>) -> Option<(Self, Syntax<'tree>)> {
        let suffix = child_of_kind(whole, "call_suffix")?;
        let trailing = child_of_kind(suffix, "annotated_lambda");
        let listed = child_of_kind(suffix, "value_arguments");
        let written = Self {
            whole,
            arguments: listed.map(children).unwrap_or_default(),
            lambda: trailing.and_then(|it| child_of_kind(it, "lambda_literal")),
            label: trailing.and_then(|it| child_of_kind(it, "label")),
            type_argument: type_argument(suffix),
        };
        Some((written, first_child(whole)?))
    }
}

impl<'a> Kotlin<'a> {
    pub(super) fn call(&mut self, syntax: Syntax) -> NodeId {
        let parts = CallParts::of(syntax).filter(|_| children(syntax).len() == 2);
        let Some((mut written, mut callee)) = parts else {
            return self.other(syntax);
        };
        // The grammar may take `f(a) { ... }` for two calls.
        if callee.kind() == "call_expression"
            && written.lambda.is_some()
            && written.arguments.is_empty()
            && let Some((first, called)) = CallParts::of(callee).filter(|it| it.0.lambda.is_none())
        {
            (written.arguments, written.type_argument) = (first.arguments, first.type_argument);
            callee = called;
        }
        let call = self.call_of(callee, &written);
        self.handler.after_call(&mut self.builder, syntax, call)
    }

    fn call_of(&mut self, callee: Syntax, written: &CallParts) -> NodeId {
        let parts = children(callee);
        match (callee.kind(), &parts[..]) {
            ("simple_identifier", _) => self.plain_call(callee, written),
            ("navigation_expression", &[object, member])
                if self.qualified_name(&parts).is_none() =>
            {
                let receiver = self.lower(object);
                let is_template = object.kind() == "string_literal";
                self.method_call(receiver, member, is_template, written)
            }
            // The grammar takes `a ?: f<T>(b)` for a call of `a ?: f`.
            (kind, &[left, right]) if is_operation(kind) => {
                let left = self.lower(left);
                let right = self.nested(right, |this| this.call_of(right, written));
                let operator = match kind {
                    "elvis_expression" => Operator::Or,
                    _ => Operator::Other,
                };
                (self.builder).operation(written.whole, operator, &[left, right])
            }
            _ => {
                let callee = self.lower(callee);
                self.apply(callee, "", None, written)
            }
        }
    }

    fn plain_call(&mut self, at: Syntax, written: &CallParts) -> NodeId {
        let name = self.word(at);
        if self.is_standard(name)
            && let Some(value) =
                (self.collection(name, written)).or_else(|| self.inline_function(at, name, written))
        {
            return value;
        }
        let extended = self.is_member_extension(name);
        let extended = extended.then(|| self.this(at));
        let callee = self.callee(at);
        self.apply(callee, name, extended, written)
    }

    fn method_call(
        &mut self,
        mut receiver: NodeId,
        member: Syntax,
        is_template: bool,
        written: &CallParts,
    ) -> NodeId {
        let mut name = self.name_in(member);
        let is_safe_call = child_of_kind(member, "?.").is_some();
        if let Some(value) = self.inline_method(receiver, name, is_safe_call, written) {
            return value;
        } else if self.is_member_extension(name) {
            let callee = imports::unscoped_name(&mut self.builder, member, name);
            return self.apply(callee, name, Some(receiver), written);
        } else if name == "invoke" && self.is_local(receiver) {
            return self.apply(receiver, name, None, written);
        } else if name == "copy"
            && let Some(copy) = self.changed_copy(receiver, written)
        {
            return copy;
        } else if name == "none" && written.lambda.is_some() {
            let any = self.builder.field(member, receiver, "any");
            let any = self.apply(any, name, None, written);
            return self.builder.add(written.whole, Op::Not(any));
        } else if name == "format" && is_template {
            name = "formatted";
        }
        let mut written = written.clone();
        // `joinToString { ... }` is `map { ... }.joinToString()`.
        if name == "joinToString"
            && let Some(lambda) = written.lambda.take()
        {
            let map = self.builder.field(member, receiver, "map");
            let lambda = self.nested(lambda, |this| this.lambda(lambda, None));
            receiver = self.builder.call(written.whole, map, &[lambda]);
        }
        let at = child_of_kind(member, "simple_identifier").unwrap_or(member);
        let callee = self.builder.field(at, receiver, name);
        self.apply(callee, name, None, &written)
    }

    /// A data class's `copy(field = value)`.
    fn changed_copy(&mut self, original: NodeId, written: &CallParts) -> Option<NodeId> {
        let changes = written.arguments.iter().map(|it| {
            let (field, value) = self.argument_parts(*it);
            Some((field?, value))
        });
        let changes = changes
            .collect::<Option<Vec<_>>>()
            .filter(|_| written.lambda.is_none())?;
        let at = written.whole;
        // This makes the copy a separate object, so that changing it leaves the original alone.
        let copy = self.builder.non_constant(at, original);
        let (held, copy) = self.builder.temporary(at, copy);
        let mut steps = vec![held];
        for (field, written) in changes {
            let (value, object) = (self.lower(written), self.builder.name(written, &copy));
            let target = self.builder.field(written, object, field);
            steps.push(self.builder.assign(written, target, value));
        }
        steps.push(self.builder.name(at, &copy));
        Some(self.builder.block(at, steps))
    }

    fn is_local(&self, node: NodeId) -> bool {
        let file = &self.builder.file;
        matches!(file.node(node).op, Op::Free(name) if self.is_variable(file.identifier(name)))
    }

    /// Builds the call. `first`, if given, goes before the written arguments.
    fn apply(
        &mut self,
        callee: NodeId,
        name: &'a str,
        first: Option<NodeId>,
        written: &CallParts,
    ) -> NodeId {
        let mut arguments = Vec::from_iter(first.map(Argument::positional));
        arguments.extend(self.arguments(&written.arguments));
        if let Some(lambda) = written.lambda {
            let block = Receiver::Block(name);
            let has_parameters = child_of_kind(lambda, "lambda_parameters").is_some();
            let is_block = !has_parameters || written.type_argument.is_some();
            let lambda = self.with_receiver(is_block.then_some(block), |this| {
                this.nested(lambda, |this| this.lambda(lambda, Some((name, written))))
            });
            arguments.push(Argument::positional(lambda));
        }
        let call = (self.builder).add(written.whole, Op::Call(callee, arguments.into()));
        // The solver treats a compiled regex as its text, and the rules recognise it by this type.
        if matches!(name, "Regex" | "toRegex") {
            let regex = self.builder.global(written.whole, "kotlin.text.Regex");
            return self.builder.add(written.whole, Op::Typed(call, regex));
        }
        let is_typed = RETURNING_THEIR_TYPE.iter().any(|it| name.starts_with(it));
        let returned = (written.type_argument).filter(|_| is_typed && written.lambda.is_none());
        self.cast(written.whole, call, returned)
    }

    /// An argument's name, and its value.
    pub(super) fn argument_parts<'tree>(
        &self,
        argument: Syntax<'tree>,
    ) -> (Option<&'a str>, Syntax<'tree>) {
        let value = children(argument).pop();
        let value = value.filter(|_| argument.kind() == "value_argument");
        let keyword = child_of_kind(argument, "=").map(|_| self.name_in(argument));
        (keyword, value.unwrap_or(argument))
    }

    pub(super) fn arguments(&mut self, written: &[Syntax]) -> Vec<Argument> {
        let arguments = written.iter().map(|argument| {
            let (keyword, written) = self.argument_parts(*argument);
            let value = self.lower(written);
            let is_spread =
                written.kind() == "spread_expression" || child_of_kind(*argument, "*").is_some();
            match keyword {
                Some(keyword) => self.builder.keyword_argument(keyword, value),
                None if is_spread => Argument {
                    passing: Passing::Spread,
                    value,
                },
                None => Argument::positional(value),
            }
        });
        arguments.collect()
    }

    /// `listOf(a, b)`, `mapOf(a to b)` and their like, as literals.
    fn collection(&mut self, name: &str, written: &CallParts) -> Option<NodeId> {
        let kind = match name {
            "Pair" | "Triple" | "listOfNotNull" => "list",
            _ => name.strip_suffix("Of").or(name.strip_prefix("empty"))?,
        };
        let kind = kind.to_ascii_lowercase();
        let is_map = kind.ends_with("map");
        let is_list = ["list", "set", "array", "sequence"].map(|it| kind.ends_with(it));
        (written.lambda.is_none() && (is_map || is_list.contains(&true))).then_some(())?;
        let items = self.arguments(&written.arguments);
        if !is_map {
            return Some(self.builder.add(written.whole, Op::List(items.into())));
        }
        let entries = items
            .iter()
            .map(|item| match &self.builder.file.node(item.value).op {
                Op::List(pair) if pair.len() == 2 => (Some(pair[0].value), pair[1].value),
                _ => (None, item.value),
            });
        let op = Op::Map(entries.collect());
        Some(self.builder.add(written.whole, op))
    }

    pub(super) fn infix_call(&mut self, syntax: Syntax) -> NodeId {
        let [left, name, right] = children(syntax)[..] else {
            return self.other(syntax);
        };
        let (left, right) = (self.lower(left), self.lower(right));
        if self.word(name) == "to" {
            return self.builder.list(syntax, &[left, right]);
        }
        let method = self.builder.field(name, left, self.word(name));
        self.builder.call(syntax, method, &[right])
    }

    /// `::function`, `variable::method` or `Class::method`.
    pub(super) fn callable_reference(&mut self, syntax: Syntax) -> NodeId {
        let name = child_of_kind(syntax, "simple_identifier");
        match (child_of_kind(syntax, "type_identifier"), name) {
            (Some(owner), Some(name)) if is_capitalised(self.word(owner)) => {
                let (class, name) = (self.read_name(owner), self.word(name));
                self.builder.field(syntax, class, name)
            }
            (Some(owner), Some(name)) => {
                let object = self.read_name(owner);
                self.bound_method(syntax, object, self.word(name))
            }
            (None, Some(name)) => self.builder.name(name, self.word(name)),
            _ => self.builder.nothing(syntax),
        }
    }

    /// A function that calls the method on this object.
    pub(super) fn bound_method(&mut self, at: Syntax, object: NodeId, name: &str) -> NodeId {
        let (held, variable) = self.builder.temporary(at, object);
        self.builder.begin_function(at, FunctionKind::Function, "");
        self.builder.function().private = true;
        self.builder.parameter(at, "<argument>", Collects::One);
        let [object, argument] = [&variable, "<argument>"].map(|it| self.builder.name(at, it));
        let method = self.builder.field(at, object, name);
        let call = self.builder.call(at, method, &[argument]);
        let body = self.builder.add(at, Op::Return(call));
        let function = self.builder.end_function(at, Some(body));
        self.builder.block(at, vec![held, function])
    }
}

fn is_operation(kind: &str) -> bool {
    let starts = ["elvis", "additive", "multiplicative", "range", "check"];
    starts.iter().any(|it| kind.starts_with(it))
}
