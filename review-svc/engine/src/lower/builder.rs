//! Builds the intermediate form of one file.

use rustc_hash::FxHashMap;
use tree_sitter::Node as Syntax;

use super::scopes::Scopes;
use crate::ir::{
    Argument, Collects, Function, FunctionId, FunctionKind, Identifier, Import, Lookup, Node,
    NodeId, Op, Parameter, Slot, Variable,
};
use crate::rules::model;
use crate::{Language, LoweredFile, RuleSet, Span};

/// The name of the receiver in languages that do not list it among the parameters.
pub const RECEIVER: &str = "this";

pub struct Builder<'a> {
    pub file: LoweredFile,
    pub scopes: Scopes,
    /// How deep in the syntax tree the lowering is.
    pub depth: usize,
    source: &'a str,
    parameter_rules: &'a [model::Parameter],
    identifiers: FxHashMap<std::sync::Arc<str>, Identifier>,
}

impl<'a> Builder<'a> {
    /// The module key starts as the path without its extension.
    pub fn new(language: Language, path: &str, source: &'a str, rules: &'a RuleSet) -> Self {
        let name_start = path.rfind('/').map_or(0, |slash| slash + 1);
        let stem_end = path.rfind('.').filter(|dot| *dot > name_start);
        let mut builder = Self {
            file: LoweredFile {
                path: path.to_owned(),
                language: Some(language),
                module: path[..stem_end.unwrap_or(path.len())].to_owned(),
                functions: vec![Function::default()],
                ..LoweredFile::default()
            },
            scopes: Scopes::new(),
            depth: 0,
            source,
            parameter_rules: &rules.model(language).parameters,
            identifiers: FxHashMap::default(),
        };
        builder.identifier("");
        builder
    }

    /// Ends the file with its top-level statements, and resolves every name.
    pub fn finish(mut self, root: Syntax, statements: Vec<NodeId>) -> LoweredFile {
        let body = self.block(root, statements);
        self.file.functions[0].body = Some(body);
        self.file.functions[0].size = NodeId::new(self.file.nodes.len()).0;
        let users = self.scopes.resolve(&mut self.file);
        super::definitions::record(&mut self.file, &users);
        super::parameter_types::deduce_types(&mut self.file, &users, self.parameter_rules);
        self.file.nodes.shrink_to_fit();
        self.file
    }

