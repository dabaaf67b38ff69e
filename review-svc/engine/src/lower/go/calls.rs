//! Go: calls, conversions, and the built-in functions that take types or build collections.

use tree_sitter::Node as Syntax;

use super::state::Go;
use super::syntax::bare;
use crate::ir::{Argument, FunctionId, NodeId, Op, Passing};
use crate::lower::walk::{Lowering, children};

impl Go<'_> {
    pub(super) fn call(&mut self, syntax: Syntax) -> NodeId {
        let Some(function) = syntax.child_by_field_name("function") else {
            return self.other(syntax);
        };
        let written = syntax
            .child_by_field_name("arguments")
            .map(children)
            .unwrap_or_default();
        match (self.builder.text(function), &written[..]) {
            ("new", [value]) if self.is_value(*value) => {
                return match value.kind() {
                    "type_identifier" | "qualified_type" => {
                        (self.type_name(*value)).unwrap_or_else(|| self.builder.nothing(syntax))
                    }
                    _ => self.lower(*value),
                };
            }
            ("make" | "new", [declared, sizes @ ..]) => {
                let mut steps: Vec<_> = sizes.iter().map(|it| self.lower(*it)).collect();
                steps.push(self.zero(*declared));
                return self.builder.block(syntax, steps);
            }
            ("append", [_, ..]) => {
                let mut items = self.arguments(&written);
                items[0].passing = Passing::Spread;
                return self.builder.add(syntax, Op::List(items.into()));
            }
            _ => {}
        }

        let mut steps = self.invalidate_addressed(&written);
        let callee = self.callee(function);
        let mut arguments = self.arguments(&written);
        self.note_address(function, &written, &mut arguments);
        if self.builder.text(function) == "fmt.Fprintf" && arguments.len() > 1 {
            let format = self.builder.global(function, "fmt.Sprintf");
            let text = self
                .builder
                .add(syntax, Op::Call(format, arguments.split_off(1).into()));
            arguments.push(Argument::positional(text));
        }
        if self.builder.field_text(function, "field") == "JoinPath" {
            let base = usize::from(self.builder.text(function) == "url.JoinPath");
            for part in arguments.iter_mut().skip(base) {
                part.value = self
                    .builder
                    .call_global(syntax, "<url-part>", &[part.value]);
            }
        }
        steps.push(self.builder.add(syntax, Op::Call(callee, arguments.into())));
        self.builder.block(syntax, steps)
    }

    /// Whether an argument that could be a type or a value is certainly a value.
    fn is_value(&self, argument: Syntax) -> bool {
        let spelling = self.builder.text(argument);
        match argument.kind() {
            "identifier" | "type_identifier" | "qualified_type" | "selector_expression" => {
                let start = spelling.split('.').next().unwrap_or(spelling);
                (self.builder.find(start)).is_some_and(|it| it.0 != FunctionId(0))
            }
            kind => !kind.ends_with("_type"),
        }
    }

    /// In `w.Header().Set(…)` the header is read as a field, so that `w` keeps the change.
    fn callee(&mut self, function: Syntax) -> NodeId {
        let method = self.builder.field_text(function, "field");
        if matches!(method, "Set" | "Add")
            && let Some(call) = function.child_by_field_name("operand")
            && self.builder.field_text(call, "arguments") == "()"
            && let Some(getter) = call.child_by_field_name("function")
            && self.builder.field_text(getter, "field") == "Header"
        {
            let header = self.lower(getter);
            return self.builder.field(function, header, method);
        }
        // In `parse[Order](x)` the index is a type, since it is no variable.
        if function.kind() == "index_expression"
            && let Some(generic) = function.child_by_field_name("operand")
            && let Some(index) = function.child_by_field_name("index")
            && !self.is_value(index)
            && !self.is_value(generic)
        {
            return self.lower(generic);
        }
        self.lower(function)
    }

    fn arguments(&mut self, written: &[Syntax]) -> Vec<Argument> {
        let arguments = written.iter().map(|argument| Argument {
            passing: match argument.kind() {
                "variadic_argument" => Passing::Spread,
                _ => Passing::Position,
            },
            value: self.lower(*argument),
        });
        arguments.collect()
    }

    /// Marks each variable that is passed as `&x` as changed, since the callee may overwrite it.
    fn invalidate_addressed(&mut self, written: &[Syntax]) -> Vec<NodeId> {
        let mut steps = Vec::new();
        for &argument in written {
            if self.builder.field_text(argument, "operator") == "&"
                && let Some(variable) = argument.child_by_field_name("operand")
                && variable.kind() == "identifier"
            {
                let parts = [self.lower(variable), self.builder.unknown(argument)];
                steps.push(self.builder.call_global(argument, "<store>", &parts));
            }
        }
        steps
    }

    /// The grammar reads the call of a generic function, `f[T](x)`, as a conversion too.
    pub(super) fn conversion(&mut self, syntax: Syntax) -> NodeId {
        let value = self.lower_field(syntax, "operand");
        let Some(declared) = syntax.child_by_field_name("type") else {
            return value;
        };
        match declared.kind() {
            "slice_type" => self.builder.call_global(syntax, "string", &[value]),
            "generic_type" => {
                let callee = self.lower(bare(declared));
                self.builder.call(syntax, callee, &[value])
            }
            _ => self.typed(value, Some(declared)),
        }
    }
}
