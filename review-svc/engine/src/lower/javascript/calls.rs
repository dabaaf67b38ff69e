//! JavaScript: calls, in all their spellings.

use tree_sitter::Node as Syntax;

use super::state::JavaScript;
use super::syntax::{is_function, unwrapped};
use crate::ir::{Argument, DEFAULT_EXPORT, NodeId, Op, Passing};
use crate::lower::walk::{Lowering, children};

/// What compilers wrap round `require` to imitate ES modules.
const IMPORT_WRAPPERS: [&str; 6] = [
    "__importDefault",
    "__importStar",
    "__toESM",
    "_interopDefault",
    "_interopRequireDefault",
    "_interopRequireWildcard",
];

/// Template tags that join their parts as an untagged template does.
const JOINING_TAGS: [&str; 6] = [
    "String.raw",
    "dedent",
    "oneLine",
    "outdent",
    "stripIndent",
    "stripIndents",
];

/// `f.call(x, ...)` is treated as `Function.prototype.call` if `x` is one of these.
const RECEIVERS: [&str; 9] = [
    "this",
    "null",
    "undefined",
    "void 0",
    "self",
    "that",
    "_this",
    "window",
    "globalThis",
];

impl<'a> JavaScript<'a> {
    /// A call, a `new` expression or a tagged template.
    pub(super) fn call(&mut self, syntax: Syntax) -> NodeId {
        let function = syntax.child_by_field_name("function");
        let Some(callee) = function.or_else(|| syntax.child_by_field_name("constructor")) else {
            return self.other(syntax);
        };
        let callee = self.called_expression(callee);
        let list = syntax.child_by_field_name("arguments");
        if let Some(template) = list.filter(|it| it.kind() == "template_string") {
            return self.tagged_template(syntax, callee, template);
        }
        let written = list.map(children).unwrap_or_default();
        if let Some(lowered) = self.module_call(syntax, callee, &written) {
            return lowered;
        } else if let Some(lowered) = self.indirect_call(syntax, callee, &written) {
            return lowered;
        } else if let Some(lowered) = self
            .schema(syntax)
            .or_else(|| self.procedure(syntax, callee))
        {
            return lowered;
        }
        if let (checks, Some(handler)) = (self.field_checks(&written), written.last())
            && !checks.is_empty()
        {
            self.field_checks.insert(handler.id(), checks);
        }
        let callee = self.callee(callee);
        let arguments = list.map(|it| self.arguments(it)).unwrap_or_default();
        // Pair them from the end, since a spread tuple has become several arguments.
        for (argument, written) in arguments.iter().rev().zip(written.into_iter().rev()) {
            if is_function(written) {
                self.mark_private(argument.value);
            }
        }
        self.builder.add(syntax, Op::Call(callee, arguments.into()))
    }

    /// Compilers write `(0, module.f)(x)` to call `f` with no receiver.
    fn called_expression<'tree>(&self, callee: Syntax<'tree>) -> Syntax<'tree> {
        let callee = unwrapped(callee);
        match callee.kind() {
            "sequence_expression" => match children(callee)[..] {
                [first, last] if first.kind() == "number" => last,
                _ => callee,
            },
            _ => callee,
        }
    }

    fn callee(&mut self, syntax: Syntax) -> NodeId {
        if syntax.kind() == "identifier" {
            return self.builder.name(syntax, self.builder.text(syntax));
        } else if let Some(method) = self.sibling_method(syntax) {
            return method;
        }
        let callee = self.lower(syntax);
        match self.builder.file.node(callee).op {
            // The solver calls a constructor by the member name `()`.
            Op::Super(_) => self.builder.field(syntax, callee, "()"),
            // Read the default export first, so that it is not called as a method of the module.
            Op::Field(_, name) if self.builder.file.identifier(name) == DEFAULT_EXPORT => {
                self.builder.add(syntax, Op::Block([callee].into()))
            }
            _ => {
                self.mark_private(callee);
                callee
            }
        }
    }

    /// `require("x")`, `import("x")`, and the helpers that compilers generate for imports and
    /// `async`.
    fn module_call(&mut self, at: Syntax, callee: Syntax, written: &[Syntax]) -> Option<NodeId> {
        let name = callee.child_by_field_name("property").unwrap_or(callee);
        match (self.builder.text(name), written) {
            ("require" | "import", [specifier]) if name == callee => {
                let specifier = self.specifier(*specifier)?;
                Some(self.module(at, &specifier))
            }
            ("__exportStar", [module, _]) => {
                let module = self.lower(*module);
                Some(self.export_all(at, module))
            }
            ("__awaiter", [_, _, _, body]) => {
                let body = self.callee(*body);
                Some(self.builder.call(at, body, &[]))
            }
            (wrapper, [module] | [module, _]) if IMPORT_WRAPPERS.contains(&wrapper) => {
                Some(self.lower(*module))
            }
            _ => None,
        }
    }

    /// `f.call(receiver, x)` and `f.apply(receiver, [x])`.
    fn indirect_call(&mut self, at: Syntax, callee: Syntax, written: &[Syntax]) -> Option<NodeId> {
        let way = self.builder.field_text(callee, "property");
        let (receiver, rest) = written
            .split_first()
            .filter(|_| matches!(way, "call" | "apply"))?;
        let function = unwrapped(callee.child_by_field_name("object")?);
        let (owner, given) = (
            self.builder.field_text(function, "object"),
            self.builder.text(*receiver),
        );
        let is_borrowed = matches!(
            owner,
            "Object.prototype" | "Array.prototype" | "String.prototype" | "[]" | "{}"
        );
        let callee = if is_borrowed {
            let object = self.lower(*receiver);
            let name = self.builder.field_text(function, "property");
            self.builder.field(callee, object, name)
        } else if RECEIVERS.contains(&given) || (owner == given && self.is_path(*receiver)) {
            self.callee(function)
        } else {
            return None;
        };
        let arguments = rest.iter().map(|argument| Argument {
            passing: match way == "apply" || argument.kind() == "spread_element" {
                true => Passing::Spread,
                false => Passing::Position,
            },
            value: self.lower(*argument),
        });
        let op = Op::Call(callee, arguments.collect());
        Some(self.builder.add(at, op))
    }

    /// Lowers a tagged template as a call with a list of the literal parts, and then each value.
    fn tagged_template(&mut self, syntax: Syntax, tag: Syntax, template: Syntax) -> NodeId {
        if JOINING_TAGS.contains(&self.builder.text(tag)) {
            return self.lower(template);
        }
        let callee = self.callee(tag);
        let parts = self.template_parts(template).into_iter();
        let (texts, values): (Vec<_>, Vec<_>) =
            parts.partition(|part| matches!(self.builder.file.node(*part).op, Op::Text(_)));
        let texts = self.builder.list(template, &texts);
        let values = values
            .into_iter()
            .map(|it| self.builder.call_global(template, "<tagged>", &[it]));
        let arguments: Vec<_> = std::iter::once(texts).chain(values).collect();
        self.builder.call(syntax, callee, &arguments)
    }
}
