//! PHP: calls.

use tree_sitter::Node as Syntax;

use super::state::Php;
use crate::ir::{Argument, NodeId, Op, Passing};
use crate::lower::builder::{Builder, RECEIVER};
use crate::lower::walk::{Lowering, child_of_kind, children, first_child};

/// Further calls of `with` on one view are calls of an unknown method.
const MAXIMUM_VIEW_DATA: usize = 64;

/// The functions whose later arguments are positions or counts.
const COUNTING: [&str; 4] = ["substr", "mb_substr", "str_repeat", "array_slice"];

/// The functions that take a callable, each with its position.
const CALLBACKS: [(&str, usize); 4] = [
    ("array_map", 0),
    ("array_filter", 1),
    ("call_user_func", 0),
    ("preg_replace_callback", 1),
];

impl Php<'_> {
    pub(super) fn function_call(&mut self, syntax: Syntax) -> NodeId {
        let Some(function) = syntax.child_by_field_name("function") else {
            return self.other(syntax);
        };
        if !is_name(function) {
            let callee = self.dynamic(function);
            return self.call(syntax, callee);
        }
        let name = self.function_name(self.builder.text(function));
        let mut arguments = self.arguments(syntax);
        let place = CALLBACKS.iter().find(|it| it.0 == name);
        if let Some(callback) = place.and_then(|it| arguments.get_mut(it.1)) {
            callback.value = self.callable(syntax, callback.value);
        }
        let values: Vec<_> = arguments.iter().map(|it| it.value).collect();
        let first = values.first().map(|it| &self.builder.file.node(*it).op);
        match (name.as_str(), &values[..], first.cloned()) {
            ("define", &[_, value, ..], Some(Op::Text(constant))) => {
                self.builder.declare_top_level(&constant);
                let target = self.builder.name(syntax, &constant);
                let value = self.builder.non_constant(syntax, value);
                return self.builder.assign(syntax, target, value);
            }
            // An unset or empty value holds no data. The test is never folded, since a reference
            // may have filled the variable.
            ("isset" | "empty", &[tested], first)
                if name == "empty" || !first.as_ref().is_some_and(|it| self.is_lookup(it)) =>
            {
                return self.builder.emptiness_test(syntax, tested, name == "empty");
            }
            ("array_merge" | "array_replace", [_, _, ..], _)
                if arguments.iter().all(|it| it.passing == Passing::Position) =>
            {
                let spread = values.iter().map(|it| (None, *it));
                return self.builder.add(syntax, Op::Map(spread.collect()));
            }
            ("compact", ..) => return self.compact(syntax, &values),
            ("header", &[header, ..], _) => self.note_header(syntax, header),
            ("exit" | "die", ..) => return self.exit(syntax, &values),
            ("isset", &[_], Some(Op::Index(table, key)))
            | ("array_key_exists" | "key_exists" | "in_array", &[key, table, ..], _) => {
                return (self.builder).call_global(syntax, "<has-key>", &[table, key]);
            }
            ("filter_var", &[value, filter, ..], _) if self.admits_no_syntax(filter) => {
                return self.builder.call_global(syntax, "<validated>", &[value]);
            }
            ("printf", ..) => {
                let text = self.builder.call_global(syntax, "sprintf", &values);
                return self.output(syntax, &[text]);
            }
            _ => {}
        }
        let callee = self.builder.name(function, &name);
        for count in arguments
            .iter_mut()
            .skip(1)
            .filter(|_| COUNTING.contains(&&*name))
        {
            if !matches!(self.builder.file.node(count.value).op, Op::Integer(_)) {
                count.value = self.builder.call_global(syntax, "intval", &[count.value]);
            }
        }
        let call = self.builder.add(syntax, Op::Call(callee, arguments));
        match (name.as_str(), &values[..]) {
            // `preg_match` stores the matched text in its third argument.
            ("preg_match" | "preg_match_all", &[_, _, groups, ..]) => {
                // The groups are not tracked separately, and one may be stricter than the rest.
                let picked = self.builder.call_global(syntax, "<tested>", &[call]);
                self.builder.assign(syntax, groups, picked)
            }
            _ => self.with_service(syntax, &name, call),
        }
    }

    pub(super) fn exit(&mut self, at: Syntax, message: &[NodeId]) -> NodeId {
        let steps = vec![
            self.output(at, message),
            self.builder.call_global(at, "exit", &[]),
        ];
        self.builder.block(at, steps)
    }

    /// Whether it reads a table by a key that is computed.
    fn is_lookup(&self, op: &Op) -> bool {
        let is_literal =
            |key| matches!(self.builder.file.node(key).op, Op::Text(_) | Op::Integer(_));
        matches!(op, Op::Index(_, key) if !is_literal(*key))
    }

    /// The function that `'name'` or `[$object, 'name']` stands for.
    fn callable(&mut self, at: Syntax, value: NodeId) -> NodeId {
        let file = &self.builder.file;
        match file.node(value).op.clone() {
            Op::Text(name) => {
                (self.builder).name(at, &name.trim_start_matches('\\').to_lowercase())
            }
            Op::List(items)
                if let [object, method] = *items
                    && let Op::Text(name) = file.node(method.value).op.clone() =>
            {
                self.builder.field(at, object.value, &name)
            }
            _ => value,
        }
    }

    /// `compact('title')` is `['title' => $title]`.
    fn compact(&mut self, at: Syntax, names: &[NodeId]) -> NodeId {
        let (mut pending, mut entries) = (names.to_vec(), Vec::new());
        while let Some(key) = pending.pop() {
            match self.builder.file.node(key).op.clone() {
                Op::Text(name) => entries.push((Some(key), self.variable(at, &format!("${name}")))),
                Op::List(items) => pending.extend(items.iter().map(|it| it.value)),
                _ => entries.push((None, key)),
            }
        }
        self.builder.add(at, Op::Map(entries.into()))
    }

    /// `app(Mailer::class)` and similar calls return a `Mailer`.
    fn with_service(&mut self, call: Syntax, name: &str, result: NodeId) -> NodeId {
        let is_container = matches!(name, "app" | "resolve" | "make" | "get");
        let listed = child_of_kind(call, "arguments").filter(|_| is_container);
        let first = listed.and_then(first_child).map(|it| self.builder.text(it));
        let Some(class) = first.and_then(|it| it.strip_suffix("::class")) else {
            return result;
        };
        let class = self.builder.name(call, &self.class_name(class));
        self.builder.add(call, Op::Typed(result, class))
    }

    /// Lowers `view('page')->with('title', $x)` as `view('page', ['title' => $x])`.
    fn with_view_data(&mut self, at: Syntax, view: NodeId, call: NodeId) -> NodeId {
        let file = &self.builder.file;
        let (Op::Call(callee, given), Op::Call(_, added)) =
            (&file.node(view).op, &file.node(call).op)
        else {
            return call;
        };
        let is_view =
            matches!(file.node(*callee).op, Op::Free(it) if file.identifier(it) == "view");
        let (callee, mut given) = (*callee, given.to_vec());
        let data = match added[..] {
            _ if !is_view || given.is_empty() || given.len() > MAXIMUM_VIEW_DATA => return call,
            [map] => map.value,
            [key, value] => {
                (self.builder).add(at, Op::Map([(Some(key.value), value.value)].into()))
            }
            _ => return call,
        };
        given.push(Argument::positional(data));
        self.builder.add(at, Op::Call(callee, given.into()))
    }

    /// `$query->when($x, $closure)` calls the closure with the query and `$x`.
    fn with_condition(&mut self, at: Syntax, call: NodeId) -> NodeId {
        let file = &self.builder.file;
        let Op::Call(_, arguments) = &file.node(call).op else {
            return call;
        };
        let [value, closure, ..] = arguments[..] else {
            return call;
        };
        if !matches!(file.node(closure.value).op, Op::Define(_)) {
            return call;
        }
        let query = self.builder.unknown(at);
        let run = self.builder.call(at, closure.value, &[query, value.value]);
        self.builder.block(at, vec![run, call])
    }

    fn admits_no_syntax(&self, filter: NodeId) -> bool {
        let Op::Free(name) = self.builder.file.node(filter).op else {
            return false;
        };
        let kind = (self.builder.file.identifier(name)).strip_prefix("FILTER_VALIDATE_");
        matches!(
            kind,
            Some("INT" | "FLOAT" | "BOOL" | "BOOLEAN" | "IP" | "MAC")
        )
    }

    pub(super) fn method_call(&mut self, syntax: Syntax, object: NodeId) -> NodeId {
        let callee = match syntax.child_by_field_name("name") {
            Some(name) if name.kind() == "name" => match self.builder.text(name) {
                "__construct" => self.builder.field(name, object, "()"),
                method => self.builder.field(name, object, method),
            },
            computed => {
                let name = self.lower_optional(syntax, computed);
                self.builder.add(syntax, Op::Other([object, name].into()))
            }
        };
        let call = self.call(syntax, callee);
        match self.builder.field_text(syntax, "name") {
            "when" => self.with_condition(syntax, call),
            "with" => self.with_view_data(syntax, object, call),
            name => self.with_service(syntax, name, call),
        }
    }

    pub(super) fn static_call(&mut self, syntax: Syntax) -> NodeId {
        let Some(scope) = syntax.child_by_field_name("scope") else {
            return self.other(syntax);
        };
        let has_instance = self.class.as_ref().is_some_and(|it| it.has_instance);
        if scope.kind() != "relative_scope" || !has_instance {
            let class = self.class_reference(scope);
            // Laravel calls the closure in `Route::get('/{id}', function ($id) { ... })` as an action.
            self.in_action = self.builder.text(scope) == "Route";
            let call = self.method_call(syntax, class);
            self.in_action = false;
            return call;
        }
        let mut receiver = self.builder.name(scope, RECEIVER);
        if self.builder.text(scope) == "parent" {
            receiver = self.builder.add(scope, Op::Super(receiver));
        }
        self.method_call(syntax, receiver)
    }

    pub(super) fn creation(&mut self, syntax: Syntax) -> NodeId {
        let Some(named) = first_child(syntax) else {
            return self.other(syntax);
        };
        let (class, with_arguments) = match named.kind() {
            "anonymous_class" => (self.class(named, ""), named),
            _ if is_name(named) => (self.class_reference(named), syntax),
            _ => (self.dynamic(named), syntax),
        };
        self.call(with_arguments, class)
    }

    /// The callee of `$f()` or `new $class`.
    fn dynamic(&mut self, syntax: Syntax) -> NodeId {
        let value = self.lower(syntax);
        self.builder.call_global(syntax, "<dynamic>", &[value])
    }

    fn call(&mut self, syntax: Syntax, callee: NodeId) -> NodeId {
        let arguments = self.arguments(syntax);
        self.builder.add(syntax, Op::Call(callee, arguments))
    }

    /// Lowers a call's arguments. A named argument gets a `$`, to match its parameter.
    fn arguments(&mut self, call: Syntax) -> Box<[Argument]> {
        let listed = child_of_kind(call, "arguments").map(children);
        let arguments = listed.unwrap_or_default().into_iter().map(|argument| {
            let written = children(argument).pop();
            if let Some(spread) = written.filter(|it| it.kind() == "variadic_unpacking") {
                let (passing, value) = (Passing::Spread, self.lower_first(spread));
                return Argument { passing, value };
            }
            let value = self.lower_optional(argument, written);
            match self.builder.field_text(argument, "name") {
                "" => Argument::positional(value),
                name => self.builder.keyword_argument(&format!("${name}"), value),
            }
        });
        arguments.collect()
    }
}

fn is_name(syntax: Syntax) -> bool {
    matches!(syntax.kind(), "name" | "qualified_name" | "relative_name")
}

impl Builder<'_> {
    /// A test that a value is empty, or that it is not empty if `is_wanted` is false. It is never
    /// folded to a constant.
    pub fn emptiness_test(&mut self, at: Syntax, value: NodeId, is_wanted: bool) -> NodeId {
        let value = self.non_constant(at, value);
        let is_empty = self.add(at, Op::Not(value));
        match is_wanted {
            true => is_empty,
            false => self.add(at, Op::Not(is_empty)),
        }
    }
}
