//! Python: forms, serializers and schemas, whose classes declare how each field is validated.

use rustc_hash::FxHashSet;
use tree_sitter::Node as Syntax;

use super::state::Python;
use crate::ir::{Argument, FunctionKind, NodeId, Op, Passing, Slot};
use crate::lower::walk::{Lowering, children, first_child};

/// A word in the name of a base class, and the attribute in which such a class keeps its validated
/// data.
const FAMILIES: [(&str, &str); 2] = [("Form", "cleaned_data"), ("Serializer", "validated_data")];
/// A method such as `clean` validates the whole form, and `clean_title` validates one field.
const CHECKS: [&str; 2] = ["clean", "validate"];
/// The keywords that give a schema's field a regular expression.
const PATTERNS: [&str; 2] = ["pattern=", "regex="];
const PARSERS: [&str; 4] = [
    "model_validate",
    "model_validate_json",
    "parse_obj",
    "parse_raw",
];
/// Methods of views, each with the attribute that names the class of its parameter.
const VIEW_METHODS: [(&str, &str); 3] = [
    ("form_valid", "form_class"),
    ("perform_create", "serializer_class"),
    ("perform_update", "serializer_class"),
];
/// Further fields are not tracked separately.
const MAXIMUM_FIELDS: usize = 100;

impl<'a> Python<'a> {
    /// Builds the getter `cleaned_data` or `validated_data`. Each field's value is
    /// `<field>(FieldClass)`, or `<checked-field>(FieldClass)` if it has a custom validator.
    pub(super) fn checked_data(&mut self, class: Syntax) -> Option<NodeId> {
        let bases = self.builder.field_text(class, "superclasses");
        let (_, member) = FAMILIES.iter().find(|it| bases.contains(it.0))?;
        let members = children(class.child_by_field_name("body")?);
        let methods: Vec<_> = (members.iter())
            .map(|it| self.builder.field_text(*it, "name"))
            .filter_map(|name| CHECKS.iter().find_map(|it| name.strip_prefix(it)))
            .collect();
        let declared = members.iter().filter_map(|it| self.declared_field(*it));
        let fields: Vec<_> = declared.take(MAXIMUM_FIELDS).collect();
        let (first, ..) = *fields.first()?;

        (self.builder).begin_function(first, FunctionKind::Getter, member);
        self.builder.receiver(first);
        let whole = self.builder.global(first, &format!("<form>.{member}"));
        let mut entries = vec![(None, whole)];
        for (name, callee, arguments) in fields {
            let word = self.builder.text(name);
            let is_checked = (methods.iter())
                .any(|it| it.is_empty() || it.strip_prefix('_') == Some(word))
                || (children(arguments).iter())
                    .any(|it| self.builder.field_text(*it, "name") == "validators");
            let form = match is_checked {
                true => "<checked-field>",
                false => "<field>",
            };
            let class = self.lower(callee);
            let value = self.builder.call_global(name, form, &[class]);
            entries.push((Some(self.builder.string(name, word)), value));
        }
        let data = self.builder.add(first, Op::Map(entries.into()));
        let body = self.builder.add(first, Op::Return(data));
        let getter = self.builder.end_function(first, Some(body));
        Some(self.builder.bind(first, member, getter))
    }

    /// Builds a getter that returns `<validated>(field)` for each text field of a schema that has a
    /// pattern, or a validator that can reject it.
    pub(super) fn validated_fields(&mut self, class: Syntax) -> Vec<NodeId> {
        let members = class.child_by_field_name("body").map(children);
        let members = members.unwrap_or_default();
        let refusing = (members.iter()).filter(|it| it.kind() == "decorated_definition");
        let named: FxHashSet<_> = refusing.flat_map(|it| self.refused_fields(*it)).collect();
        let mut getters = Vec::new();
        for field in members.into_iter().filter_map(assignment_in) {
            let [name, declared] = ["left", "type"].map(|it| self.builder.field_text(field, it));
            let is_text = (declared.split(|it: char| !it.is_alphanumeric()))
                .any(|it| matches!(it, "str" | "constr"));
            if is_text && (named.contains(name) || has_pattern(self.builder.text(field))) {
                self.builder
                    .begin_function(field, FunctionKind::Getter, name);
                self.builder.receiver(field);
                let object = self.builder.add(field, Op::Local(Slot(0)));
                let raw = self.builder.field(field, object, &format!("<{name}>"));
                let value = self.builder.call_global(field, "<validated>", &[raw]);
                let body = self.builder.add(field, Op::Return(value));
                getters.push(self.builder.end_function(field, Some(body)));
            }
        }
        getters
    }

