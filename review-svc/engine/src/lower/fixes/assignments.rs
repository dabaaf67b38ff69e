//! Statements, and what they assign to variables.

use tree_sitter::Node as Syntax;

use super::code::{Code, ancestors, field, is_function, unparenthesized};
use crate::Language;
use crate::lower::words::words;

/// How many statements before the call the variable may be assigned.
const MAXIMUM_DISTANCE: usize = 12;

/// Finding a variable means searching its function's text, so a longer function gets no fix.
pub const MAXIMUM_FUNCTION_BYTES: usize = 256 << 10;

const ASSIGNMENTS: [&str; 6] = [
    "assignment",
    "assignment_expression",
    "assignment_statement",
    "short_var_declaration",
    "variable_declarator",
    "resource",
];

/// The kinds whose children are statements that run in order.
const BLOCKS: [&str; 16] = [
    "module",
    "program",
    "block",
    "statement_block",
    "statement_list",
    "compound_statement",
    "colon_block",
    "body_statement",
    "block_body",
    "constructor_body",
    "then",
    "else",
    "begin",
    "case_statement",
    "default_statement",
    "switch_case",
];

pub struct Assignment<'a> {
    pub node: Syntax<'a>,
    pub target: Syntax<'a>,
    pub value: Syntax<'a>,
}

/// The words of an expression that may be variables. Member names and quoted keys are skipped.
pub fn variables<'a>(code: Code<'a>, expression: Syntax<'a>) -> impl Iterator<Item = &'a str> {
    let text = code.text_of(expression);
    let is_variable = move |&(at, word): &(usize, &str)| {
        let is_key =
            text[..at].ends_with(['"', '\'']) && text[at + word.len()..].starts_with(['"', '\'']);
        !is_key && !text[..at].ends_with('.') && !text[..at].ends_with("->")
    };
    words(text).filter(is_variable).map(|it| it.1)
}

/// The value that is assigned to a target which contains `name`, by any kind of assignment.
pub fn assigned_value(name: Syntax) -> Option<Syntax> {
    let assigns =
        |it: &Syntax| it.kind().contains("assignment") || ASSIGNMENTS.contains(&it.kind());
    let node = ancestors(name).take(3).find(assigns)?;
    let value = assignment(node)
        .map(|it| it.value)
        .or(field(node, &["right"]))?;
    let value = match value.named_child_count() {
        1 if value.kind() == "expression_list" => value.named_child(0)?,
        _ => value,
    };
    let is_target = name.end_byte() <= value.start_byte()
        && !is_member(name)
        && !name.kind().contains("string");
    is_target.then_some(unparenthesized(value))
}

pub fn is_member(name: Syntax) -> bool {
    let Some(parent) = name.parent() else {
        return false;
    };
    let has_object = field(parent, &["object", "receiver", "expression", "operand"]).is_some();
    has_object
        && field(
            parent,
            &["attribute", "property", "field", "method", "name"],
        ) == Some(name)
}

pub fn is_statement(node: Syntax) -> bool {
    node.parent().is_some_and(|it| BLOCKS.contains(&it.kind()))
}

pub fn previous_statement(node: Syntax) -> Option<Syntax> {
    let mut earlier = std::iter::successors(node.prev_named_sibling(), Syntax::prev_named_sibling);
    earlier.find(|it| !it.kind().contains("comment"))
}

/// Reads `target = value` or `target := value`. `None` for `+=` or several targets.
pub fn assignment(node: Syntax) -> Option<Assignment> {
    let is_plain = field(node, &["operator"]).is_none_or(|it| it.kind() == "=");
    if !ASSIGNMENTS.contains(&node.kind()) || !is_plain {
        return None;
    }
    let single = |it: Syntax<'_>| it.kind() != "expression_list" || it.named_child_count() == 1;
    let target = field(node, &["left", "name"]).filter(|it| single(*it))?;
    // C#'s grammar has no field for the value of a declaration.
    let unnamed = || {
        target
            .next_sibling()
            .filter(|it| it.kind() == "=")?
            .next_named_sibling()
    };
    let value = field(node, &["right", "value"]).or_else(unnamed)?;
    let [target, value] = [target, value].map(|it| match it.kind() {
        "expression_list" => it.named_child(0),
        _ => Some(it),
    });
    Some(Assignment {
        node,
        target: target?,
        value: value?,
    })
}

/// The statement that does nothing but this assignment.
pub fn statement_of(mut node: Syntax) -> Option<Syntax> {
    while !is_statement(node) {
        let is_wrapper =
            |it: &Syntax| it.kind().contains("_declaration") || it.kind() == "expression_statement";
        let is_alone = |it: Syntax| it.kind() != node.kind();
        let mut others = [node.prev_named_sibling(), node.next_named_sibling()]
            .into_iter()
            .flatten();
        node = node
            .parent()
            .filter(is_wrapper)
            .filter(|_| others.all(is_alone))?;
    }
    Some(node)
}

/// The value and the statement of a variable's last assignment. `None` unless every path to this
/// use passes that statement, with no loop or function starting in between.
pub fn last_assignment<'a>(
    code: Code<'a>,
    variable: Syntax<'a>,
) -> Option<(Syntax<'a>, Syntax<'a>)> {
    let repeats = |it: &Syntax| {
        let mut words = it.kind().split('_');
        is_function(*it)
            || words.any(|it| matches!(it, "for" | "foreach" | "while" | "until" | "do" | "class"))
            || (code.language == Language::Ruby && it.kind() == "block")
    };
    let around = ancestors(variable)
        .take_while(|it| !repeats(it))
        .filter(|it| is_statement(*it));
    let earlier = around
        .flat_map(|it| std::iter::successors(previous_statement(it), |it| previous_statement(*it)));
    let mut earlier = earlier
        .take(MAXIMUM_DISTANCE)
        .take_while(|it| it.byte_range().len() <= MAXIMUM_FUNCTION_BYTES);
    let (statement, mention) = earlier.find_map(|statement| {
        let mut mentions = code.mentions(code.text_of(variable), statement);
        Some((statement, mentions.find(|it| !is_member(*it))?))
    })?;
    let assigned = ancestors(mention).take(3).find_map(assignment)?;
    let is_whole = code.text_of(assigned.target) == code.text_of(variable)
        && statement_of(assigned.node) == Some(statement);
    // The call's own statement, or a test around it, may assign it again.
    let between = code.text.get(statement.end_byte()..variable.start_byte())?;
    let block = statement
        .parent()
        .filter(|_| is_whole && between.len() <= MAXIMUM_FUNCTION_BYTES)?;
    let mut later = code
        .mentions(code.text_of(variable), block)
        .filter(|it| it.start_byte() >= statement.end_byte());
    let next = later.find(|it| {
        !is_member(*it) && !it.kind().contains("string") && !it.kind().ends_with("_identifier")
    })?;
    (next.end_byte() == variable.end_byte()).then_some((assigned.value, statement))
}
