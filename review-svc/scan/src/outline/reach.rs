//! Statements that follow a jump in the same block.

use glovebox_engine::Language;

use super::frame::{Flow, Frame};
use super::roles::Role;

/// Follows the flow of `block` through its next child.
pub(super) fn is_unreachable(
    language: Language,
    text: &str,
    child: &Frame,
    block: &mut Frame,
) -> bool {
    let holds_statements = match block.role {
        Role::Block => true,
        Role::Case => !matches!(language, Language::Rust | Language::Bash),
        _ => false,
    };
    if !holds_statements {
        return false;
    }
    let source = || text.get(child.node.byte_range()).unwrap_or_default();
    match (child.role, block.flow) {
        (Role::Entry | Role::Case | Role::Catch | Role::Else, _) => block.flow = Flow::Open,
        // A `break` after `return` is a habit, and a `yield` there makes a function a generator.
        (Role::Inert | Role::Attribute | Role::Break, Flow::Ended) => {}
        (Role::Function, Flow::Ended) if language != Language::Python => {}
        (_, Flow::Ended) if source() == ";" || source().starts_with("yield") => {}
        (_, Flow::Ended) => {
            block.flow = Flow::Reported;
            return !block.node.has_error();
        }
        // An attribute such as `#[cfg(..)]` may compile the jump away.
        (_, Flow::Open)
            if block.previous != Role::Attribute && is_jump(language, child, source) =>
        {
            block.flow = Flow::Ended;
        }
        _ => {}
    }
    false
}

fn is_jump<'a>(language: Language, statement: &Frame, source: impl Fn() -> &'a str) -> bool {
    match statement.role {
        Role::Exit | Role::Break | Role::Goto => true,
        Role::Wrapper if matches!(language, Language::Rust | Language::Php) => {
            statement.node.child(0).is_some_and(|expression| {
                matches!(
                    expression.kind(),
                    "return_expression"
                        | "break_expression"
                        | "continue_expression"
                        | "throw_expression"
                )
            })
        }
        Role::Command => matches!(
            source().split_whitespace().next(),
            Some("return" | "exit" | "break" | "continue")
        ),
        _ => false,
    }
}
