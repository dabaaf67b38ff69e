//! Compares a pattern with code, by backtracking within a budget of steps.
//!
//! Each comparison calls `then` once for each way in which it succeeds, with the metavariables
//! bound, and stops at the first call that returns true. The depth of the recursion depends on the
//! length of the pattern, never on the code.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tree_sitter::Node;

use super::pattern_node::{NodeForm, PatternNode};
use super::syntax::{self, Child};

/// A node's children are cached if there are more than this.
const SHORT_LIST: usize = 16;
/// How far below a statement its expression is looked for. `const x = await f()` has its call three
/// levels down.
const MAXIMUM_WRAPPERS: usize = 4;

pub type Then<'a, 'g, 't> = &'a mut dyn FnMut(&mut Matcher<'g, 't>) -> bool;

/// Consecutive children of one node.
#[derive(Clone)]
pub struct Siblings<'t> {
    pub siblings: Rc<[Child<'t>]>,
    pub range: Range<usize>,
}

impl<'t> Siblings<'t> {
    pub fn of(node: Node<'t>) -> Self {
        Self::all([Child { node, field: None }].into())
    }

    pub fn all(siblings: Rc<[Child<'t>]>) -> Self {
        let range = 0..siblings.len();
        Self { siblings, range }
    }

    pub fn nodes(&self) -> &[Child<'t>] {
        &self.siblings[self.range.clone()]
    }

    pub fn part(&self, part: Range<usize>) -> Self {
        Self {
            siblings: self.siblings.clone(),
            range: self.range.start + part.start..self.range.start + part.end,
        }
    }

    pub fn after(&self, count: usize) -> Self {
        self.part(count..self.range.len())
    }

    fn bytes(&self) -> Range<usize> {
        let ends = self.nodes().first().zip(self.nodes().last());
        ends.map_or(0..0, |it| it.0.node.start_byte()..it.1.node.end_byte())
    }
}

pub struct Matcher<'g, 't> {
    pub text: &'t str,
    bound: Vec<(&'g str, Siblings<'t>)>,
    long_lists: FxHashMap<usize, Rc<[Child<'t>]>>,
    /// How many nodes at the end of the most recently matched list were not consumed.
    left_over: usize,
    /// Negative once the budget is exhausted. Nothing matches from then on.
    pub steps_left: isize,
}

impl<'g, 't> Matcher<'g, 't> {
    pub fn new(text: &'t str, steps: usize) -> Self {
        Self {
            text,
            bound: Vec::new(),
            long_lists: FxHashMap::default(),
            left_over: 0,
            steps_left: isize::try_from(steps).unwrap_or(isize::MAX),
        }
    }

    pub fn spend(&mut self, steps: usize) -> bool {
        self.steps_left = self.steps_left.saturating_sub_unsigned(steps);
        self.steps_left >= 0
    }

    pub fn bound(&self, name: &str) -> Option<&Siblings<'t>> {
        self.bound.iter().find(|it| it.0 == name).map(|it| &it.1)
    }

    pub fn code(&self, run: &Siblings) -> &'t str {
        self.text.get(run.bytes()).unwrap_or_default()
    }

