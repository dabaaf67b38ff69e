//! What one walk over a syntax tree tells about a file: its functions and their complexity, its
//! statements, and which parts are not code.

mod complexity;
mod frame;
mod reach;
mod roles;

pub use complexity::Function;
use frame::{Flow, Frame, span};
use glovebox_engine::{Language, Span};
use roles::Role;
use tree_sitter::{Node, Tree};

/// Deeper trees are refused, since the engine and parts of the parser recurse by depth.
pub const MAX_DEPTH: usize = 2_000;

#[derive(Debug)]
pub struct Outline {
    pub language: Language,
    /// In the order of their starts, as are the other lists.
    pub functions: Vec<Function>,
    /// The first statement of each stretch that can never run.
    pub unreachable: Vec<Span>,
    pub statements: Vec<Span>,
    pub comments: Vec<Span>,
    /// The insides of strings, and other text that is neither code nor comment.
    pub strings: Vec<Span>,
    /// Where the first syntax error is.
    pub first_error: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("nested more than {MAX_DEPTH} levels deep")]
pub struct TooDeep;

impl Outline {
    pub fn of(language: Language, text: &str, tree: &Tree) -> Result<Self, TooDeep> {
        let roles = roles::table(language, tree);
        let mut outline = Self {
            first_error: first_error(tree.root_node()),
            language,
            functions: Vec::new(),
            unreachable: Vec::new(),
            statements: Vec::new(),
            comments: Vec::new(),
            strings: Vec::new(),
        };
        let mut stack: Vec<Frame> = Vec::new();
        let mut cursor = tree.walk();
        loop {
            let node = cursor.node();
            let role = roles.get(usize::from(node.kind_id()));
            let role = role.copied().unwrap_or(Role::Other);
            let frame = outline.enter(text, node, role, &mut stack);
            let is_opaque = matches!(role, Role::Token | Role::Comment | Role::Text);
            if !is_opaque && cursor.goto_first_child() {
                if stack.len() == MAX_DEPTH {
                    return Err(TooDeep);
                }
                stack.push(frame);
                continue;
            }
            leave(&frame, &mut stack);
            while !cursor.goto_next_sibling() {
                let Some(frame) = stack.pop() else {
                    return Ok(outline);
                };
                cursor.goto_parent();
                leave(&frame, &mut stack);
            }
        }
    }

    fn enter<'tree>(
        &mut self,
        text: &str,
        node: Node<'tree>,
        role: Role,
        stack: &mut [Frame<'tree>],
    ) -> Frame<'tree> {
        let mut frame = Frame {
            node,
            role,
            nesting: stack.last().map_or(0, |parent| parent.nesting),
            function: stack.last().and_then(|parent| parent.function),
            previous: match stack.last() {
                Some(parent) if role == Role::Body => parent.previous,
                _ => Role::Token,
            },
            operator: None,
            previous_operator: None,
            flow: Flow::Open,
        };
        match role {
            Role::Token => {}
            Role::Comment => self.comments.push(span(node)),
            Role::Text => self.strings.push(span(node)),
            _ => {
                complexity::count(self.language, text, &mut frame, stack, &mut self.functions);
                if let Some(parent) = stack.last_mut() {
                    if is_statement(role, parent.role) {
                        self.statements.push(span(node));
                    }
                    if reach::is_unreachable(self.language, text, &frame, parent) {
                        self.unreachable.push(span(node));
                    }
                }
            }
        }
        frame
    }

    /// The comment or string that contains this offset.
    pub(crate) fn prose_at(&self, offset: usize) -> Option<Span> {
        containing(&self.comments, offset).or_else(|| containing(&self.strings, offset))
    }
}

fn leave(frame: &Frame, stack: &mut [Frame]) {
    if let Some(parent) = stack.last_mut()
        && frame.role != Role::Comment
    {
        parent.previous = frame.role;
        parent.previous_operator = frame.operator;
    }
}

fn is_statement(role: Role, parent: Role) -> bool {
    match role {
        Role::Block | Role::Members | Role::And | Role::Or | Role::ElseKeyword => false,
        Role::Statement | Role::Wrapper | Role::Exit | Role::Command => true,
        _ => matches!(parent, Role::Block | Role::Members),
    }
}

fn first_error(root: Node) -> Option<u32> {
    let mut node = Some(root).filter(Node::has_error)?;
    for _ in 0..MAX_DEPTH {
        match node.children(&mut node.walk()).find(Node::has_error) {
            Some(child) => node = child,
            None => break,
        }
    }
    Some(span(node).start)
}

/// The one among these ordered, disjoint spans that contains the offset.
pub(crate) fn containing(spans: &[Span], offset: usize) -> Option<Span> {
    let index = spans.partition_point(|span| span.end as usize <= offset);
    let span = spans.get(index).copied();
    span.filter(|span| span.start as usize <= offset)
}
