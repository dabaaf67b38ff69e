//! Parses the text of a pattern into the tree that code is compared with.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;

use super::spelling::{Pieces, SIGIL, wrappers};
use super::syntax::{self, Child};
use crate::Language;

const PARSE_TIME: Duration = Duration::from_secs(10);

/// A node of a parsed pattern.
#[derive(Debug, PartialEq)]
pub struct PatternNode {
    /// The tree-sitter field id of this node within its parent, such as that of `condition`.
    pub field: Option<u16>,
    pub form: NodeForm,
}

#[derive(Debug, PartialEq)]
pub enum NodeForm {
    /// `$NAME`, or `$_`.
    One(Option<String>),
    /// `$$$NAME`, `$$$` or `...`.
    Many(Option<String>),
    Punctuation(u16),
    /// A closing semicolon. Code may leave it out, but `return;` is not `return false;`.
    End,
    Word(u16, String),
    /// A string with this content, in either quotes. `"..."` is any string with no code in it.
    Text(Option<String>),
    Node {
        kind: u16,
        parts: Vec<PatternNode>,
        /// Whether it is a definition or a block with `...` in it. Such an *outline* matches even
        /// if the code has parts that the pattern leaves out, such as modifiers or a result type.
        is_outline: bool,
    },
    /// A statement that is this expression, or that awaits, returns or assigns it.
    Statement(Box<PatternNode>),
    /// Several statements of one block. Only a whole pattern has this form.
    Sequence(Vec<PatternNode>),
}

impl PatternNode {
    /// Every way to parse the pattern. `void f() { ... }` may be a method or a local function.
    pub fn parses(language: Language, path: &str, code: &str) -> Vec<Self> {
        let pieces = Pieces::new(code.trim());
        let mut parses = Vec::new();
        for (before, after) in wrappers(language) {
            let read = |code: String| {
                let source = [before, &*code, after].concat();
                let tree = crate::parse(language, path, &source, Instant::now() + PARSE_TIME);
                let tree = tree.ok().filter(|it| !it.root_node().has_error())?;
                let range = before.len()..before.len() + code.len();
                Self::select(tree.root_node(), &source, range)
            };
            let found = pieces.candidates(language).find_map(read);
            parses.extend(found.filter(|it| !parses.contains(it)));
            if !parses.is_empty() && !code.trim().ends_with('}') {
                break;
            }
        }
        parses
    }

    fn select(root: tree_sitter::Node, source: &str, range: Range<usize>) -> Option<Self> {
        let node = root.named_descendant_for_byte_range(range.start, range.end)?;
        let is_all = |start: usize, end: usize| {
            let beyond = source.get(range.end.min(end)..range.end.max(end));
            start == range.start && beyond.is_some_and(|it| matches!(it.trim(), "" | ";"))
        };
        let mut parts = parts_of(node, source);
        if is_all(node.start_byte(), node.end_byte())
            && node != root
            && !syntax::is_statement_list(node)
        {
            let goal = Self::new(Child { node, field: None }, source);
            return (!goal.is_many()).then_some(goal);
        }
        parts.retain(|it| range.contains(&it.node.start_byte()));
        let is_sequence = is_all(
            parts.first()?.node.start_byte(),
            parts.last()?.node.end_byte(),
        ) && parts.iter().all(|it| it.node.is_named());
        let goals = parts
            .iter()
            .map(|it| Self::new(Child { field: None, ..*it }, source));
        let mut goals: Vec<_> = goals.collect();
        if !is_sequence || goals.iter().all(Self::is_many) {
            return None;
        } else if goals.len() == 1 {
            return goals.pop();
        }
        let form = NodeForm::Sequence(as_statements(goals, &parts));
        Some(Self { field: None, form })
    }

