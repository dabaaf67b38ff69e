//! Cyclomatic complexity, cognitive complexity and nesting.

use glovebox_engine::{Language, Span};
use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::frame::{Frame, span};
use super::roles::Role;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// `None` if it has no name and is not assigned to a variable or a property.
    pub name: Option<Span>,
    pub span: Span,
    pub cyclomatic: u32,
    pub cognitive: u32,
    pub nesting: u32,
}

/// Adds what the node of `frame` contributes to its function.
pub(super) fn count(
    language: Language,
    text: &str,
    frame: &mut Frame,
    stack: &mut [Frame],
    functions: &mut Vec<Function>,
) {
    let [.., parent] = stack else { return };
    if frame.role == Role::Function && has_body(language, frame.node) {
        (frame.function, frame.nesting) = (Some(functions.len()), 0);
        functions.push(Function {
            name: name(language, frame.node, parent.node).map(span),
            span: span(frame.node),
            cyclomatic: 1,
            cognitive: 0,
            nesting: 0,
        });
        return;
    }
    let Some(function) = frame.function.map(|index| &mut functions[index]) else {
        return;
    };
    let (paths, effort) = match frame.role {
        // Its `else` has already been counted, and it is no deeper than the first `if`.
        Role::If if continues_chain(language, parent) => (1, 0),
        Role::If | Role::Loop | Role::Catch | Role::Ternary | Role::Switch => {
            frame.nesting += 1;
            function.nesting = function.nesting.max(frame.nesting);
            (u32::from(frame.role != Role::Switch), frame.nesting)
        }
        Role::Lambda => {
            frame.nesting += 1;
            (0, 0)
        }
        Role::ElseIf | Role::Filter => (1, 1),
        Role::Else | Role::ElseKeyword => {
            (0, u32::from(matches!(parent.role, Role::If | Role::ElseIf)))
        }
        Role::Case => (
            u32::from(!is_default(language, text, frame.node, parent)),
            0,
        ),
        Role::And | Role::Or if parent.role == Role::Binary => {
            let continues = [parent.operator, parent.previous_operator].contains(&Some(frame.role));
            parent.operator = Some(frame.role);
            (1, u32::from(!continues))
        }
        Role::Goto => (0, 1),
        Role::Break => (0, u32::from(has_label(language, frame.node))),
        Role::Exit if child(frame.node, &["break@", "continue@"]).is_some() => (0, 1),
        _ => return,
    };
    function.cyclomatic += paths;
    function.cognitive = function.cognitive.saturating_add(effort);
}

fn has_body(language: Language, function: Node) -> bool {
    function.child_by_field_name("body").is_some()
        || match language {
            Language::CSharp => child(function, &["arrow_expression_clause"]).is_some(),
            Language::Kotlin => child(function, &["function_body", "statements"]).is_some(),
            _ => false,
        }
}

/// The first child of one of these kinds.
fn child<'tree>(node: Node<'tree>, kinds: &[&str]) -> Option<Node<'tree>> {
    (node.children(&mut node.walk())).find(|it| kinds.contains(&it.kind()))
}

/// Whether an `if` is that of an `else if`. In Ruby and Bash those two words open a new block.
fn continues_chain(language: Language, parent: &Frame) -> bool {
    parent.previous == Role::ElseKeyword && !matches!(language, Language::Ruby | Language::Bash)
}

/// Whether a case is the path that is left when no other is taken.
fn is_default(language: Language, text: &str, case: Node, parent: &Frame) -> bool {
    let pattern = || {
        case.named_child(0)
            .and_then(|pattern| text.get(pattern.byte_range()))
    };
    match language {
        // A match is exhaustive, so one of its arms adds no path.
        Language::Rust => parent.previous != Role::Case,
        Language::Python => pattern() == Some("_"),
        Language::Bash => pattern() == Some("*"),
        Language::CSharp if pattern() == Some("_") => true,
        Language::Kotlin => child(case, &["else"]).is_some(),
        _ => case.child(0).is_some_and(|first| first.kind() == "default"),
    }
}

fn has_label(language: Language, jump: Node) -> bool {
    jump.named_child(0).is_some_and(|child| match child.kind() {
        "statement_identifier" | "label_name" | "label" => true,
        "identifier" => language == Language::Java,
        _ => false,
    })
}

fn name<'tree>(
    language: Language,
    function: Node<'tree>,
    parent: Node<'tree>,
) -> Option<Node<'tree>> {
    if language == Language::Kotlin {
        let kinds = ["simple_identifier", "constructor", "init", "get", "set"];
        return child(function, &kinds);
    }
    if let Some(name) = function.child_by_field_name("name") {
        return Some(name);
    }
    // C and C++ bury the name under pointers and parameter lists.
    if let Some(mut declarator) = function.child_by_field_name("declarator") {
        let inner = |node: Node<'tree>| match node.kind() {
            "reference_declarator" | "parenthesized_declarator" => node.named_child(0),
            _ => node.child_by_field_name("declarator"),
        };
        while let Some(next) = inner(declarator) {
            declarator = next;
        }
        return Some(declarator);
    }
    let field = match parent.kind() {
        "variable_declarator" | "public_field_definition" => "name",
        "field_definition" => "property",
        "assignment_expression" => "left",
        "pair" => "key",
        _ => return None,
    };
    parent.child_by_field_name(field)
}
