//! Resolves the names in a template's lowered program: the `__page_` functions, and the variables
//! that the template is rendered with.

use rustc_hash::{FxHashMap, FxHashSet};

use super::program::Program;
use crate::ir::{Argument, FunctionId, Identifier, Node, NodeId, Op, Operator, Slot};
use crate::{Language, LoweredFile, Span};

const RAW: &str = "unescaped-output";
const HANDLER: &str = "event-handler";
const PLAIN: &str = "template-output";

/// Each `__page_` function, and the name that the rules use for it.
const GLUE: [(&str, &str); 10] = [
    ("raw", RAW),
    ("plain", PLAIN),
    ("unquoted", "unquoted-attribute"),
    ("script", "inline-script"),
    ("handler", HANDLER),
    ("text", "unescaped-text"),
    ("field", "unquoted-field"),
    ("link", "link-target"),
    ("shown", "<shown>"),
    ("helper", "<helper>"),
];

const JAVASCRIPT_GLOBALS: [&str; 14] = [
    "Array",
    "Boolean",
    "Buffer",
    "Date",
    "Infinity",
    "Intl",
    "JSON",
    "Math",
    "NaN",
    "Number",
    "Object",
    "String",
    "console",
    "undefined",
];

/// Methods of every Ruby view, which the rules know by name.
const RUBY_METHODS: [&str; 6] = ["params", "request", "cookies", "session", "flash", "tag"];

struct Resolver<'a> {
    file: &'a mut LoweredFile,
    function: FunctionId,
    /// The variable that holds the template's values.
    context: Slot,
    identifiers: FxHashMap<String, Identifier>,
    /// A map of the variables that the template assigns.
    variables: Option<NodeId>,
}

/// Sets [`LoweredFile::template`]. Positions are still those of `text`, the program.
pub fn resolve(file: &mut LoweredFile, program: &Program, text: &str) {
    let Some((function, context)) = template_function(file) else {
        return;
    };
    file.template = Some(function);
    let mut resolver = Resolver {
        file,
        function,
        context,
        identifiers: FxHashMap::default(),
        variables: None,
    };
    resolver.prepare_function();
    match program.context_from {
        Some(from) if program.hosts == [Language::Ruby] => resolver.resolve_ruby_names(from),
        Some(from) => resolver.resolve_undeclared(from, text, program.renamed),
        None => {}
    }
    if !program.is_component {
        resolver.fill_variables(text);
    }
    resolver.resolve_glue();
    tidy_names(file, program.is_translated);
}

/// Makes generated names readable, since traces show them.
fn tidy_names(file: &mut LoweredFile, is_translated: bool) {
    for name in &mut file.identifiers {
        let tidy = match &**name {
            "__template" => "<template>",
            "__given" => "<arguments>",
            other if is_translated => other.strip_prefix('$').unwrap_or(other),
            other => other,
        };
        if tidy != &**name {
            *name = tidy.into();
        }
    }
}

/// A copy for a less likely host language. It reports an output only if the data has a taint
/// source.
pub fn for_unlikely_host(mut file: LoweredFile, host: Language) -> LoweredFile {
    file.language = Some(host);
    for name in file
        .identifiers
        .iter_mut()
        .filter(|it| [RAW, HANDLER].contains(&&***it))
    {
        *name = PLAIN.into();
    }
    file
}

/// The template's function, and the variable that holds its values: `__scope` in a component, and
/// otherwise `__context`.
fn template_function(file: &LoweredFile) -> Option<(FunctionId, Slot)> {
    file.functions.iter().enumerate().find_map(|(index, it)| {
        let named = |name| {
            let mut names = it.variables.iter().map(|it| file.identifier(it.name));
            names.position(|it| it.trim_start_matches('$') == name)
        };
        let context = named("__context")?;
        let slot = named("__scope").unwrap_or(context);
        Some((FunctionId::new(index), Slot::new(slot)))
    })
}

