//! PHP: the parameters that frameworks fill from a route, and Laravel's validation rules.

use tree_sitter::Node as Syntax;

use super::state::Php;
use crate::ir::{Case, Collects, FunctionKind, NodeId, Op};
use crate::lower::switches::field_contents;
use crate::lower::walk::{child_of_kind, children, first_child};

/// The methods of a request that give one of its fields.
const ACCESSORS: [&str; 6] = ["input", "get", "query", "post", "string", "validated"];

/// The validation rules that allow no dangerous characters.
const STRICT_RULES: [&str; 20] = [
    "integer",
    "int",
    "numeric",
    "decimal",
    "digits",
    "digits_between",
    "boolean",
    "bool",
    "uuid",
    "ulid",
    "date",
    "date_format",
    "alpha",
    "alpha_dash",
    "alpha_num",
    "ip",
    "ipv4",
    "timezone",
    "hex_color",
    "in",
];

/// Prefixes of the rules that allow only listed values.
const LISTING_RULES: [&str; 3] = ["Rule::in(", "Rule::enum(", "new Enum("];

/// Prefixes of the rules that may or may not be sufficient.
const OTHER_RULES: [&str; 4] = ["new ", "regex:", "exists", "function"];

const STRICT: &str = "<validated>";
const TESTED: &str = "<tested>";

/// A validated field's name, and `<validated>` or `<tested>` if its rules amount to either.
type Field<'a> = (&'a str, Option<&'static str>);

impl<'a> Php<'a> {
    /// Whether a router calls this method with the parts of a route.
    pub(super) fn is_action(&self, method: Syntax) -> bool {
        let name = self.builder.field_text(method, "name");
        let class = self.class.as_ref().map_or("", |it| it.name.as_str());
        let visibility = child_of_kind(method, "visibility_modifier");
        let own = class.rsplit('\\').next().unwrap_or(class);
        let is_base = own == "Controller" || own.starts_with("Base") || own.starts_with("Abstract");
        let is_controller = class.contains("Http\\Controllers\\")
            || self.builder.file.path.contains("application/controllers/")
            || (own.ends_with("Controller") && name.starts_with("action"));
        self.builder
            .field_text(method, "attributes")
            .contains("Route(")
            || self.comment_before(method).contains("@Route(")
            || (is_controller
                && !is_base
                && (!name.starts_with('_') || name == "__invoke")
                && visibility.is_none_or(|it| self.builder.text(it) == "public")
                && child_of_kind(method, "static_modifier").is_none()
                && !self.own_calls.contains(name))
    }

    /// A parameter's attributes, plus `<route-part>` if the router fills it from the URL.
    pub(super) fn annotations(&mut self, function: Syntax, parameter: Syntax) -> Vec<NodeId> {
        let groups = field_contents(parameter, "attributes").into_iter();
        let names = groups.flat_map(children).filter_map(first_child);
        let mut annotations: Vec<_> = names.map(|it| self.class_reference(it)).collect();
        let name = self.builder.field_text(parameter, "name");
        let declared = self.builder.field_text(parameter, "type");
        let is_sent = match declared.trim_start_matches('?') {
            // Slim hands a route's parts over in one array, after the request and the response.
            "" | "array" if name == "$args" => {
                let list = self.builder.field_text(function, "parameters");
                list[..list.floor_char_boundary(200)].contains("$response")
            }
            "" | "string" | "mixed" => self.body.is_action && !self.is_required(function, name),
            _ => false,
        };
        if is_sent && annotations.is_empty() && !matches!(name, "$request" | "$response") {
            annotations.push(self.builder.global(parameter, "<route-part>"));
        }
        annotations
    }

    /// Whether a Symfony route sets a pattern for this part.
    fn is_required(&self, method: Syntax, variable: &str) -> bool {
        let name = variable.trim_start_matches('$');
        let attributes = self.builder.field_text(method, "attributes");
        [attributes, self.comment_before(method)]
            .iter()
            .any(|route| {
                let route =
                    &route[..route.floor_char_boundary(super::types::MAXIMUM_COMMENT_BYTES)];
                let listed = route.split_once("requirements").map_or("", |it| it.1);
                listed.contains(name) || route.contains(&format!("{{{name}<"))
            })
    }