    pub fn text(&self, syntax: Syntax) -> &'a str {
        self.source_between(syntax.start_byte(), syntax.end_byte())
    }

    pub fn source_between(&self, start: usize, end: usize) -> &'a str {
        self.source.get(start..end).unwrap_or_default()
    }

    /// The text of a child, or "" if it is missing.
    pub fn field_text(&self, syntax: Syntax, field: &str) -> &'a str {
        let child = syntax.child_by_field_name(field);
        child.map_or("", |child| self.text(child))
    }

    /// The directory of the file, with no trailing `/`.
    pub fn directory(&self) -> &str {
        self.file.path.rsplit_once('/').map_or("", |split| split.0)
    }

    pub fn identifier(&mut self, text: &str) -> Identifier {
        if let Some(known) = self.identifiers.get(text) {
            return *known;
        }
        let identifier = Identifier::new(self.file.identifiers.len());
        let text: std::sync::Arc<str> = text.into();
        self.file.identifiers.push(text.clone());
        self.identifiers.insert(text, identifier);
        identifier
    }

    pub fn add(&mut self, at: Syntax, op: Op) -> NodeId {
        let span = Span::new(at.byte_range());
        self.file.nodes.push(Node { op, span });
        NodeId::new(self.file.nodes.len() - 1)
    }

    pub fn nothing(&mut self, at: Syntax) -> NodeId {
        self.add(at, Op::Nothing)
    }

    /// A value about which nothing is known.
    pub fn unknown(&mut self, at: Syntax) -> NodeId {
        self.add(at, Op::Other(Box::default()))
    }

    pub fn string(&mut self, at: Syntax, text: &str) -> NodeId {
        self.add(at, Op::Text(text.into()))
    }

    /// A string built from `parts`. A single literal part is returned as it is.
    pub fn template(&mut self, at: Syntax, parts: Vec<NodeId>) -> NodeId {
        match parts[..] {
            [] => self.string(at, ""),
            [only] if matches!(self.file.node(only).op, Op::Text(_) | Op::Bytes(_)) => {
                self.file.nodes[only.index()].span = Span::new(at.byte_range());
                only
            }
            _ => self.add(at, Op::Template(parts.into())),
        }
    }

    pub fn block(&mut self, at: Syntax, nodes: Vec<NodeId>) -> NodeId {
        match nodes[..] {
            [only] => only,
            _ => self.add(at, Op::Block(nodes.into())),
        }
    }

    /// A use of a name. It is resolved when the whole file is known.
    pub fn name(&mut self, at: Syntax, name: &str) -> NodeId {
        let identifier = self.identifier(name);
        let node = self.add(at, Op::Free(identifier));
        self.scopes.refer(node);
        node
    }

    pub fn global(&mut self, at: Syntax, dotted_name: &str) -> NodeId {
        let identifier = self.identifier(dotted_name);
        self.add(at, Op::Global(identifier))
    }

    pub fn import(&mut self, at: Syntax, name: &str, key: &str, lookup: Lookup) -> NodeId {
        let (name, key) = (self.identifier(name), self.identifier(key));
        let import = Import { name, key, lookup };
        self.file.imports.push(import);
        self.add(at, Op::Import(import))
    }

    pub fn field(&mut self, at: Syntax, object: NodeId, name: &str) -> NodeId {
        let identifier = self.identifier(name);
        self.add(at, Op::Field(object, identifier))
    }

    pub fn call(&mut self, at: Syntax, callee: NodeId, arguments: &[NodeId]) -> NodeId {
        let arguments = arguments.iter().copied().map(Argument::positional);
        self.add(at, Op::Call(callee, arguments.collect()))
    }

    pub fn list(&mut self, at: Syntax, items: &[NodeId]) -> NodeId {
        let items = items.iter().copied().map(Argument::positional);
        self.add(at, Op::List(items.collect()))
    }

    pub fn assign(&mut self, at: Syntax, target: NodeId, value: NodeId) -> NodeId {
        self.add(at, Op::Assign(target, value))
    }

    /// Declares a variable in the innermost scope and assigns it.
    pub fn bind(&mut self, at: Syntax, name: &str, value: NodeId) -> NodeId {
        self.declare(name);
        let target = self.name(at, name);
        self.assign(at, target, value)
    }

    /// Declares a variable in the innermost scope, unless that scope has it already.
    pub fn declare(&mut self, name: &str) -> &mut Variable {
        let identifier = self.identifier(name);
        let (function, slot) = self.scopes.declare(identifier, &mut self.file);
        &mut self.file.functions[function.index()].variables[slot.index()]
    }

    /// The variable that a name refers to here, among those declared so far.
    pub fn find(&self, name: &str) -> Option<(FunctionId, Slot)> {
        self.scopes.find(*self.identifiers.get(name)?)
    }

    /// Stores a value in a new variable, so that it can be used more than once. Returns the
    /// assignment and the variable's name, which cannot clash with one in the source.
    pub fn temporary(&mut self, at: Syntax, value: NodeId) -> (NodeId, String) {
        let name = format!("<{}>", value.0);
        (self.bind(at, &name, value), name)
    }

    /// A loop that assigns each element of `collection` to `target`, and then runs `body`.
    pub fn for_each(
        &mut self,
        at: Syntax,
        target: NodeId,
        collection: NodeId,
        body: NodeId,
    ) -> NodeId {
        let element = self.add(at, Op::Element(collection));
        let next = self.assign(at, target, element);
        let body = self.block(at, vec![next, body]);
        let nothing = self.nothing(at);
        self.add(at, Op::Loop(nothing, body, nothing))
    }

    /// The function or class that is being lowered.
    pub fn function(&mut self) -> &mut Function {
        &mut self.file.functions[self.scopes.function().index()]
    }

    /// Opens a function or a class. Its decorators, bases and parameters are lowered inside it.
    pub fn begin_function(&mut self, at: Syntax, kind: FunctionKind, name: &str) -> FunctionId {
        let id = FunctionId::new(self.file.functions.len());
        let function = Function {
            kind,
            name: self.identifier(name),
            span: Span::new(at.byte_range()),
            parent: Some(self.scopes.function()),
            // Until the function ends, this is where its nodes start.
            size: NodeId::new(self.file.nodes.len()).0,
            ..Function::default()
        };
        self.file.functions.push(function);
        self.scopes.enter_function(id);
        id
    }

    /// Closes the innermost function or class, and returns it as a value.
    pub fn end_function(&mut self, at: Syntax, body: Option<NodeId>) -> NodeId {
        let id = self.scopes.function();
        let end = NodeId::new(self.file.nodes.len()).0;
        let function = self.function();
        (function.body, function.size) = (body, end - function.size);
        self.scopes.leave();
        self.add(at, Op::Define(id))
    }

    pub fn parameter(&mut self, at: Syntax, name: &str, collects: Collects) -> &mut Parameter {
        let identifier = self.identifier(name);
        let (_, slot) = self.scopes.declare(identifier, &mut self.file);
        let function = self.function();
        function.variables[slot.index()].assignments = 1;
        function.parameters.push_mut(Parameter {
            slot,
            span: Span::new(at.byte_range()),
            collects,
            default: None,
            annotations: Vec::new(),
        })
    }

    /// Adds [`RECEIVER`] as the first parameter.
    pub fn receiver(&mut self, at: Syntax) {
        self.function().has_receiver = true;
        self.parameter(at, RECEIVER, Collects::One);
    }

    /// Declares a top-level variable from anywhere in the file.
    pub fn declare_top_level(&mut self, name: &str) -> Slot {
        let identifier = self.identifier(name);
        self.scopes.declare_top_level(identifier, &mut self.file)
    }
}
