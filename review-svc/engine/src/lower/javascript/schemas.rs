//! JavaScript: lowers the schemas of Zod, Joi and Yup as validating functions.
//!
//! `z.object({ id: z.string().uuid() })` becomes an object whose `parse(input)` returns
//! `{ id: <schema>.uuid(<schema>.string(input.id)) }`. The rules say what each step makes safe.

use tree_sitter::Node as Syntax;

use super::chains::{Chain, Link};
use super::state::JavaScript;
use crate::ir::{Collects, FunctionKind, NodeId, Op};
use crate::lower::walk::{Lowering, children};

const LIBRARIES: [&str; 6] = ["zod", "zod/v3", "zod/v4", "joi", "@hapi/joi", "yup"];

/// The methods that return the accepted value, and those that return it in a field of a result.
const RETURN_VALUE: [&str; 4] = ["parse", "parseAsync", "validateAsync", "validateSync"];
const RETURN_RESULT: [&str; 2] = ["safeParse", "safeParseAsync"];
/// Joi's `validate` returns a result object, and Yup's returns the value.
const VALIDATE: &str = "validate";
/// Other members that use a schema, and do not build one.
const USES: [&str; 4] = ["assert", "attempt", "isValid", "isValidSync"];

const INPUT: &str = "<input>";

impl<'a> JavaScript<'a> {
    /// The schema that a call builds, if it builds one.
    pub(super) fn schema(&mut self, syntax: Syntax) -> Option<NodeId> {
        let (chain, library) = self.schema_chain(syntax)?;
        let parse = self.function_of_input(syntax, |this| {
            let input = this.builder.name(syntax, INPUT);
            this.follow_links(&chain, input)
        });
        let (hold_parse, parse) = self.builder.temporary(syntax, parse);
        let attempt = self.function_of_input(syntax, |this| {
            let [callee, input] = [&parse, INPUT].map(|it| this.builder.name(syntax, it));
            let accepted = this.builder.call(syntax, callee, &[input]);
            this.under_keys(syntax, accepted, &["data", "value"])
        });
        let (hold_attempt, attempt) = self.builder.temporary(syntax, attempt);
        let validate = if library == "yup" { &parse } else { &attempt };
        let methods = (RETURN_VALUE.map(|it| (it, &parse)).into_iter())
            .chain(RETURN_RESULT.map(|it| (it, &attempt)))
            .chain([(VALIDATE, validate)]);
        let entries = methods.map(|(key, function)| {
            let key = self.builder.string(syntax, key);
            (Some(key), self.builder.name(syntax, function))
        });
        let object = Op::Map(entries.collect());
        let object = self.builder.add(syntax, object);
        let steps = vec![hold_parse, hold_attempt, object];
        Some(self.builder.block(syntax, steps))
    }