    fn fields(&self, rules: Syntax) -> Option<Vec<Field<'a>>> {
        (rules.kind() == "array_creation_expression").then_some(())?;
        let fields = children(rules).into_iter().map(|entry| {
            let [key, rule] = children(entry)[..] else {
                return None;
            };
            let rule = self.builder.text(rule);
            let mut words = rule
                .split(['|', '\'', '"'])
                .filter_map(|it| it.split(':').next());
            let has = |starts: &[&str]| starts.iter().any(|it| rule.contains(it));
            let check = match words.any(|it| STRICT_RULES.contains(&it)) || has(&LISTING_RULES) {
                true => Some(STRICT),
                false => has(&OTHER_RULES).then_some(TESTED),
            };
            Some((self.builder.text(key).trim_matches(['\'', '"']), check))
        });
        fields.collect()
    }

    /// `request.accessor("field")`.
    fn read(&mut self, at: Syntax, request: NodeId, accessor: &str, field: &str) -> NodeId {
        let (method, key) = (
            self.builder.field(at, request, accessor),
            self.builder.string(at, field),
        );
        self.builder.call(at, method, &[key])
    }

    fn validated(&mut self, at: Syntax, request: NodeId, fields: &[Field]) -> NodeId {
        let entries = fields.iter().map(|&(field, check)| {
            let mut value = self.read(at, request, "input", field);
            if let Some(check) = check {
                value = self.builder.call_global(at, check, &[value]);
            }
            (Some(self.builder.string(at, field)), value)
        });
        let op = Op::Map(entries.collect());
        self.builder.add(at, op)
    }

    /// `$request->validate([...])` and `$this->validate($request, [...])` throw unless each field
    /// passes its rules, and return those fields.
    pub(super) fn validation(&mut self, call: Syntax) -> Option<NodeId> {
        (self.builder.field_text(call, "name") == "validate").then_some(())?;
        let written = field_contents(call, "arguments").into_iter();
        let written = written.filter_map(first_child);
        let mut inputs = call
            .child_by_field_name("object")
            .into_iter()
            .chain(written);
        let request =
            inputs.find(|it| matches!(self.builder.text(*it), "$request" | "request()"))?;
        let fields = self.fields(inputs.next()?)?;
        let request = self.expression(request, request.kind());
        let mut steps = Vec::new();
        for (field, _) in fields.iter().filter(|it| it.1 == Some(STRICT)) {
            let mut reads = ACCESSORS
                .map(|it| self.read(call, request, it, field))
                .to_vec();
            reads.push(self.builder.field(call, request, &format!("${field}")));
            steps.push(self.builder.call_global(call, "<made-numeric>", &reads));
        }
        steps.push(self.validated(call, request, &fields));
        Some(self.builder.block(call, steps))
    }

    /// Defines `input`, `validated` and the other accessors of a form request from its `rules`
    /// method.
    pub(super) fn define_accessors(&mut self, method: Syntax) {
        let is_request = self
            .class
            .as_ref()
            .is_some_and(|it| it.base.ends_with("Request"));
        let last = field_contents(method, "body").pop();
        let rules = last.filter(|it| is_request && it.kind() == "return_statement");
        let Some(fields) = rules.and_then(first_child).and_then(|it| self.fields(it)) else {
            return;
        };
        let at = method.child_by_field_name("name").unwrap_or(method);
        for accessor in ACCESSORS {
            (self.builder).begin_function(at, FunctionKind::Function, accessor);
            self.builder.receiver(at);
            let null = self.builder.add(at, Op::Null);
            self.builder.parameter(at, "$key", Collects::One).default = Some(null);
            let request = self.builder.call_global(at, "request", &[]);
            let key = self.builder.name(at, "$key");
            let input = self.builder.field(at, request, "input");
            let mut cases = vec![Case {
                labels: vec![null],
                body: self.validated(at, request, &fields),
            }];
            for check in [STRICT, TESTED] {
                let checked = fields.iter().filter(|it| it.1 == Some(check));
                let labels: Vec<_> = checked.map(|it| self.builder.string(at, it.0)).collect();
                if !labels.is_empty() {
                    let value = self.builder.call(at, input, &[key]);
                    let body = self.builder.call_global(at, check, &[value]);
                    cases.push(Case { labels, body });
                }
            }
            cases.push(Case {
                labels: Vec::new(),
                body: self.builder.call(at, input, &[key]),
            });
            let chosen = self.builder.switch_without_fallthrough(at, key, cases);
            let body = self.builder.add(at, Op::Return(chosen));
            self.builder.end_function(at, Some(body));
        }
        for (field, _) in fields.iter().filter(|it| it.1 == Some(STRICT)) {
            let number = self.builder.global(at, "intval");
            self.builder.declare(&format!("${field}")).declared_type = Some(number);
        }
    }
}