    /// `Order.model_validate(data)` is `Order(**data)`.
    pub(super) fn parsed_schema(&mut self, call: Syntax) -> Option<NodeId> {
        let function = call.child_by_field_name("function")?;
        let method = self.builder.field_text(function, "attribute");
        PARSERS.contains(&method).then_some(())?;
        let class = function.child_by_field_name("object")?;
        let [data] = children(call.child_by_field_name("arguments")?)[..] else {
            return None;
        };
        let (class, value) = (self.lower(class), self.lower(data));
        let passing = Passing::SpreadKeywords;
        let op = Op::Call(class, [Argument { passing, value }].into());
        Some(self.builder.add(call, op))
    }

    /// In `form_valid(self, form)` and similar methods, gives the parameter the type in
    /// `self.form_class` or `self.serializer_class`.
    pub(super) fn typed_by_view(&mut self, at: Syntax, method: &str) -> Option<NodeId> {
        let (_, attribute) = VIEW_METHODS.iter().find(|it| it.0 == method)?;
        let function = self.builder.function();
        let [view, given] = &function.parameters[..] else {
            return None;
        };
        let [view, given] = [view.slot, given.slot].map(|it| self.builder.add(at, Op::Local(it)));
        let class = self.builder.field(at, view, attribute);
        let typed = self.builder.add(at, Op::Typed(given, class));
        Some(self.builder.assign(at, given, typed))
    }

    /// Wraps each parameter such as `name: str = Query(pattern=NAME)` in `<validated>(...)`.
    pub(super) fn validated_parameters(&mut self, function: Syntax) -> Vec<NodeId> {
        let listed = function.child_by_field_name("parameters").map(children);
        let mut steps = Vec::new();
        for parameter in listed.unwrap_or_default() {
            let declaration = self.builder.text(parameter).split_once('(');
            if declaration.is_some_and(|it| has_pattern(it.1))
                && let Some(name) = first_child(parameter)
            {
                let variable = self.builder.name(name, self.builder.text(name));
                let value = self.builder.call_global(name, "<validated>", &[variable]);
                let target = self.builder.name(name, self.builder.text(name));
                steps.push(self.builder.assign(name, target, value));
            }
        }
        steps
    }

    /// The names in `@field_validator("a", "b")`, if the method under it can fail.
    fn refused_fields(&self, method: Syntax) -> Vec<&'a str> {
        let body = self.builder.field_text(method, "definition");
        let can_fail = body.contains("raise ") || body.contains("assert ");
        let calls = children(method).into_iter().filter_map(first_child);
        let validators = calls.filter(|it| {
            can_fail
                && self
                    .builder
                    .field_text(*it, "function")
                    .ends_with("validator")
        });
        let arguments = validators.filter_map(|it| it.child_by_field_name("arguments"));
        (arguments.flat_map(children))
            .map(|it| self.builder.text(it).trim_matches(['"', '\'']))
            .collect()
    }

    /// The name, the callee and the arguments in `title = forms.CharField(max_length=80)`.
    fn declared_field<'tree>(
        &self,
        statement: Syntax<'tree>,
    ) -> Option<(Syntax<'tree>, Syntax<'tree>, Syntax<'tree>)> {
        let assignment = assignment_in(statement)?;
        let call = assignment.child_by_field_name("right")?;
        let callee = call.child_by_field_name("function")?;
        self.builder.text(callee).ends_with("Field").then_some((
            assignment.child_by_field_name("left")?,
            callee,
            call.child_by_field_name("arguments")?,
        ))
    }
}

pub fn assignment_in(statement: Syntax) -> Option<Syntax> {
    let inner = match statement.kind() {
        "expression_statement" => first_child(statement)?,
        _ => statement,
    };
    (inner.kind() == "assignment").then_some(inner)
}

fn has_pattern(declaration: &str) -> bool {
    PATTERNS.iter().any(|it| declaration.contains(it))
}
