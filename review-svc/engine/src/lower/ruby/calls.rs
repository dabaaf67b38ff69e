//! Ruby: calls.

use tree_sitter::Node as Syntax;

use super::state::{BLOCK, Ruby};
use crate::ir::{Argument, Collects, FunctionKind, NodeId, Op, Passing};
use crate::lower::builder::{Builder, RECEIVER};
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, children};

const VERBS: [&str; 5] = ["get", "post", "put", "patch", "delete"];

impl Ruby<'_> {
    /// A call, or a bare name that is no variable.
    pub(super) fn call(&mut self, syntax: Syntax) -> NodeId {
        let at = syntax.child_by_field_name("method").unwrap_or(syntax);
        let mut name = match at.kind() {
            "call" => "call",
            _ => self.builder.text(at),
        };
        let mut written = field_contents(syntax, "arguments");
        let receiver = syntax.child_by_field_name("receiver");
        if receiver.is_none() && self.declaration(syntax, name, &written) {
            return self.builder.nothing(syntax);
        } else if let ("match?" | "match", Some(left), &[right]) = (name, receiver, &written[..]) {
            return self.regex_match(syntax, left, right);
        } else if let ("blank?" | "nil?" | "empty?" | "present?", Some(tested)) = (name, receiver) {
            // A blank value holds no data, just as a false one does.
            let tested = self.lower(tested);
            return self
                .builder
                .emptiness_test(syntax, tested, name != "present?");
        } else if let (Some(object), &[other]) = (receiver, &written[..])
            && matches!(name, "in?" | "exclude?")
        {
            return self.membership(syntax, name, [object, other]);
        } else if name == "create_table" {
            self.table(syntax, &written);
        } else if matches!(name, "try" | "try!" | "send" | "public_send")
            && written
                .first()
                .is_some_and(|it| it.kind() == "simple_symbol")
        {
            name = symbol(&self.builder, written.remove(0)).unwrap_or(name);
        }
        let callee = self.callee(at, receiver, name);
        let mut arguments = self.arguments(&written);
        if matches!(name, "render" | "render_to_string") {
            self.complete_partial(&written, &mut arguments);
        }
        if let Some(block) = syntax.child_by_field_name("block") {
            let is_route = receiver.is_none()
                && VERBS.contains(&name)
                && (written.first()).is_some_and(|it| matches!(it.kind(), "string" | "regex"));
            let block = match is_route {
                true => self.block_method(block, block, "<route>"),
                false => self.closure(block, block),
            };
            arguments.push(self.builder.keyword_argument(BLOCK, block));
        }
        if let Op::Field(object, _) = self.builder.file.node(callee).op
            && receiver.is_some_and(|it| it.kind() != "self")
            && let Some(simpler) = self.simplified(syntax, object, name, &arguments)
        {
            return simpler;
        }
        let call = self.builder.add(syntax, Op::Call(callee, arguments.into()));
        match matches!((receiver, name), (None, "raise" | "fail")) || self.halts(syntax) {
            true => self.builder.add(syntax, Op::Throw(call)),
            false => self.with_model(syntax, call),
        }
    }

    fn callee(&mut self, at: Syntax, receiver: Option<Syntax>, name: &str) -> NodeId {
        let is_implied = |it: &Syntax| match self.builder.text(*it) {
            "self" => !self.method.has_receiver,
            word @ ("helpers" | "view_context") => !self.method.locals.contains(word),
            _ => false,
        };
        match receiver.filter(|it| !is_implied(it)) {
            Some(class) if name == "new" => self.lower(class),
            Some(object) => {
                let object = self.lower(object);
                self.builder.field(at, object, name)
            }
            // An explicit receiver lets the caller see the fields that the method sets.
            None if self.method.has_receiver
                && receiver.is_none()
                && self.class.methods.contains(name)
                && name != "new" =>
            {
                let object = self.builder.name(at, RECEIVER);
                self.builder.field(at, object, name)
            }
            None => self.own_method(at, name),
        }
    }

    /// The callee of a call with no receiver. A variable never shadows a method.
    fn own_method(&mut self, at: Syntax, name: &str) -> NodeId {
        match (name, self.nesting.last().cloned()) {
            ("new", Some(class)) => self.builder.name(at, &class),
            ("super", Some(_)) => {
                let receiver = self.builder.name(at, RECEIVER);
                let base = self.builder.add(at, Op::Super(receiver));
                match self.method.name {
                    "initialize" => self.builder.field(at, base, "()"),
                    method => self.builder.field(at, base, method),
                }
            }
            _ => {
                let identifier = self.builder.identifier(name);
                self.builder.add(at, Op::Free(identifier))
            }
        }
    }

    /// Lowers a regex match. The regex may be on either side, and is assumed to be the literal or
    /// the constant.
    pub(super) fn regex_match(&mut self, at: Syntax, left: Syntax, right: Syntax) -> NodeId {
        let (text, regex) = match left.kind() {
            "regex" | "constant" | "scope_resolution" => (right, left),
            _ => (left, right),
        };
        let (text, regex) = (self.lower(text), self.lower(regex));
        let callee = self.builder.field(at, text, "match?");
        self.builder.call(at, callee, &[regex])
    }

    pub(super) fn yield_to_block(&mut self, syntax: Syntax) -> NodeId {
        let written: Vec<_> = children(syntax).into_iter().flat_map(children).collect();
        let (block, arguments) = (self.builder.name(syntax, BLOCK), self.arguments(&written));
        self.builder.add(syntax, Op::Call(block, arguments.into()))
    }

    /// Pairs whose keys are symbols are keywords; any others make one hash.
    pub(super) fn arguments(&mut self, written: &[Syntax]) -> Vec<Argument> {
        let (mut arguments, mut entries) = (Vec::new(), Vec::new());
        for &argument in written {
            let (passing, value) = match argument.kind() {
                "pair" => {
                    let (key, value) = self.pair(argument);
                    let is_symbol = (argument.child_by_field_name("key"))
                        .is_some_and(|it| it.kind().ends_with("_symbol"));
                    match self.builder.file.node(key).op.clone() {
                        Op::Text(keyword) if is_symbol => {
                            (Passing::Keyword(self.builder.identifier(&keyword)), value)
                        }
                        _ => {
                            entries.push((Some(key), value));
                            continue;
                        }
                    }
                }
                "splat_argument" => (Passing::Spread, self.lower_first(argument)),
                "hash_splat_argument" => (Passing::SpreadKeywords, self.lower_first(argument)),
                "block_argument" => (
                    Passing::Keyword(self.builder.identifier(BLOCK)),
                    self.block_argument(argument),
                ),
                _ => (Passing::Position, self.lower(argument)),
            };
            arguments.push(Argument { passing, value });
        }
        if let Some(last) = written.last().filter(|_| !entries.is_empty()) {
            let hash = self.builder.add(*last, Op::Map(entries.into()));
            arguments.push(Argument::positional(hash));
        }
        arguments
    }

    /// `&:to_i` is a block that calls that method.
    fn block_argument(&mut self, at: Syntax) -> NodeId {
        let Some(method) = self.builder.text(at).strip_prefix("&:") else {
            return self.lower_first(at);
        };
        (self.builder).begin_function(at, FunctionKind::Function, "");
        self.builder.parameter(at, "<item>", Collects::One);
        let item = self.builder.name(at, "<item>");
        let callee = self.builder.field(at, item, method);
        let result = self.builder.call(at, callee, &[]);
        let body = self.builder.add(at, Op::Return(result));
        self.builder.end_function(at, Some(body))
    }
}

/// The text of a symbol, or of a string that holds no code.
pub fn symbol<'a>(builder: &Builder<'a>, syntax: Syntax) -> Option<&'a str> {
    match (syntax.kind(), &children(syntax)[..]) {
        ("simple_symbol" | "hash_key_symbol", _) => Some(builder.text(syntax).trim_matches(':')),
        ("string" | "bare_symbol" | "bare_string", [only]) if only.kind() == "string_content" => {
            Some(builder.text(*only))
        }
        _ => None,
    }
}

/// The value that a call's arguments give a keyword.
pub fn keyword<'t>(builder: &Builder, written: &[Syntax<'t>], name: &str) -> Option<Syntax<'t>> {
    let key = |pair: &Syntax| symbol(builder, pair.child_by_field_name("key")?);
    let pair = written.iter().find(|it| key(it) == Some(name))?;
    pair.child_by_field_name("value")
}