impl Resolver<'_> {
    /// Marks the function as private and gives it a receiver, since only rendering calls it and
    /// always passes one.
    fn prepare_function(&mut self) {
        let id = self.function;
        let has_inner = self.file.functions.iter().any(|it| it.parent == Some(id));
        for inner in &mut self.file.functions {
            inner.private |= self.file.identifiers[inner.name.index()].starts_with("__macro_");
        }
        let function = &mut self.file.functions[id.index()];
        function.private = true;
        function.variables[self.context.index()].captured |= has_inner;
        function.has_receiver = true;
    }

    fn add(&mut self, span: Span, op: Op) -> NodeId {
        self.file.nodes.push(Node { op, span });
        self.file.functions[self.function.index()].size += 1;
        self.file.functions[0].size += 1;
        NodeId::new(self.file.nodes.len() - 1)
    }

    fn identifier(&mut self, name: &str) -> Identifier {
        let all = &mut self.file.identifiers;
        *self.identifiers.entry(name.to_owned()).or_insert_with(|| {
            all.push(name.into());
            Identifier::new(all.len() - 1)
        })
    }

    fn context(&self) -> Op {
        Op::Outer(self.function, self.context)
    }

    /// Reads the value of this name from the template's context.
    fn value(&mut self, name: &str, span: Span) -> Op {
        if matches!(name, "locals" | "local_assigns") {
            return self.context();
        }
        let context = self.add(span, self.context());
        Op::Field(context, self.identifier(name))
    }

    fn resolve_undeclared(&mut self, from: usize, text: &str, renamed: Option<(&str, &str)>) {
        let file = &*self.file;
        let is_late = |it: &Node| it.span.range().start >= from;
        let (mut callees, mut declared) = (FxHashSet::default(), FxHashSet::default());
        for node in &file.nodes {
            match node.op {
                Op::Call(callee, _) => drop(callees.insert(callee)),
                Op::Local(_) if !is_late(node) => declared.extend(text.get(node.span.range())),
                _ => {}
            }
        }
        let scope = &file.functions[self.function.index()].variables[self.context.index()];
        let has_methods = file.identifier(scope.name) == "__scope";
        let is_java = file.language == Some(Language::Java) && file.implicit_receiver;
        let mut found = Vec::new();
        for (index, node) in file.nodes.iter().enumerate().filter(|it| is_late(it.1)) {
            let name = match node.op {
                Op::Free(name) => file.identifier(name),
                // JavaScript's lowering has made a global of each name that is assigned but never
                // declared.
                Op::Outer(FunctionId(0), slot) if !is_java => {
                    let variable = &file.functions[0].variables[slot.index()];
                    let name = file.identifier(variable.name);
                    if declared.contains(name) || variable.definition.is_some() {
                        continue;
                    }
                    name
                }
                _ => continue,
            };
            let is_value = match callees.contains(&NodeId::new(index)) {
                _ if is_java => name.starts_with('$'),
                true => has_methods && !is_library_function(name),
                false => !JAVASCRIPT_GLOBALS.contains(&name),
            };
            if is_value && !name.starts_with("__") {
                let bare = name.strip_prefix('$').filter(|_| !has_methods);
                found.push((index, bare.unwrap_or(name).to_owned(), node.span));
            }
        }
        for (index, name, span) in found {
            let other = renamed.filter(|it| it.0 == name);
            self.file.nodes[index].op = self.value(other.map_or(&name, |it| it.1), span);
        }
    }

    /// In Ruby a bare name may be one of the template's values, or a helper.
    fn resolve_ruby_names(&mut self, from: usize) {
        for index in 0..self.file.nodes.len() {
            let Node { op, span } = self.file.nodes[index].clone();
            if let Op::Call(callee, arguments) = &op
                && let Op::Free(name) = self.file.node(*callee).op
                && let name = self.file.identifier(name).to_owned()
                && arguments.is_empty()
                && span.range().start >= from
                && !name.starts_with(|it: char| it == '_' || it.is_uppercase())
                && !RUBY_METHODS.contains(&name.as_str())
                && !name.ends_with("_path")
            {
                let value = self.value(&name, span);
                let both = [value, op].map(|it| self.add(span, it));
                self.file.nodes[index].op = Op::Binary(Operator::Or, both.into());
            }
        }
    }

    /// Initialises each `$name` variable from the template's value `name`.
    fn fill_variables(&mut self, text: &str) {
        let mut first_uses = FxHashMap::default();
        for node in &self.file.nodes {
            if let Op::Local(_) | Op::Outer(..) = node.op {
                let name = text.get(node.span.range()).filter(|it| it.starts_with('$'));
                name.map(|it| first_uses.entry(it).or_insert(node.span));
            }
        }
        let (id, mut steps, mut assigned) = (self.function, Vec::new(), Vec::new());
        for index in 0..self.file.functions[id.index()].variables.len() {
            let variable = &self.file.functions[id.index()].variables[index];
            let (is_assigned, slot) = (variable.assignments > 0, Slot::new(index));
            let written = self.file.identifier(variable.name);
            let Some((name, &span)) = first_uses.get_key_value(written) else {
                continue;
            };
            if name.starts_with("$__") || variable.definition.is_some() {
                continue;
            }
            let value = self.value(&name[1..], span);
            let [target, value] = [Op::Local(slot), value].map(|it| self.add(span, it));
            steps.push(self.add(span, Op::Assign(target, value)));
            let count = &mut self.file.functions[id.index()].variables[index].assignments;
            *count = count.saturating_add(1);
            if is_assigned {
                let entry = [Op::Text(name[1..].into()), Op::Outer(id, slot)];
                let [key, value] = entry.map(|it| self.add(span, it));
                assigned.push((Some(key), value));
            }
        }
        let function = &self.file.functions[id.index()];
        let span = function.span;
        steps.extend(function.body);
        self.file.functions[id.index()].body = Some(self.add(span, Op::Block(steps.into())));
        self.variables = (!assigned.is_empty()).then(|| self.add(span, Op::Map(assigned.into())));
    }

    fn name_of(&self, node: NodeId) -> Option<&str> {
        match self.file.node(node).op {
            Op::Free(name) | Op::Global(name) => Some(self.file.identifier(name)),
            _ => None,
        }
    }

    fn resolve_glue(&mut self) {
        for index in 0..self.file.nodes.len() {
            let name = self.name_of(NodeId::new(index));
            let glue = name.and_then(|it| it.strip_prefix("__page_"));
            if let Some((_, known)) = GLUE.iter().find(|it| Some(it.0) == glue) {
                self.file.nodes[index].op = Op::Global(self.identifier(known));
            } else if let Some(op) = self.glue_call(NodeId::new(index)) {
                self.file.nodes[index].op = op;
            }
        }
    }

    fn glue_call(&mut self, node: NodeId) -> Option<Op> {
        let Op::Call(callee, arguments) = &self.file.node(node).op else {
            return None;
        };
        let (first, span) = (arguments.first(), self.file.node(node).span);
        let passes_values = match self.name_of(*callee)? {
            "__page_element" => return Some(Op::Element(first?.value)),
            "__page_map" => {
                let pairs = arguments.chunks_exact(2);
                return Some(Op::Map(
                    pairs.map(|it| (Some(it[0].value), it[1].value)).collect(),
                ));
            }
            "defineProps" | "$props" => return Some(self.context()),
            "__page_render" => false,
            "__page_include" => true,
            _ => return None,
        };
        let mut arguments = first.map(|_| arguments.to_vec())?;
        if passes_values {
            let context = self.add(span, self.context());
            let values = [Some(context), self.variables].into_iter().flatten();
            arguments.splice(1..1, values.map(Argument::positional));
        }
        let render = Op::Global(self.identifier("<render>"));
        Some(Op::Call(self.add(span, render), arguments.into()))
    }
}

/// Whether a function that a component's markup calls is a built-in, a plug-in's, or the
/// translation function `t`.
fn is_library_function(name: &str) -> bool {
    let starts = ["encodeURI", "decodeURI", "parseInt", "parseFloat", "$"];
    name == "t"
        || JAVASCRIPT_GLOBALS.contains(&name)
        || starts.iter().any(|it| name.starts_with(it))
}
