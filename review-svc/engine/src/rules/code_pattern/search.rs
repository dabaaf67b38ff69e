//! Finds the matches of every pattern in a file, in one walk.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::Tree;

use super::matcher::{Matcher, Siblings};
use super::pattern_node::{NodeForm, PatternNode};
use super::{CodePattern, Grammar, Purpose, syntax};
use crate::language::is_tsx;
use crate::{Language, Span};

/// What each table of patterns may spend on a file, besides one step for each comparison of a
/// pattern with a node.
const STEPS_PER_FILE: usize = 2_000_000;
const STEPS_PER_NODE: usize = 200;

pub fn find(
    patterns: &[CodePattern],
    language: Language,
    path: &str,
    text: &str,
    tree: &Tree,
) -> Result<Vec<(Purpose, Span)>, String> {
    let tsx = language == Language::TypeScript && is_tsx(path);
    let patterns = (patterns.iter()).filter(|it| it.grammar == Grammar { language, tsx });
    let mut searches: Vec<_> = patterns.map(Search::new).collect();
    if searches.is_empty() {
        return Ok(Vec::new());
    }
    let steps = searches.iter().map(|it| {
        let per_node = STEPS_PER_NODE + it.goal_count();
        STEPS_PER_FILE + per_node * tree.root_node().descendant_count()
    });
    let mut matcher = Matcher::new(text, steps.sum());
    // The siblings that are still to come, at each depth.
    let mut path = vec![matcher.children(tree.root_node())];
    while let Some(at) = path.pop() {
        let Some(first) = at.nodes().first().map(|it| it.node) else {
            continue;
        };
        path.push(at.after(1));
        if first.is_named() {
            for search in &mut searches {
                search.visit(&mut matcher, &at);
            }
            if first.child_count() > 0 {
                path.push(matcher.children(first));
            }
        }
        if matcher.steps_left < 0 {
            return Err("matching the custom rules' code patterns took too many steps".into());
        }
    }
    let found = searches.iter().flat_map(|search| {
        let spans = search.found.iter();
        spans.map(|span| (search.pattern.purpose, *span))
    });
    Ok(found.collect())
}

/// Code that an `inside` or `not_inside` pattern matches, before its metavariables are compared
/// with those of the main pattern.
struct Region<'g, 't> {
    goal: &'g PatternNode,
    at: Siblings<'t>,
}

struct Search<'g, 't> {
    pattern: &'g CodePattern,
    /// The matches of `inside` that enclose the current node.
    inside: Vec<Region<'g, 't>>,
    not_inside: Vec<Region<'g, 't>>,
    /// The current node, preceded by its ancestors that start at the same byte.
    starts: Vec<Siblings<'t>>,
    found: BTreeSet<Span>,
}

impl<'g, 't> Search<'g, 't> {
    fn new(pattern: &'g CodePattern) -> Self {
        Self {
            pattern,
            inside: Vec::new(),
            not_inside: Vec::new(),
            starts: Vec::new(),
            found: BTreeSet::new(),
        }
    }

    fn goal_count(&self) -> usize {
        self.pattern.alternatives.len() + self.pattern.inside.len() + self.pattern.not_inside.len()
    }

    fn visit(&mut self, matcher: &mut Matcher<'g, 't>, at: &Siblings<'t>) {
        let pattern = self.pattern;
        for (regions, goals) in [
            (&mut self.inside, &pattern.inside),
            (&mut self.not_inside, &pattern.not_inside),
        ] {
            while regions.pop_if(|it| it.has_ended_at(at)).is_some() {}
            for goal in goals {
                if matcher.pattern(goal, at, &mut |_, _| true) {
                    let at = at.clone();
                    regions.push(Region { goal, at });
                }
            }
        }
        if !pattern.not.is_empty() {
            let start = |it: &Siblings| it.nodes()[0].node.start_byte();
            if self.starts.last().map(start) != Some(start(at)) {
                self.starts.clear();
            }
            self.starts.push(at.clone());
        }
        let mut found = Vec::new();
        for goal in &pattern.alternatives {
            matcher.pattern(goal, at, &mut |matcher, bytes| {
                let mut accept = |matcher: &mut Matcher<'g, 't>| {
                    self.passes_filters(matcher, &bytes) && self.record(matcher, &bytes, &mut found)
                };
                match pattern.inside.is_empty() {
                    true => accept(matcher),
                    false => is_in(&self.inside, matcher, &bytes, &mut accept),
                }
            });
        }
        self.found.extend(found);
    }