    fn new(Child { node, field }: Child, source: &str) -> Self {
        let (text, kind) = (&source[node.byte_range()], node.kind_id());
        let written = || text.replace(SIGIL, "$");
        let form = if let Some(variable) = variable(text) {
            variable
        } else if !node.is_named() {
            NodeForm::Punctuation(kind)
        } else if let Some(content) = syntax::plain_string(node, source)
            && !content.contains(SIGIL)
        {
            NodeForm::Text((content != "...").then(|| content.to_owned()))
        } else if syntax::is_leaf(node) {
            NodeForm::Word(kind, written())
        } else {
            let children = parts_of(node, source);
            let mut parts: Vec<_> = children.iter().map(|it| Self::new(*it, source)).collect();
            if syntax::is_body(node) && parts.iter().any(Self::is_many) {
                parts = as_statements(parts, &children);
            }
            // If the grammar wraps a block's statements in one node, `{ $BODY }` matches them all.
            if syntax::has_statement_list(node)
                && let [_, only, _] = &mut parts[..]
                && let NodeForm::One(name) = &mut only.form
            {
                only.form = NodeForm::Many(name.take());
            }
            let is_open_body =
                |(goal, child): (&Self, &Child)| syntax::is_body(child.node) && goal.has_ellipsis();
            let is_outline =
                syntax::is_open_list(node) || parts.iter().zip(&children).any(is_open_body);
            let last = node.children(&mut node.walk()).last();
            if last.is_some_and(|it| it.kind() == ";")
                && !is_outline
                && node.kind() != "expression_statement"
            {
                let form = NodeForm::End;
                parts.push(Self { field: None, form });
            }
            NodeForm::Node {
                kind,
                parts,
                is_outline,
            }
        };
        Self { field, form }
    }

    pub fn is_many(&self) -> bool {
        matches!(self.form, NodeForm::Many(_))
    }

    pub fn is_of_kind(&self, wanted: u16) -> bool {
        matches!(self.form, NodeForm::Node { kind, .. } | NodeForm::Punctuation(kind) if kind == wanted)
    }

    fn has_ellipsis(&self) -> bool {
        self.is_many() || self.parts().iter().any(Self::has_ellipsis)
    }

    pub fn binds(&self, variable: &str) -> bool {
        match &self.form {
            NodeForm::One(name) | NodeForm::Many(name) => name.as_deref() == Some(variable),
            _ => self.parts().iter().any(|it| it.binds(variable)),
        }
    }

    fn parts(&self) -> &[Self] {
        match &self.form {
            NodeForm::Node { parts, .. } | NodeForm::Sequence(parts) => parts,
            NodeForm::Statement(inner) => std::slice::from_ref(inner),
            _ => &[],
        }
    }
}

/// The node's children. Comments are left out, except those that stand for an ellipsis.
fn parts_of<'t>(node: tree_sitter::Node<'t>, source: &str) -> Vec<Child<'t>> {
    let mut parts = syntax::children(node);
    parts.retain(|it| !it.node.is_extra() || variable(&source[it.node.byte_range()]).is_some());
    parts
}

fn as_statements(goals: Vec<PatternNode>, children: &[Child]) -> Vec<PatternNode> {
    let widen = |(goal, child): (PatternNode, &Child)| {
        let form = match goal.form {
            NodeForm::Node { mut parts, .. }
                if child.node.kind() == "expression_statement" && parts.len() == 1 =>
            {
                parts.remove(0).form
            }
            form @ (NodeForm::Node { .. } | NodeForm::Word(..)) => form,
            _ => return goal,
        };
        let form = NodeForm::Statement(PatternNode { field: None, form }.into());
        PatternNode { field: None, form }
    };
    goals.into_iter().zip(children).map(widen).collect()
}

/// The form of a node that consists only of a metavariable or an ellipsis.
fn variable(text: &str) -> Option<NodeForm> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        let spelling = r"^\s*(?:/\*|\$|Q)?(µ+|\$)([A-Z_][A-Z0-9_]*)?(?:\*/)?(;?)\s*$";
        Regex::new(spelling).expect("it is valid")
    });
    let found = VARIABLE.captures(text)?;
    let name = found.get(2).map(|it| it.as_str());
    let kept = name.filter(|it| !it.starts_with('_')).map(String::from);
    match found[1].chars().count() {
        // PHP's `$_GET` is a variable, not a metavariable.
        _ if &found[1] == "$" && kept.is_none() => None,
        1 | 2 if name.is_some() && found[3].is_empty() => Some(NodeForm::One(kept)),
        3 => Some(NodeForm::Many(kept)),
        _ => None,
    }
}
