//! Ruby: constants, methods and blocks.

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use super::state::{BLOCK, Method, Ruby};
use crate::ir::{Collects, FunctionKind, NodeId, Op};
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, children, first_child};

/// Library constants that a project's `Storage::File` must not hide from its other files.
const STANDARD: [&str; 20] = [
    "File", "Dir", "IO", "Kernel", "Process", "Marshal", "YAML", "JSON", "URI", "ERB", "CGI",
    "Digest", "Random", "String", "Array", "Hash", "Base", "Logger", "Pathname", "HTTP",
];

/// How many of the namespaces around a constant are looked at.
const MAXIMUM_NESTING: usize = 8;

impl<'a> Ruby<'a> {
    /// Lowers the statements that define constants, and returns the others. Many files can reopen
    /// one class, so constants are declared in the shared module and not in their class.
    pub(super) fn definitions<'tree>(
        &mut self,
        statements: Vec<Syntax<'tree>>,
        with_methods: bool,
    ) -> (Vec<NodeId>, Vec<Syntax<'tree>>) {
        let (defining, rest): (Vec<_>, _) = statements.into_iter().partition(|it| {
            let target = it.child_by_field_name("left").map(|left| left.kind());
            matches!(it.kind(), "class" | "module")
                || (it.kind() == "assignment" && target == Some("constant"))
                || (it.kind() == "method" && with_methods)
        });
        let lowered = defining.into_iter().map(|it| self.lower(it)).collect();
        (lowered, rest)
    }

    pub(super) fn qualified(&self, name: &str) -> String {
        match self.nesting.last() {
            Some(outer) if !name.starts_with("::") => format!("{outer}::{name}"),
            _ => name.trim_start_matches("::").to_owned(),
        }
    }

    /// Binds `A::B::C` as `B::C` and `C` too, since other files may use any of these names.
    pub(super) fn define_constant(&mut self, at: Syntax, written: &str, value: NodeId) -> NodeId {
        let name = self.qualified(written);
        let mut steps = vec![self.builder.bind(at, &name, value)];
        for (separator, _) in name.rmatch_indices("::").take(MAXIMUM_NESTING) {
            let ending = &name[separator + 2..];
            if !STANDARD.contains(&ending) && !self.constants.contains(ending) {
                let value = self.builder.name(at, &name);
                steps.push(self.builder.bind(at, ending, value));
            }
        }
        self.constants.insert(name);
        self.builder.block(at, steps)
    }

    pub(super) fn constant(&mut self, at: Syntax, written: &str) -> NodeId {
        let outward = self.nesting.iter().rev().take(MAXIMUM_NESTING);
        let mut candidates = outward.map(|outer| format!("{outer}::{written}"));
        let found = candidates.find(|it| self.constants.contains(it));
        let name = found.as_deref().unwrap_or(written);
        self.builder.name(at, name.trim_start_matches("::"))
    }

    /// A method of the class itself has a receiver too: the class.
    pub(super) fn method(&mut self, syntax: Syntax) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        let has_receiver = self.builder.function().kind == FunctionKind::Class;
        let kind = match name {
            "initialize" if has_receiver => FunctionKind::Constructor,
            _ => FunctionKind::Function,
        };
        self.builder.begin_function(syntax, kind, name);
        self.builder.function().private = self.class.is_private && syntax.kind() == "method";
        if has_receiver {
            self.builder.receiver(syntax);
        }
        let inner = Method {
            name,
            has_receiver,
            is_filter: self.class.controller.has_filter(name),
            locals: FxHashSet::default(),
        };
        let outer = std::mem::replace(&mut self.method, inner);
        let steps = self.parameters(syntax);
        self.builder.parameter(syntax, BLOCK, Collects::One);
        let method = self.end_routine(syntax, steps);
        self.method = outer;
        match has_receiver {
            true => method,
            false => self.builder.bind(syntax, name, method),
        }
    }

    /// A block or a lambda, whose parameters may be written on `head`.
    pub(super) fn closure(&mut self, head: Syntax, block: Syntax) -> NodeId {
        (self.builder).begin_function(block, FunctionKind::Function, "");
        self.end_block(head, block)
    }

    /// A block that a framework runs as a method, with a receiver of its own.
    pub(super) fn block_method(&mut self, head: Syntax, block: Syntax, name: &str) -> NodeId {
        (self.builder).begin_function(block, FunctionKind::Function, name);
        self.builder.receiver(block);
        let outer = (self.method.has_receiver, self.method.is_filter);
        self.method.has_receiver = true;
        self.method.is_filter = self.class.controller.has_filter(name);
        let method = self.end_block(head, block);
        (self.method.has_receiver, self.method.is_filter) = outer;
        method
    }

    fn end_block(&mut self, head: Syntax, block: Syntax) -> NodeId {
        self.builder.function().private = true;
        // Skip the copy in a method with many variables, where each block would repeat it.
        let outer = (self.method.locals.len() < 256).then(|| self.method.locals.clone());
        let steps = self.parameters(head);
        if head.child_by_field_name("parameters").is_none() {
            let body = self.builder.text(block);
            let implied = if body.contains("_1") { "_1" } else { "it" };
            self.parameter(block, implied, Collects::One);
        }
        let closure = self.end_routine(block, steps);
        if let Some(locals) = outer {
            self.method.locals = locals;
        }
        closure
    }

    /// Closes the open function, which returns its last value.
    fn end_routine(&mut self, syntax: Syntax, mut steps: Vec<NodeId>) -> NodeId {
        let written = syntax.child_by_field_name("body");
        let mut value = self.lower_optional(syntax, written);
        if syntax.kind() == "method" {
            value = self.with_framework_steps(syntax, value);
        }
        let last = written.and_then(|it| children(it).pop()).unwrap_or(syntax);
        let value = self.builder.add(last, Op::Block([value].into()));
        steps.push(self.builder.add(last, Op::Return(value)));
        let body = self.builder.block(syntax, steps);
        self.builder.end_function(syntax, Some(body))
    }

    fn parameter(&mut self, at: Syntax, name: &'a str, collects: Collects) {
        self.method.locals.insert(name);
        self.builder.parameter(at, name, collects);
    }

    /// Declares the parameters. Returns the statements that destructure them or bind the block.
    fn parameters(&mut self, syntax: Syntax) -> Vec<NodeId> {
        let mut steps = Vec::new();
        for at in field_contents(syntax, "parameters") {
            let name = self.builder.text(first_child(at).unwrap_or(at));
            match at.kind() {
                "splat_parameter" => self.parameter(at, name, Collects::Positions),
                "hash_splat_parameter" => self.parameter(at, name, Collects::Keywords),
                "block_parameter" => {
                    let (target, block) = (self.local(at, name), self.builder.name(at, BLOCK));
                    steps.push(self.builder.assign(at, target, block));
                }
                "destructured_parameter" => {
                    let whole = self.builder.text(at);
                    self.parameter(at, whole, Collects::One);
                    let (target, whole) = (self.target(at, Some(at)), self.builder.name(at, whole));
                    steps.push(self.builder.assign(at, target, whole));
                }
                _ => self.parameter(at, name, Collects::One),
            }
            if let Some(default) = at.child_by_field_name("value") {
                let default = self.lower(default);
                let parameter = self.builder.function().parameters.last_mut();
                parameter
                    .into_iter()
                    .for_each(|it| it.default = Some(default));
            }
            // `options = {}` takes keywords as well as a hash.
            if at.kind() == "optional_parameter" && self.builder.field_text(at, "value") == "{}" {
                self.parameter(at, "<keywords>", Collects::Keywords);
                let both = [name, "<keywords>"].map(|it| (None, self.builder.name(at, it)));
                let merged = self.builder.add(at, Op::Map(both.into()));
                steps.push(self.builder.bind(at, name, merged));
            }
        }
        steps
    }
}
