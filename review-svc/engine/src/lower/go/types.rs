//! Go: types, their zero values and their literals.

use tree_sitter::Node as Syntax;

use super::assignments::URL_PARTS;
use super::state::Go;
use super::syntax::bare;
use crate::ir::{FunctionKind, NodeId, Op};
use crate::lower::walk::{Lowering, children, field_children, first_child};

/// The types that hold no text. Bytes and runes are left out, since text is made of them.
const SCALARS: [&str; 14] = [
    "bool",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint",
    "uint16",
    "uint32",
    "uint64",
    "uintptr",
    "float32",
    "float64",
    "complex128",
];

/// The rules of the `validator` package, which Gin also uses, that allow no dangerous characters.
const PLAIN_RULES: [&str; 15] = [
    "oneof",
    "alphaunicode",
    "alphanumunicode",
    "base64url",
    "datetime",
    "semver",
    "ulid",
    "alpha",
    "alphanum",
    "numeric",
    "number",
    "boolean",
    "hexadecimal",
    "uuid",
    "uuid4",
];

impl<'a> Go<'a> {
    /// The class or library type that a type names. `None` for a collection, unless it holds
    /// numbers.
    pub(super) fn type_name(&mut self, syntax: Syntax) -> Option<NodeId> {
        let syntax = bare(syntax);
        let spelling = self.builder.text(syntax);
        match syntax.kind() {
            _ if SCALARS.contains(&spelling.trim_start_matches("[]")) => {
                Some(self.builder.global(syntax, "<scalar>"))
            }
            _ if matches!(
                spelling,
                "string" | "any" | "error" | "byte" | "uint8" | "rune"
            ) =>
            {
                None
            }
            "type_identifier" | "identifier" => Some(self.builder.name(syntax, spelling)),
            "qualified_type" | "selector_expression" => {
                let (package, name) = spelling.split_once('.')?;
                let package = self.builder.name(syntax, package.trim());
                Some(self.builder.field(syntax, package, name.trim()))
            }
            _ => None,
        }
    }

    pub(super) fn typed(&mut self, value: NodeId, declared: Option<Syntax>) -> NodeId {
        let Some(name) = declared.and_then(|it| self.type_name(it)) else {
            return value;
        };
        let span = self.builder.file.node(value).span;
        self.builder.file.nodes.push(crate::ir::Node {
            op: Op::Typed(value, name),
            span,
        });
        NodeId::new(self.builder.file.nodes.len() - 1)
    }

    /// What a variable holds before it is assigned.
    pub(super) fn zero(&mut self, declared: Syntax) -> NodeId {
        let op = match (declared.kind(), self.builder.text(declared)) {
            (_, "string" | "strings.Builder" | "bytes.Buffer") => Op::Text("".into()),
            (_, "bool") => Op::Bool(false),
            ("slice_type" | "array_type" | "channel_type", _) => Op::List(Box::default()),
            ("map_type", _) => Op::Map(Box::default()),
            _ => Op::Nothing,
        };
        let value = self.builder.add(declared, op);
        self.typed(value, Some(declared))
    }

    /// Every declared type is a class, whose bases are the types that it embeds.
    pub(super) fn type_declaration(&mut self, syntax: Syntax) -> NodeId {
        let name = self.builder.field_text(syntax, "name");
        let Some(definition) = syntax.child_by_field_name("type") else {
            return self.other(syntax);
        };
        if syntax.kind() == "type_alias"
            && let Some(target) = self.type_name(definition)
        {
            return self.builder.bind(syntax, name, target);
        }
        self.builder.declare(name);
        self.note_type(name, None, self.is_sequence(definition));
        self.builder
            .begin_function(syntax, FunctionKind::Class, name);
        match definition.kind() {
            "struct_type" => {
                let fields = first_child(definition).map(children).unwrap_or_default();
                fields
                    .into_iter()
                    .for_each(|it| self.struct_field(name, it));
            }
            "interface_type" => {
                self.builder.function().structural = true;
                children(definition)
                    .into_iter()
                    .for_each(|it| self.interface_member(it));
            }
            _ => self.embed(definition),
        }
        let class = self.builder.end_function(syntax, None);
        self.builder.bind(syntax, name, class)
    }

    fn embed(&mut self, base: Syntax) {
        // An embedded lock is not treated as a base class.
        if !self.builder.text(base).starts_with("sync.") {
            let base = self.type_name(base);
            self.builder.function().decorators.extend(base);
        }
    }

