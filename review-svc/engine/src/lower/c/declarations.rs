//! C and C++: variables, functions and classes.

use tree_sitter::Node as Syntax;

use super::state::C;
use crate::ir::{Collects, FunctionId, FunctionKind, NodeId, Op};
use crate::lower::builder::RECEIVER;
use crate::lower::literal;
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, child_of_kind, children, field_children};

/// Projects define these functions for systems that lack them. Calls of them are still treated as
/// calls of the standard library.
const STANDARD: [&str; 16] = [
    "strcpy",
    "strcat",
    "strncpy",
    "strlcpy",
    "strlcat",
    "strdup",
    "strlen",
    "memcpy",
    "memmove",
    "sprintf",
    "snprintf",
    "vsnprintf",
    "asprintf",
    "getenv",
    "system",
    "popen",
];

/// A declarator, taken apart.
#[derive(Default)]
struct Declarator<'tree> {
    name: Option<Syntax<'tree>>,
    /// The declarator that has the parameters, if the name is a function's.
    function: Option<Syntax<'tree>>,
    /// The outermost array's declarator, if the name is an array's.
    array: Option<Syntax<'tree>>,
    /// How many pointer and array declarators wrap the name: 2 in `char *names[8]`.
    indirections: usize,
}

fn read_declarator(declarator: Option<Syntax>) -> Declarator {
    let (mut declared, mut next) = (Declarator::default(), declarator);
    while let Some(part) = next {
        match part.kind() {
            "function_declarator" | "abstract_function_declarator" => {
                declared.function = Some(part);
            }
            "array_declarator" | "pointer_declarator" => {
                declared.array = Some(part).filter(|it| it.kind() == "array_declarator");
                declared.function = None;
                declared.indirections += 1;
            }
            kind if kind.ends_with("_declarator") => {}
            _ => {
                return Declarator {
                    name: Some(part),
                    ..declared
                };
            }
        }
        next = (part.child_by_field_name("declarator")).or_else(|| children(part).pop());
    }
    declared
}

/// The parts of a qualified name without its namespaces: `app::Db::run` gives `Db` and `run`. A
/// lower-case part is assumed to be a namespace.
pub fn unqualified(spelling: &str) -> Vec<&str> {
    let words = spelling.split("::").take(8);
    let mut words: Vec<_> = (words.map(|it| it.split('<').next().unwrap_or(it).trim())).collect();
    let last = words.pop();
    words.retain(|it| it.starts_with(char::is_uppercase));
    words.extend(last);
    words
}

