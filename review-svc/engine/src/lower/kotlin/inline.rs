//! Kotlin: inlines the lambdas of standard functions such as `let` and `withContext`.
//!
//! Their bodies become part of the enclosing function. So a `return` leaves that function, and a
//! check inside them still counts afterwards.

use tree_sitter::Node as Syntax;

use super::calls::CallParts;
use super::jvm_names::is_capitalised;
use super::state::{Inlined, Kotlin, Receiver};
use crate::ir::{Case, NodeId, Op, Switch};
use crate::lower::walk::{Lowering, child_of_kind, children};

/// These run their lambda once, and return its result or a wrapper of it.
const RUNNING_ONCE: [&str; 10] = [
    "run",
    "lazy",
    "synchronized",
    "runBlocking",
    "withContext",
    "withTimeout",
    "withTimeoutOrNull",
    "coroutineScope",
    "supervisorScope",
    "async",
];

/// How a lambda gets the value that the function acts on.
#[derive(Clone, Copy)]
enum LambdaInput<'v> {
    Nothing,
    Parameter(&'v str),
    Receiver(&'v str),
    /// Each element in turn, as the last parameter.
    Elements(&'v str),
}

impl<'a> Kotlin<'a> {
    pub(super) fn inline_function(
        &mut self,
        at: Syntax,
        name: &'a str,
        written: &CallParts,
    ) -> Option<NodeId> {
        written.lambda?;
        let whole = written.whole;
        let (subject, acts_like) = match (name, &written.arguments[..]) {
            ("with", [subject]) => (self.lower(self.argument_parts(*subject).1), "run"),
            ("install", [plugin]) if let Some(plugin) = self.plugin_name(*plugin) => (
                self.builder.global(at, &format!("<block>.{plugin}")),
                "apply",
            ),
            ("buildString", _) => (self.builder.call_global(at, "StringBuilder", &[]), "apply"),
            ("buildList" | "buildSet", _) => (self.builder.list(at, &[]), "apply"),
            ("buildMap", _) => (self.builder.add(at, Op::Map([].into())), "apply"),
            ("runCatching", []) => {
                let body = self.inline(name, LambdaInput::Nothing, written);
                let failed = self.builder.nothing(at);
                return Some((self.builder).add(whole, Op::try_catch(body, vec![failed], failed)));
            }
            _ if RUNNING_ONCE.contains(&name) => {
                let arguments = self.arguments(&written.arguments).into_iter();
                let mut steps: Vec<_> = arguments.map(|it| it.value).collect();
                steps.push(self.inline(name, LambdaInput::Nothing, written));
                return Some(self.builder.block(whole, steps));
            }
            _ => return None,
        };
        Some(self.scope_function(subject, (acts_like, name), false, written))
    }

    fn plugin_name(&self, argument: Syntax) -> Option<&'a str> {
        Some(self.name_in(argument)).filter(|it| is_capitalised(it))
    }

    pub(super) fn inline_method(
        &mut self,
        receiver: NodeId,
        name: &'a str,
        is_safe_call: bool,
        written: &CallParts,
    ) -> Option<NodeId> {
        let is_known = matches!(
            name,
            "let" | "use" | "run" | "also" | "apply" | "takeIf" | "takeUnless"
        ) || matches!(name, "forEach" | "forEachIndexed" | "onEach");
        (is_known && written.lambda.is_some() && written.arguments.is_empty())
            .then(|| self.scope_function(receiver, (name, name), is_safe_call, written))
    }

    fn scope_function(
        &mut self,
        subject: NodeId,
        (acts_like, name): (&str, &'a str),
        is_safe_call: bool,
        written: &CallParts,
    ) -> NodeId {
        let at = written.whole;
        let (held, variable) = self.builder.temporary(at, subject);
        let given = match acts_like {
            "run" | "apply" => LambdaInput::Receiver(&variable),
            "forEach" | "forEachIndexed" | "onEach" => LambdaInput::Elements(&variable),
            _ => LambdaInput::Parameter(&variable),
        };
        let body = self.inline(name, given, written);
        let (same, null) = (
            self.builder.name(at, &variable),
            self.builder.add(at, Op::Null),
        );
        let mut value = match acts_like {
            "let" | "use" | "run" => body,
            "takeIf" => self.builder.add(at, Op::If(body, same, null)),
            "takeUnless" => self.builder.add(at, Op::If(body, null, same)),
            _ => self.builder.block(at, vec![body, same]),
        };
        if is_safe_call {
            let tested = self.builder.name(at, &variable);
            let present = self.builder.add(at, Op::Condition(tested));
            value = self.builder.add(at, Op::If(present, value, null));
        }
        self.builder.block(at, vec![held, value])
    }

    fn inline(&mut self, name: &'a str, given: LambdaInput, written: &CallParts) -> NodeId {
        let lambda = written.lambda.unwrap_or(written.whole);
        let label = written.label.map(|it| self.builder.text(it));
        let label = label.map_or(name, |it| it.trim_end_matches('@'));
        let is_loop = matches!(given, LambdaInput::Elements(_));
        self.inlined.push(Inlined {
            label,
            result: (!is_loop).then(|| format!("<result {}>", lambda.start_byte())),
            is_left_early: false,
        });
        let receiver = match given {
            LambdaInput::Receiver(name) => Some(Receiver::Variable {
                name: name.to_owned(),
                label,
            }),
            _ => None,
        };
        self.with_receiver(receiver, |this| {
            this.nested(lambda, |this| {
                this.scoped(|this| this.inline_body(lambda, given))
            })
        })
    }

    fn inline_body(&mut self, lambda: Syntax, given: LambdaInput) -> NodeId {
        if let Some(result) = self.inlined.last().and_then(|it| it.result.clone()) {
            self.builder.declare(&result);
        }
        let listed = child_of_kind(lambda, "lambda_parameters").map(children);
        let mut listed = listed.unwrap_or_default();
        listed.retain(|it| it.kind().ends_with("variable_declaration"));
        let mut targets: Vec<_> = listed.into_iter().map(|it| self.pattern(it)).collect();
        let target = match (given, targets.pop()) {
            (LambdaInput::Parameter(_) | LambdaInput::Elements(_), None) => {
                self.builder.declare("it");
                self.builder.name(lambda, "it")
            }
            (_, target) => target.unwrap_or_else(|| self.builder.nothing(lambda)),
        };
        // Java's `map.forEach { key, value -> ... }` takes the key from the collection too.
        let firsts = targets.into_iter().map(|first| match given {
            LambdaInput::Elements(from)
                if self.inlined.last().is_some_and(|it| it.label == "forEach") =>
            {
                let collection = self.builder.name(lambda, from);
                let keys = self.builder.field(lambda, collection, "keySet");
                let keys = self.builder.call(lambda, keys, &[]);
                let key = self.builder.add(lambda, Op::Element(keys));
                self.builder.assign(lambda, first, key)
            }
            _ => {
                let index = self.builder.nothing(lambda);
                self.builder.assign(lambda, first, index)
            }
        });
        let mut steps: Vec<_> = firsts.collect();
        let body = self.lambda_body(lambda);
        steps.push(self.end_inlined(lambda, body));
        match given {
            LambdaInput::Elements(from) => {
                let collection = self.builder.name(lambda, from);
                let body = self.builder.block(lambda, steps);
                return self.builder.for_each(lambda, target, collection, body);
            }
            LambdaInput::Parameter(from) => {
                let value = self.builder.name(lambda, from);
                steps.insert(0, self.builder.assign(lambda, target, value));
            }
            _ => {}
        }
        self.builder.block(lambda, steps)
    }

    /// If the body has a `return@label`, it is wrapped in a switch so that the return can be a
    /// `Break`.
    fn end_inlined(&mut self, at: Syntax, body: NodeId) -> NodeId {
        let ended = self.inlined.pop().filter(|it| it.is_left_early);
        let Some(result) = ended.and_then(|it| it.result) else {
            return body;
        };
        let target = self.builder.name(at, &result);
        let switch = Switch {
            subject: self.builder.nothing(at),
            cases: vec![Case {
                labels: Vec::new(),
                body: self.builder.assign(at, target, body),
            }],
            falls_through: true,
        };
        let steps = vec![
            self.builder.add(at, Op::Switch(Box::new(switch))),
            self.builder.name(at, &result),
        ];
        self.builder.block(at, steps)
    }

    /// Lowers `return@label value`. `None` unless the label belongs to an inlined lambda.
    pub(super) fn leave_inlined(
        &mut self,
        at: Syntax,
        label: &str,
        value: NodeId,
    ) -> Option<NodeId> {
        let left = self.inlined.iter_mut().rfind(|it| it.label == label)?;
        left.is_left_early = true;
        let (first, jump) = match &left.result {
            Some(result) => {
                let target = self.builder.name(at, result);
                (self.builder.assign(at, target, value), Op::Break)
            }
            None => (value, Op::Continue),
        };
        let jump = self.builder.add(at, jump);
        Some(self.builder.block(at, vec![first, jump]))
    }
}