    /// The children, without comments.
    pub fn children(&mut self, node: Node<'t>) -> Siblings<'t> {
        if let Some(known) = self.long_lists.get(&node.id()) {
            return Siblings::all(known.clone());
        }
        let all = syntax::children(node);
        self.spend(all.len());
        let is_code = |it: &&Child| !it.node.is_extra() || it.node.is_error();
        let code: Rc<[_]> = all.iter().filter(is_code).copied().collect();
        if all.len() > SHORT_LIST {
            self.long_lists.insert(node.id(), code.clone());
        }
        Siblings::all(code)
    }

    /// Matches a whole pattern at the first of the nodes. `then` is given the bytes that match.
    pub fn pattern(
        &mut self,
        goal: &'g PatternNode,
        at: &Siblings<'t>,
        then: &mut dyn FnMut(&mut Self, Range<usize>) -> bool,
    ) -> bool {
        let first = at.nodes()[0].node;
        let NodeForm::Sequence(goals) = &goal.form else {
            // Skip `open(path) as file` here: the search visits the call inside it separately.
            let is_other_kind =
                matches!(goal.form, NodeForm::Node { kind, .. } if kind != first.kind_id());
            return !is_other_kind
                && self.node(goal, first, &mut |it| then(it, first.byte_range()));
        };
        let is_possible = match goals[0].is_many() {
            true => at.range.start == 0 || !at.siblings[at.range.start - 1].node.is_named(),
            false => true,
        };
        is_possible
            && self.list(goals, at, false, &mut |this| {
                let taken = at.part(0..at.range.len() - this.left_over);
                then(this, taken.bytes())
            })
    }

    fn node(&mut self, goal: &'g PatternNode, node: Node<'t>, then: Then<'_, 'g, 't>) -> bool {
        if !self.spend(1) {
            return false;
        }
        match &goal.form {
            NodeForm::One(name) | NodeForm::Many(name) => {
                node.is_named() && self.bind(name.as_deref(), || Siblings::of(node), then)
            }
            NodeForm::Punctuation(kind) => node.kind_id() == *kind && then(self),
            NodeForm::Word(kind, word) => {
                node.kind_id() == *kind
                    && self.text.get(node.byte_range()) == Some(word)
                    && then(self)
            }
            NodeForm::Text(wanted) => {
                let content = syntax::plain_string(node, self.text);
                content.is_some_and(|it| wanted.as_ref().is_none_or(|wanted| it == wanted))
                    && self.spend(node.child_count() as usize)
                    && then(self)
            }
            NodeForm::Node {
                kind,
                parts,
                is_outline,
            } if node.kind_id() == *kind => {
                let children = self.children(node);
                // Ruby's `f a` is `f(a)`.
                if let [open, inner @ .., _] = &parts[..]
                    && node.kind() == "argument_list"
                    && matches!(open.form, NodeForm::Punctuation(_))
                    && children
                        .nodes()
                        .first()
                        .is_some_and(|it| it.node.is_named())
                {
                    return self.list(inner, &children, false, &mut |it| {
                        it.left_over == 0 && then(it)
                    });
                }
                self.list(parts, &children, *is_outline, then)
            }
            // The pattern `with open(...):` also matches `with open(path) as file:`.
            NodeForm::Node { .. } if node.kind() == "as_pattern" => {
                node.child(0).is_some_and(|it| self.node(goal, it, then))
            }
            NodeForm::Statement(inner) => self.statement(inner, node, MAXIMUM_WRAPPERS, then),
            NodeForm::Node { .. } | NodeForm::Sequence(_) | NodeForm::End => false,
        }
    }

    fn statement(
        &mut self,
        goal: &'g PatternNode,
        node: Node<'t>,
        depth: usize,
        then: Then<'_, 'g, 't>,
    ) -> bool {
        if self.node(goal, node, then) {
            return true;
        } else if depth == 0 || !syntax::is_wrapper(node) {
            return false;
        }
        let children = self.children(node);
        if let NodeForm::Node { kind, parts, .. } = &goal.form
            && *kind != node.kind_id()
            && let [variable, sign, value] = &parts[..]
            && sign.form == NodeForm::Punctuation(node.language().id_for_node_kind("=", false))
            && let Some(found) = syntax::assignment(children.nodes())
            && self.node(variable, found.0, &mut |it| it.node(value, found.1, then))
        {
            return true;
        }
        (children.nodes().iter()).any(|it| self.statement(goal, it.node, depth - 1, then))
    }

    /// Matches a list of pattern nodes against the start of `run`. Nodes may be left over at the
    /// end, unless the pattern ends with a closing bracket.
    fn list(
        &mut self,
        goals: &'g [PatternNode],
        run: &Siblings<'t>,
        is_outline: bool,
        then: Then<'_, 'g, 't>,
    ) -> bool {
        let Some((goal, rest)) = goals.split_first() else {
            self.left_over = run.range.len();
            return then(self);
        };
        if goal.form == NodeForm::End {
            return run.range.is_empty() && self.list(rest, run, is_outline, then);
        } else if let NodeForm::Many(name) = &goal.form {
            let count = run.range.len();
            let fewest = match rest {
                [] => count,
                [
                    PatternNode {
                        form: NodeForm::Punctuation(_),
                        ..
                    },
                ] => count.saturating_sub(1),
                _ => 0,
            };
            // An ellipsis that is an outline's body matches only the body, not an `else` after it.
            if is_outline
                && goal.field.is_some()
                && let Some(at) = run.nodes().iter().position(|it| it.field == goal.field)
            {
                let mut go_on = |it: &mut Self| it.list(rest, &run.after(at + 1), true, then);
                return self.bind(name.as_deref(), || run.part(at..at + 1), &mut go_on);
            }
            return (fewest..=count).any(|taken| {
                let mut go_on = |it: &mut Self| it.list(rest, &run.after(taken), is_outline, then);
                self.spend(1) && self.bind(name.as_deref(), || run.part(0..taken), &mut go_on)
            });
        }
        for (at, child) in run.nodes().iter().enumerate() {
            let has_role = child.field == goal.field || !is_outline;
            let mut go_on = |it: &mut Self| it.list(rest, &run.after(at + 1), is_outline, then);
            if has_role && self.node(goal, child.node, &mut go_on) {
                return true;
            }
            let is_token = matches!(goal.form, NodeForm::Punctuation(_) | NodeForm::Word(..));
            let is_passed_over = is_outline
                || (is_token && !child.node.is_named())
                || (at > 0 || run.range.start > 0) && syntax::is_decorator(child.node);
            if !is_passed_over || !self.spend(1) {
                break;
            }
        }
        false
    }

    fn bind(
        &mut self,
        name: Option<&'g str>,
        run: impl FnOnce() -> Siblings<'t>,
        then: Then<'_, 'g, 't>,
    ) -> bool {
        let Some(name) = name else { return then(self) };
        let run = run();
        if let Some(earlier) = self.bound(name) {
            let (earlier, code) = (self.code(earlier), self.code(&run));
            return self.spend(earlier.len().min(code.len()) / 16)
                && syntax::is_same_code(earlier, code)
                && then(self);
        }
        self.bound.push((name, run));
        let is_done = then(self);
        self.bound.pop();
        is_done
    }
}