    /// Whether a match passes `where`, `not` and `not_inside`, with the current metavariables.
    fn passes_filters(&self, matcher: &mut Matcher<'g, 't>, bytes: &Range<usize>) -> bool {
        let passes = self.pattern.tests.iter().all(|test| {
            let code = matcher
                .bound(&test.variable)
                .map_or("", |it| matcher.code(it));
            matcher.spend(code.len() / 16) && test.regex.is_match(code) == test.must_match
        });
        passes
            && !self
                .pattern
                .not
                .iter()
                .any(|goal| self.also_matches(goal, matcher, bytes))
            && !is_in(&self.not_inside, matcher, bytes, &mut |_| true)
    }

    /// Whether the same code also matches another pattern, ignoring a final semicolon.
    fn also_matches(
        &self,
        goal: &'g PatternNode,
        matcher: &mut Matcher<'g, 't>,
        bytes: &Range<usize>,
    ) -> bool {
        let text = matcher.text;
        let end = |end: usize| end - usize::from(text.as_bytes()[..end].ends_with(b";"));
        let inner = self
            .starts
            .last()
            .and_then(|it| it.nodes()[0].node.named_child(0));
        let inner = inner.map(Siblings::of);
        self.starts.iter().rev().take(3).chain(&inner).any(|at| {
            matcher.pattern(goal, at, &mut |_, other| {
                other.start == bytes.start && end(other.end) == end(bytes.end)
            })
        })
    }

    /// Adds a match, or its `focus`, to `found`. Returns whether to stop looking for other ways to
    /// match the same node.
    fn record(&self, matcher: &mut Matcher, bytes: &Range<usize>, found: &mut Vec<Span>) -> bool {
        let Some(focus) = &self.pattern.focus else {
            found.push(Span::new(bytes.clone()));
            return true;
        };
        let nodes = matcher
            .bound(focus)
            .map(Siblings::nodes)
            .unwrap_or_default();
        let count = nodes.len();
        let named = nodes.iter().filter(|it| it.node.is_named());
        found.extend(named.map(|it| Span::new(it.node.byte_range())));
        !matcher.spend(count)
    }
}

impl Region<'_, '_> {
    /// Whether the walk has moved past this region. A sequence of statements extends to the end of
    /// its block, and a single node to its own end.
    fn has_ended_at(&self, at: &Siblings) -> bool {
        let last = match self.goal.form {
            NodeForm::Sequence(_) => self.at.nodes().last(),
            _ => self.at.nodes().first(),
        };
        last.is_none_or(|it| it.node.end_byte() <= at.nodes()[0].node.start_byte())
    }
}

/// Calls `then` for each way in which one of the regions contains the bytes. An `else` branch is
/// part of a region only if the pattern has an `else` too.
fn is_in<'g, 't>(
    regions: &[Region<'g, 't>],
    matcher: &mut Matcher<'g, 't>,
    bytes: &Range<usize>,
    then: &mut dyn FnMut(&mut Matcher<'g, 't>) -> bool,
) -> bool {
    regions.iter().rev().any(|outer| {
        let node = outer.at.nodes()[0].node;
        if let NodeForm::Node {
            parts,
            is_outline: true,
            ..
        } = &outer.goal.form
            && let children = matcher.children(node)
            && let Some(other) = children.nodes().iter().find(|it| syntax::is_else(it.node))
            && other.node.start_byte() <= bytes.start
            && !parts.iter().any(|it| it.is_of_kind(other.node.kind_id()))
        {
            return false;
        }
        matcher.pattern(outer.goal, &outer.at, &mut |matcher, region| {
            region.start <= bytes.start && bytes.end <= region.end && then(matcher)
        })
    })
}
