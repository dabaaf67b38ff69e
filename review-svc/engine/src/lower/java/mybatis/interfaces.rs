//! The methods of a mapper's interface, in Java or Kotlin.

use super::{NodeWriter, named_flag, placeholders, statement_method};
use crate::ir::{Collects, FunctionKind, NodeId, Op};
use crate::lower::builder::{Builder, RECEIVER};
use crate::lower::java::handlers::{Parameter, Signature};
use crate::{Language, Span};

const STATEMENTS: [&str; 4] = ["Select", "Insert", "Update", "Delete"];
const ARGUMENT: &str = "<argument>";

impl Signature<'_, '_> {
    /// Whether MyBatis gives the method's statement a map of its parameters.
    fn has_named_parameters(&self, builder: &Builder) -> bool {
        let file = &builder.file;
        let mut packages = file.imports.iter().map(|it| file.identifier(it.key));
        let is_named = |it: &Parameter| it.named_by("Param").is_some();
        let is_mapper = self.annotations.iter().any(|it| STATEMENTS.contains(&it.0));
        (self.parameters.len() > 1 || self.parameters.iter().any(is_named))
            && (is_mapper || packages.any(|it| it.starts_with("org/apache/ibatis/annotations")))
    }

    /// The body that MyBatis gives a method which has none.
    pub fn statement(&self, builder: &mut Builder) -> Option<NodeId> {
        let (at, is_named) = (self.at, self.has_named_parameters(builder));
        let pasted = self.pasted(builder);
        (is_named || !pasted.is_empty()).then_some(())?;
        let entries = self.parameters.iter().map(|parameter| {
            let key = parameter.named_by("Param").flatten();
            let key = builder.string(at, key.unwrap_or(parameter.name));
            (Some(key), builder.name(at, parameter.name))
        });
        let entries: Box<[_]> = entries.collect();
        let argument = match entries[..] {
            [(_, only)] if !is_named => only,
            _ => builder.add(at, Op::Map(entries)),
        };
        let mut steps = vec![builder.bind(at, ARGUMENT, argument)];
        for (span, expression) in pasted {
            let argument = builder.name(at, ARGUMENT);
            let file = &mut builder.file;
            let mut writer = NodeWriter { file, span };
            let value = writer.read(argument, expression);
            steps.push(writer.paste(value));
        }
        if is_named {
            let [receiver, argument] = [RECEIVER, ARGUMENT].map(|it| builder.name(at, it));
            let method = builder.field(at, receiver, &statement_method(self.name));
            steps.push(builder.call(at, method, &[argument]));
        }
        let rows = builder.unknown(at);
        steps.push(builder.add(at, Op::Return(rows)));
        Some(builder.block(at, steps))
    }

    /// The `${...}` placeholders in the method's annotations. Kotlin writes them `\${...}`.
    fn pasted<'a>(&self, builder: &Builder<'a>) -> Vec<(Span, &'a str)> {
        let is_kotlin = builder.file.language == Some(Language::Kotlin);
        let annotations = self.annotations.iter();
        let statements = annotations.filter(|it| STATEMENTS.contains(&it.0));
        let found = statements.flat_map(|(_, annotation)| {
            let (text, start) = (builder.text(*annotation), annotation.start_byte());
            let found = placeholders(text).into_iter();
            let found = found.filter(move |it| !is_kotlin || text[..it.0.start].ends_with('\\'));
            found.map(move |(at, inside)| (Span::new(start + at.start..start + at.end), inside))
        });
        found.collect()
    }

    /// Adds to the class what the body from [`Self::statement`] needs.
    pub fn declare_statement(&self, builder: &mut Builder, method: NodeId) -> NodeId {
        let at = self.at;
        if !self.has_named_parameters(builder) {
            return method;
        }
        builder.begin_method(at, FunctionKind::Function, &statement_method(self.name));
        builder.parameter(at, ARGUMENT, Collects::One);
        builder.end_function(at, None);
        let (flag, yes) = (named_flag(self.name), builder.add(at, Op::Bool(true)));
        builder.declare(&flag).fixed = true;
        let raised = builder.bind(at, &flag, yes);
        builder.block(at, vec![method, raised])
    }
}