    fn struct_field(&mut self, owner: &'a str, field: Syntax) {
        let Some(declared) = field.child_by_field_name("type") else {
            return;
        };
        let mut names = field_children(field, "name");
        if names.is_empty() {
            self.embed(declared);
            names.push(
                bare(declared)
                    .child_by_field_name("name")
                    .unwrap_or(bare(declared)),
            );
        }
        let is_constrained = admits_only_plain_text(self.builder.field_text(field, "tag"));
        for name in names {
            if self.is_sequence(declared) {
                self.sequence_fields
                    .insert((owner, self.builder.text(name)));
            }
            let declared = match is_constrained {
                true => Some(self.builder.global(field, "<scalar>")),
                false => self.type_name(declared),
            };
            // A field may be named like a type, and must not hide it.
            self.builder.scopes.enter_block();
            self.builder.declare(self.builder.text(name)).declared_type = declared;
            self.builder.scopes.leave();
        }
    }

    fn interface_member(&mut self, member: Syntax) {
        if member.kind() == "method_elem" {
            let name = self.builder.field_text(member, "name");
            self.builder
                .begin_function(member, FunctionKind::Function, name);
            self.builder.receiver(member);
            self.declared_results(member, &mut Vec::new());
            self.parameters(member, "parameters");
            self.builder.end_function(member, None);
        } else if let [base] = children(member)[..] {
            self.embed(base);
        }
    }

    /// The braces of a composite literal. Inside another literal, its type may go unwritten.
    pub(super) fn literal(&mut self, at: Syntax, body: Syntax, declared: Option<Syntax>) -> NodeId {
        let declared = declared.map(bare);
        let inner = declared.and_then(|it| {
            (it.child_by_field_name("element")).or_else(|| it.child_by_field_name("value"))
        });
        let elements = children(body);
        let is_keyed = elements.first().map_or_else(
            || inner.is_none() || declared.is_some_and(|it| it.kind() == "map_type"),
            |it| it.kind() == "keyed_element",
        );
        let spelling = declared.map_or("", |it| self.builder.text(it));
        let value = if elements.is_empty() && matches!(spelling, "strings.Builder" | "bytes.Buffer")
        {
            self.builder.string(at, "")
        } else if is_keyed {
            let entries = elements
                .into_iter()
                .map(|it| self.entry(it, spelling, inner));
            let op = Op::Map(entries.collect());
            self.builder.add(at, op)
        } else {
            let items: Vec<_> = elements
                .into_iter()
                .map(|it| self.element(it, inner))
                .collect();
            match inner {
                Some(_) => self.builder.list(at, &items),
                // The order of the fields is unknown, since the struct may be declared in another
                // file.
                None => self.builder.add(at, Op::Other(items.into())),
            }
        };
        match declared.filter(|it| it.kind() == "qualified_type") {
            Some(imported) if let Some(name) = self.type_name(imported) => {
                let callee = self.builder.field(imported, name, "<literal>");
                let built = self.builder.call(at, callee, &[value]);
                self.typed(built, declared)
            }
            _ => self.typed(value, declared),
        }
    }

    fn entry(
        &mut self,
        entry: Syntax,
        owner: &str,
        inner: Option<Syntax>,
    ) -> (Option<NodeId>, NodeId) {
        let part = |field| entry.child_by_field_name(field);
        let (Some(key), Some(value)) = (part("key"), part("value")) else {
            return (None, self.element(entry, None));
        };
        let name = self.builder.text(key);
        let is_field =
            inner.is_none() && first_child(key).is_some_and(|it| it.kind() == "identifier");
        let key = match is_field {
            true => self.builder.string(key, name),
            false => self.element(key, None),
        };
        let mut lowered = self.element(value, inner);
        self.note_dial_hook(name, lowered);
        if owner == "url.URL" && URL_PARTS.contains(&name) {
            lowered = self.builder.call_global(value, "<url-part>", &[lowered]);
        }
        (Some(key), lowered)
    }

    fn element(&mut self, element: Syntax, declared: Option<Syntax>) -> NodeId {
        match first_child(element).filter(|_| element.kind() == "literal_element") {
            Some(body) if body.kind() == "literal_value" => {
                self.nested(body, |this| this.literal(body, body, declared))
            }
            value => self.lower(value.unwrap_or(element)),
        }
    }
}

/// Whether a field's tag, such as `binding:"required,oneof=asc desc"`, has one of [`PLAIN_RULES`].
fn admits_only_plain_text(tag: &str) -> bool {
    let lists = ["binding:\"", "validate:\""].into_iter();
    let lists = lists.filter_map(|key| tag.split_once(key)?.1.split('"').next());
    // Rules joined by `|` are alternatives.
    let rules = lists
        .flat_map(|list| list.split(','))
        .filter(|rule| !rule.contains('|'));
    let mut names = rules.filter_map(|rule| rule.split('=').next());
    names.any(|name| PLAIN_RULES.contains(&name))
}