impl C<'_> {
    pub(super) fn qualified_name(&mut self, syntax: Syntax) -> NodeId {
        let spelling = self.builder.text(syntax);
        let words = unqualified(spelling);
        let start = match spelling.starts_with("::") || spelling.starts_with("std::") {
            true if STANDARD.contains(&words[0]) => self.builder.global(syntax, words[0]),
            _ => self.builder.name(syntax, words[0]),
        };
        (words[1..].iter()).fold(start, |object, word| {
            self.builder.field(syntax, object, word)
        })
    }

    /// `<number>`, or the class that a type names.
    fn type_name(&mut self, declaration: Syntax, declared: &Declarator) -> Option<NodeId> {
        let written = declaration.child_by_field_name("type")?;
        let spelling = self.builder.text(written);
        match written.kind() {
            "primitive_type" | "sized_type_specifier" => {
                let is_number = declared.indirections == 0 && !spelling.ends_with("char");
                is_number.then(|| self.builder.global(written, "<number>"))
            }
            "enum_specifier" if declared.indirections == 0 => {
                Some(self.builder.global(written, "<number>"))
            }
            "type_identifier" | "qualified_identifier" => {
                let class = unqualified(spelling).pop()?;
                (class.starts_with(char::is_uppercase)).then(|| self.builder.name(written, class))
            }
            _ => None,
        }
    }

    /// Declares one variable of a declaration, and returns it as a target.
    pub(super) fn declare(&mut self, declaration: Syntax, declarator: Option<Syntax>) -> NodeId {
        let declared = read_declarator(declarator);
        let at = declared.name.unwrap_or(declaration);
        let name = declared.name.map_or("", |it| self.builder.text(it));
        let spelling = self.builder.field_text(declaration, "type");
        let is_parameter = declaration.kind().ends_with("parameter_declaration");
        let size = declared.array.and_then(|it| it.child_by_field_name("size"));
        let size = size.filter(|_| !is_parameter && declared.indirections == 1);
        let is_bytes = spelling.ends_with("char") || spelling.ends_with("int8_t");
        let bytes = size.filter(|_| is_bytes).and_then(|it| self.size(it, 0));
        let declared_type = match size {
            // Only a constant size makes an `<array>`. In `char copy[length]`, the size is assumed
            // to fit the data.
            Some(size) if !self.builder.text(size).contains(char::is_lowercase) => {
                Some(self.builder.global(at, "<array>"))
            }
            _ => self.type_name(declaration, &declared),
        };
        if declaration.kind() != "field_declaration" {
            self.memory.declare(name, size.is_some(), bytes);
        }
        if spelling.contains("stream") {
            self.streams.insert(name);
        }
        self.builder.declare(name).declared_type = declared_type;
        self.builder.name(at, name)
    }

    pub(super) fn declaration(&mut self, syntax: Syntax) -> NodeId {
        let written_type = syntax.child_by_field_name("type");
        let defined = written_type.filter(|it| it.child_by_field_name("body").is_some());
        let mut steps = Vec::from_iter(defined.map(|it| self.lower(it)));
        let is_local = self.builder.function().kind == FunctionKind::Function;
        let storage = child_of_kind(syntax, "storage_class_specifier");
        let is_external = storage.is_some_and(|it| self.builder.text(it) == "extern");
        for declarator in field_children(syntax, "declarator") {
            let function = read_declarator(Some(declarator)).function;
            let written = (declarator.child_by_field_name("value"))
                .or_else(|| syntax.child_by_field_name("value"))
                .or_else(|| syntax.child_by_field_name("default_value"));
            let value = match (written, written_type) {
                _ if is_external => continue,
                (Some(list), Some(class)) if list.kind() == "argument_list" => {
                    let arguments = self.lower_children(list);
                    Some(self.construct(declarator, class, &arguments))
                }
                (Some(value), _) => Some(self.assigned_value(value)),
                // The grammar reads `ifstream file(path);` as a function's declaration.
                (None, Some(class)) if let Some(function) = function => {
                    let names = field_contents(function, "parameters");
                    if !is_local || names.is_empty() || class.kind() == "primitive_type" {
                        continue;
                    }
                    let names = names.iter().map(|it| self.qualified_name(*it));
                    let arguments: Vec<_> = names.collect();
                    Some(self.construct(declarator, class, &arguments))
                }
                (None, _) if function.is_some() => continue,
                (None, Some(class)) if is_local && self.builder.text(class).contains("string") => {
                    let empty = self.builder.string(declarator, "");
                    Some(self.builder.non_constant(declarator, empty))
                }
                (None, _) => is_local.then(|| self.builder.unknown(declarator)),
            };
            let target = self.declare(syntax, Some(declarator));
            steps.extend(value.map(|it| self.builder.assign(declarator, target, it)));
        }
        self.builder.block(syntax, steps)
    }

    pub(super) fn construct(&mut self, at: Syntax, class: Syntax, arguments: &[NodeId]) -> NodeId {
        let class = self.qualified_name(class);
        self.builder.call(at, class, arguments)
    }

    /// Lowers a value that is assigned to a variable. It is never kept as a constant, since a
    /// pointer, a reference or a macro may change the variable.
    pub(super) fn assigned_value(&mut self, syntax: Syntax) -> NodeId {
        let value = self.lower(syntax);
        match self.builder.file.node(value).op {
            Op::Null => self.builder.unknown(syntax),
            Op::Bool(_) | Op::Integer(_) | Op::Text(_) | Op::Binary(..) => {
                self.builder.non_constant(syntax, value)
            }
            _ => value,
        }
    }

    /// Binds a definition to its name. Top-level definitions are hoisted.
    fn define(&mut self, at: Syntax, name: &str, value: NodeId) -> NodeId {
        if self.builder.scopes.function() != FunctionId(0) || STANDARD.contains(&name) {
            return value;
        }
        self.builder.declare_top_level(name);
        let target = self.builder.name(at, name);
        self.hoisted.push(self.builder.assign(at, target, value));
        self.builder.nothing(at)
    }

    /// A macro that stands for one number or one string.
    pub(super) fn constant_macro(&mut self, syntax: Syntax) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        let spelling = self.builder.field_text(syntax, "value").trim();
        let quoted = spelling
            .strip_prefix('"')
            .and_then(|it| it.strip_suffix('"'));
        let number = spelling.split("/*").next().unwrap_or(spelling);
        if let Some(number) = literal::integer(number.trim().trim_matches(['(', ')'])) {
            self.memory.define(name, number);
        }
        let Some(text) = quoted else {
            return self.builder.nothing(syntax);
        };
        let text = self.builder.string(syntax, &literal::unescape(text));
        let text = self.builder.non_constant(syntax, text);
        self.define(syntax, name, text)
    }

    pub(super) fn class(&mut self, syntax: Syntax) -> NodeId {
        let Some(members) = syntax.child_by_field_name("body") else {
            return self.builder.nothing(syntax);
        };
        let name = unqualified(self.builder.field_text(syntax, "name")).pop();
        let name = name.unwrap_or_default();
        self.builder
            .begin_function(syntax, FunctionKind::Class, name);
        let mut bases =
            (child_of_kind(syntax, "base_class_clause").map(children)).unwrap_or_default();
        bases.retain(|it| it.kind() != "access_specifier");
        let bases = bases
            .into_iter()
            .map(|it| self.qualified_name(it))
            .collect();
        self.builder.function().decorators = bases;
        let body = self.lower(members);
        let class = self.builder.end_function(syntax, Some(body));
        // C's `struct stat` must not hide the function `stat`.
        match name.starts_with(char::is_uppercase) {
            true => self.define(syntax, name, class),
            false => class,
        }
    }

    /// A function, a method or a lambda.
    pub(super) fn function(&mut self, syntax: Syntax) -> NodeId {
        let declared = read_declarator(syntax.child_by_field_name("declarator"));
        let is_lambda = syntax.kind() == "lambda_expression";
        let written = declared.name.filter(|_| !is_lambda);
        let mut words = unqualified(written.map_or("", |it| self.builder.text(it)));
        let (name, class) = (words.pop().unwrap_or_default(), words.pop());
        let is_method = class.is_some() || self.builder.function().kind == FunctionKind::Class;
        let has_type = syntax.child_by_field_name("type").is_some();
        let kind = match is_method && !has_type && name.starts_with(char::is_uppercase) {
            true => FunctionKind::Constructor,
            false => FunctionKind::Function,
        };
        self.builder.begin_function(syntax, kind, name);
        let outer = self.memory.enter_scope();
        let storage = child_of_kind(syntax, "storage_class_specifier");
        let is_static = storage.is_some_and(|it| self.builder.text(it) == "static");
        self.builder.function().private = is_lambda || (is_static && !is_method);
        self.builder.function().method_of = class.map(|it| self.builder.identifier(it));
        if is_method && !is_lambda {
            self.builder.receiver(syntax);
        }
        let is_void = self.builder.field_text(syntax, "type") == "void";
        self.builder.function().returns = self.type_name(syntax, &declared).filter(|_| !is_void);
        let parameters = declared.function.map(|it| field_contents(it, "parameters"));
        for parameter in parameters.unwrap_or_default() {
            let declarator = parameter.child_by_field_name("declarator");
            let at = read_declarator(declarator).name.unwrap_or(parameter);
            let default = parameter.child_by_field_name("default_value");
            let default = default.map(|it| self.lower(it));
            (self
                .builder
                .parameter(at, self.builder.text(at), Collects::One))
            .default = default;
            self.declare(parameter, declarator);
        }
        let mut steps = self.field_initializers(syntax);
        steps.push(self.lower_field(syntax, "body"));
        let body = self.builder.block(syntax, steps);
        self.memory.leave_scope(outer);
        let function = self.builder.end_function(syntax, Some(body));
        match is_method || is_lambda {
            true => function,
            false => self.define(syntax, name, function),
        }
    }

    fn field_initializers(&mut self, constructor: Syntax) -> Vec<NodeId> {
        let list = child_of_kind(constructor, "field_initializer_list").map(children);
        let mut steps = Vec::new();
        for initializer in list.unwrap_or_default() {
            if let [name, values] = children(initializer)[..] {
                let receiver = self.builder.name(name, RECEIVER);
                let field = self.builder.field(name, receiver, self.builder.text(name));
                let value = self.sequence(values);
                steps.push(self.builder.assign(initializer, field, value));
            }
        }
        steps
    }
}
