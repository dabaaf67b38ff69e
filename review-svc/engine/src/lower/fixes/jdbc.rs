//! Java: a `Statement` that runs one query becomes a `PreparedStatement`.

use tree_sitter::Node as Syntax;

use super::assignments::assignment;
use super::code::{self, Call, Code, Edits, ancestors, field, is_function};
use super::origin::StringOrigin;
use crate::Span;
use crate::lower::walk::children;

/// Whether this argument of a `JdbcTemplate` call is a row mapper, so that parameters can follow
/// it.
pub fn is_row_mapper(code: Code, call: &Call, argument: Syntax) -> bool {
    let written = code.text_of(argument);
    let maps = matches!(
        argument.kind(),
        "lambda_expression" | "method_reference" | "class_literal"
    ) || written.to_lowercase().contains("mapper");
    // A lambda with one parameter may be a `PreparedStatementSetter`, but only for `update`.
    maps && code.text_of(call.name).starts_with("query")
}

/// `setters` gives the statements that bind the values, for a variable and a line break.
pub fn prepare<'a>(
    code: Code<'a>,
    call: &Call<'a>,
    origin: &StringOrigin<'a>,
    query: String,
    setters: impl Fn(&str, &str) -> String,
) -> Option<Edits> {
    let receiver = call.receiver.filter(|it| it.kind() == "identifier")?;
    let name = code.text_of(receiver);
    let mut mentions = code
        .mentions(name, origin.scope)
        .filter(|it| it.kind() == "identifier");
    let declared = assignment(mentions.next()?.parent()?)?;
    let closes = |it: Syntax| {
        it.parent()
            .is_some_and(|it| code.text_of(it) == format!("{name}.close()"))
    };
    let creation = code
        .call(declared.value)
        .filter(|it| code.text_of(it.name) == "createStatement")?;
    if !mentions.all(|it| it == receiver || closes(it)) {
        return None;
    }
    let declared_type = [declared.node, declared.node.parent()?]
        .into_iter()
        .find_map(|it| field(it, &["type"]))?;

    // The setters go before the call's statement, so that statement must run the call exactly once,
    // immediately.
    let own = ancestors(call.node).find(|it| it.parent().is_some_and(|it| it.kind() == "block"))?;
    let is_simple = matches!(
        own.kind(),
        "local_variable_declaration"
            | "expression_statement"
            | "return_statement"
            | "try_with_resources_statement"
    );
    let mut inside = ancestors(call.node).take_while(|it| *it != own);
    let is_deferred = inside.any(|it| {
        is_function(it) || matches!(it.kind(), "ternary_expression" | "binary_expression")
    });
    if !is_simple || is_deferred || own.start_byte() < declared.node.end_byte() {
        return None;
    }

    let mut edits = Edits::new();
    let prepared = match origin.statement {
        None => query,
        Some(statement) if statement.end_byte() <= declared.node.start_byte() => {
            edits.push((code::span(origin.expression), query));
            code.text_of(origin.argument).to_owned()
        }
        Some(_) => {
            edits.push(origin.removal(code)?);
            query
        }
    };
    let options = creation
        .arguments
        .iter()
        .map(|it| format!(", {}", code.text_of(*it)));
    let options: String = options.collect();
    let new_line = code.new_line_at(own);
    edits.extend([
        (
            Span::new(creation.name.start_byte()..creation.node.end_byte()),
            format!("prepareStatement({prepared}{options})"),
        ),
        code::before(own, setters(name, &new_line) + &new_line),
        (
            code::span(field(call.node, &["arguments"])?),
            "()".to_owned(),
        ),
    ]);
    match code.text_of(declared_type) {
        "var" => {}
        "java.sql.Statement" => edits.push((
            code::span(declared_type),
            "java.sql.PreparedStatement".into(),
        )),
        "Statement" => {
            edits.push((code::span(declared_type), "PreparedStatement".into()));
            let imports = children(code.root);
            let import = |name: &str| {
                imports
                    .iter()
                    .find(|it| code.text_of(**it) == format!("import java.sql.{name};"))
            };
            if import("*").or(import("PreparedStatement")).is_none() {
                edits.push(code::before(
                    *import("Statement")?,
                    "import java.sql.PreparedStatement;\n".into(),
                ));
            }
        }
        _ => return None,
    }
    Some(edits)
}