    fn schema_chain<'tree>(&self, syntax: Syntax<'tree>) -> Option<(Chain<'a, 'tree>, &'a str)> {
        let chain = self.chain(syntax)?;
        let library = *self.libraries.get(self.builder.text(chain.root))?;
        let is_use = |name| {
            [&RETURN_VALUE[..], &RETURN_RESULT, &USES, &[VALIDATE]]
                .iter()
                .any(|it| it.contains(&name))
        };
        let is_schema = LIBRARIES.contains(&library)
            && !chain.links.is_empty()
            && !chain.links.iter().any(|it| is_use(it.name));
        is_schema.then_some((chain, library))
    }

    fn function_of_input(
        &mut self,
        at: Syntax,
        result: impl FnOnce(&mut Self) -> NodeId,
    ) -> NodeId {
        (self.builder).begin_function(at, FunctionKind::Function, "parse");
        self.builder.parameter(at, INPUT, Collects::One);
        let result = result(self);
        let body = self.builder.add(at, Op::Return(result));
        self.builder.end_function(at, Some(body))
    }

    /// An object with one value under each of these keys.
    pub(super) fn under_keys(&mut self, at: Syntax, value: NodeId, keys: &[&str]) -> NodeId {
        let (hold, held) = self.builder.temporary(at, value);
        let entries = keys.iter().map(|key| {
            let key = self.builder.string(at, key);
            (Some(key), self.builder.name(at, &held))
        });
        let object = Op::Map(entries.collect());
        let object = self.builder.add(at, object);
        self.builder.block(at, vec![hold, object])
    }

    /// The result of validating `value` with a schema, which may be inline or in a variable.
    pub(super) fn accepted(&mut self, schema: Syntax, value: NodeId) -> NodeId {
        self.nested(schema, |this| match this.schema_chain(schema) {
            Some((chain, _)) => this.follow_links(&chain, value),
            None => {
                let named = this.lower(schema);
                let parse = this.builder.field(schema, named, "parse");
                this.builder.call(schema, parse, &[value])
            }
        })
    }

    fn follow_links(&mut self, chain: &Chain, input: NodeId) -> NodeId {
        let (hold, input) = self.builder.temporary(chain.root, input);
        let mut value = self.builder.name(chain.root, &input);
        for link in &chain.links {
            let at = link.at;
            value = match (link.name, &link.arguments[..]) {
                ("object" | "strictObject" | "keys" | "shape", &[fields])
                    if fields.kind() == "object" =>
                {
                    self.accepted_fields(fields, &input, None)
                }
                ("extend" | "append", &[fields]) if fields.kind() == "object" => {
                    self.accepted_fields(fields, &input, Some(value))
                }
                ("array" | "items" | "of", &[item]) => {
                    let element = self.builder.add(at, Op::Element(value));
                    let element = self.accepted(item, element);
                    self.builder.list(at, &[element])
                }
                ("pipe", &[next]) => self.accepted(next, value),
                ("transform", &[function]) => {
                    let function = self.lower(function);
                    self.mark_private(function);
                    self.builder.call(at, function, &[value])
                }
                ("refine" | "regex" | "pattern" | "matches", &[test, ..]) => {
                    self.required(link, test, value)
                }
                _ => {
                    let further = link.arguments.iter().map(|it| self.lower(*it));
                    let arguments: Vec<_> = std::iter::once(value).chain(further).collect();
                    self.schema_step(at, link.name, &arguments)
                }
            };
        }
        self.builder.block(chain.root, vec![hold, value])
    }

    pub(super) fn schema_step(&mut self, at: Syntax, name: &str, arguments: &[NodeId]) -> NodeId {
        (self.builder).call_global(at, &format!("<schema>.{name}"), arguments)
    }

    /// Fields that the schema does not list are dropped.
    fn accepted_fields(&mut self, fields: Syntax, input: &str, earlier: Option<NodeId>) -> NodeId {
        let mut entries = Vec::from_iter(earlier.map(|it| (None, it)));
        for field in children(fields) {
            let part = |name| field.child_by_field_name(name).unwrap_or(field);
            if !matches!(field.kind(), "pair" | "shorthand_property_identifier") {
                entries.push((None, self.lower(field)));
                continue;
            }
            let (whole, key) = (self.builder.name(field, input), self.key(part("key")));
            let given = self.builder.add(field, Op::Index(whole, key));
            entries.push((Some(key), self.accepted(part("value"), given)));
        }
        self.builder.add(fields, Op::Map(entries.into()))
    }

    /// Yields the value if it passes a `refine` function or a regular expression, and throws
    /// otherwise.
    fn required(&mut self, link: &Link, test: Syntax, value: NodeId) -> NodeId {
        let at = link.at;
        let (hold, held) = self.builder.temporary(at, value);
        let mut callee = self.lower(test);
        self.mark_private(callee);
        if link.name != "refine" {
            callee = self.builder.field(at, callee, "test");
        }
        let [tested, kept] = [(); 2].map(|()| self.builder.name(at, &held));
        let test = self.builder.call(at, callee, &[tested]);
        let further = link.arguments.iter().skip(1).map(|it| self.lower(*it));
        let error = Op::Other(further.collect());
        let error = self.builder.add(at, error);
        let refusal = self.builder.add(at, Op::Throw(error));
        let check = self.builder.add(at, Op::If(test, kept, refusal));
        self.builder.block(at, vec![hold, check])
    }
}
