//! Detects regular expressions that are slow on a backtracking engine (ReDoS).
//!
//! Each character or class of the expression is a position in an automaton. The time is exponential
//! if the same text leads from a position back to itself along two paths, and the match can still
//! fail there. Anchors, look-arounds and unknown parts accept no character, so no path leads
//! through them.

use regex_syntax::hir::{Hir, HirKind, Repetition};
use rustc_hash::FxHashSet;

use super::patterns::{self, MatchExtent};
use super::regex_dialects;
use crate::Language;
use crate::rules::characters::Characters;

/// A larger expression is not judged.
const MAXIMUM_POSITIONS: usize = 512;
const MAXIMUM_EDGES: usize = 4096;
const MAXIMUM_STEPS: usize = 1 << 18;
/// A repetition with a higher upper bound is treated as unbounded.
const MAXIMUM_COPIES: u32 = 8;

/// How the worst matching time grows with the length of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Growth {
    Linear,
    Quadratic,
    Exponential,
}

/// `None` if the expression cannot be read, or is too large.
pub fn growth(spelling: &str, language: Language, extent: MatchExtent) -> Option<Growth> {
    // The parser would merge `\w|\d` into one class, but an engine tries both.
    let expression = regex_dialects::translate(spelling, language)?.expression;
    let tree = patterns::parse_tree(&expression.replace('|', "()|"))?;
    let mut automaton = Automaton::default();
    let whole = automaton.add(&tree)?;
    if extent != MatchExtent::Whole {
        // A search that reaches a final position has succeeded, and does not backtrack.
        for position in whole.last {
            automaton.accepted[position] = Characters::NONE;
        }
    }
    Some(match automaton.has_ambiguous_cycle()? {
        true => Growth::Exponential,
        false if automaton.has_overlapping_repeats() => Growth::Quadratic,
        false => Growth::Linear,
    })
}

#[derive(Default)]
struct Automaton {
    /// The characters that each position accepts.
    accepted: Vec<Characters>,
    /// The positions that can follow each one. A position is listed once for each path to it.
    next: Vec<Vec<usize>>,
    edges: usize,
}

/// The positions at which a part of the expression starts and ends.
#[derive(Default)]
struct Part {
    first: Vec<usize>,
    last: Vec<usize>,
    needs_text: bool,
}

impl Automaton {
    fn add(&mut self, tree: &Hir) -> Option<Part> {
        match tree.kind() {
            HirKind::Empty => Some(Part::default()),
            HirKind::Class(class) => self.position(Characters::of_class(class)),
            HirKind::Literal(literal) => literal.0.iter().try_fold(Part::default(), |all, byte| {
                let one = self.position([*byte].into_iter().collect())?;
                self.concatenated(all, one)
            }),
            HirKind::Capture(group) if group.name.is_none() => self.add(&group.sub),
            HirKind::Capture(_) | HirKind::Look(_) => self.position(Characters::NONE),
            HirKind::Concat(parts) => parts.iter().try_fold(Part::default(), |all, part| {
                let part = self.add(part)?;
                self.concatenated(all, part)
            }),
            HirKind::Alternation(choices) => {
                let mut all = Part {
                    needs_text: true,
                    ..Part::default()
                };
                for choice in choices {
                    let choice = self.add(choice)?;
                    all.first.extend(choice.first);
                    all.last.extend(choice.last);
                    all.needs_text &= choice.needs_text;
                }
                Some(all)
            }
            HirKind::Repetition(repeat) => self.repeated(repeat),
        }
    }

    fn position(&mut self, accepted: Characters) -> Option<Part> {
        let position = self.accepted.len();
        self.accepted.push(accepted);
        self.next.push(Vec::new());
        (position < MAXIMUM_POSITIONS).then(|| Part {
            first: vec![position],
            last: vec![position],
            needs_text: true,
        })
    }

    fn link(&mut self, from: &[usize], to: &[usize]) -> Option<()> {
        self.edges += 1 + from.len() * to.len();
        (self.edges <= MAXIMUM_EDGES).then(|| from.iter().for_each(|it| self.next[*it].extend(to)))
    }

    fn concatenated(&mut self, mut before: Part, mut after: Part) -> Option<Part> {
        self.link(&before.last, &after.first)?;
        if !before.needs_text {
            before.first.append(&mut after.first);
        }
        if !after.needs_text {
            after.last.append(&mut before.last);
        }
        Some(Part {
            first: before.first,
            last: after.last,
            needs_text: before.needs_text || after.needs_text,
        })
    }

    /// Unrolls a repetition from its last copy to its first. Each optional copy contains the later
    /// ones.
    fn repeated(&mut self, repeat: &Repetition) -> Option<Part> {
        let least = repeat.min.min(MAXIMUM_COPIES);
        let is_endless = (repeat.max).is_none_or(|most| most > MAXIMUM_COPIES && most > repeat.min);
        let copies = match repeat.max {
            Some(most) if !is_endless => most.min(MAXIMUM_COPIES),
            _ => least.max(1),
        };
        let mut rest = Part::default();
        for copy in (0..copies).rev() {
            let part = self.add(&repeat.sub)?;
            if is_endless && copy + 1 == copies {
                self.link(&part.last, &part.first)?;
            }
            rest = self.concatenated(part, rest)?;
            rest.needs_text &= copy < least;
        }
        Some(rest)
    }

    fn open_after(&self, position: usize) -> impl Iterator<Item = usize> {
        let all = self.next[position].iter().copied();
        all.filter(|it| self.accepted[*it] != Characters::NONE)
    }

    /// For each position, the characters that lead to it from `start` if each step admits them.
    fn reached(&self, start: usize, admits: impl Fn(usize) -> Characters) -> Vec<Characters> {
        let mut reached = vec![Characters::NONE; self.accepted.len()];
        let mut waiting = vec![(start, admits(start))];
        while let Some((from, accepted)) = waiting.pop() {
            for to in self.open_after(from) {
                let new = accepted & admits(to) & !reached[to];
                if new != Characters::NONE {
                    reached[to] = reached[to] | new;
                    waiting.push((to, new));
                }
            }
        }
        reached
    }

    /// Whether one text can go round a cycle along two different paths. Follows pairs of paths from
    /// where they split, until they meet.
    fn has_ambiguous_cycle(&self) -> Option<bool> {
        let positions = 0..self.accepted.len();
        let reached: Vec<_> = (positions.clone())
            .map(|it| self.reached(it, |_| Characters::ALL))
            .collect();
        let in_cycle = |from: usize| {
            let leads_back = |to: &usize| reached[*to][from] != Characters::NONE;
            self.open_after(from).filter(leads_back).collect::<Vec<_>>()
        };
        let next: Vec<_> = positions.clone().map(in_cycle).collect();
        let mut waiting: Vec<_> = positions.map(|it| (it, it)).collect();
        let (mut seen, mut steps) = (FxHashSet::default(), 0);
        while let Some((left, right)) = waiting.pop() {
            steps += next[left].len() * next[right].len();
            (steps <= MAXIMUM_STEPS).then_some(())?;
            for (one_way, &one) in next[left].iter().enumerate() {
                for (other_way, &other) in next[right].iter().enumerate() {
                    let is_same_way = (left, one_way) == (right, other_way);
                    if is_same_way || self.accepted[one] & self.accepted[other] == Characters::NONE
                    {
                        continue;
                    } else if one == other {
                        return Some(true);
                    } else if seen.insert((one, other)) {
                        waiting.push((one, other));
                    }
                }
            }
        }
        Some(false)
    }

    /// Whether two repetitions, and everything between them, accept the same character, as in
    /// `\d+\d+`.
    fn has_overlapping_repeats(&self) -> bool {
        let repeats = || (0..self.accepted.len()).filter(|it| self.next[*it].contains(it));
        repeats().any(|first| {
            let reached = self.reached(first, |it| self.accepted[it]);
            repeats().any(|second| second != first && reached[second] != Characters::NONE)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_growth(expected: Growth, spellings: &[&str]) {
        for spelling in spellings {
            let found = growth(spelling, Language::Java, MatchExtent::Anywhere);
            assert_eq!(found, Some(expected), "{spelling}");
        }
    }

    #[test]
    fn two_ways_round_a_repeat_are_exponential() {
        let slow = [
            r"^(a+)+$",
            r"(\w|\d)*!",
            r"^(\w+\s?)*$",
            r"(a|aa)+$",
            r"<(.|\s)*?>",
            r"^(\d{1,3})+$",
            r"^(.*,)+x",
        ];
        assert_growth(Growth::Exponential, &slow);
    }

    #[test]
    fn repeats_that_share_text_are_quadratic() {
        assert_growth(Growth::Quadratic, &[r"^\d+\d+$", r"^.*=.*;", r"\s*,?\s*$"]);
    }

    #[test]
    fn separators_fixed_counts_and_certain_success_are_linear() {
        let fast = [
            r"^[a-z]+(-[a-z]+)*$",
            r"^([0-9a-f]{32})+$",
            r#""([^"\\]|\\.)*""#,
            r"^(\d{1,3}\.)+$",
            r"(a+)+",
            r"^(a++)+$",
        ];
        assert_growth(Growth::Linear, &fast);
    }

    #[test]
    fn a_match_of_the_whole_text_can_always_fail() {
        let found = growth("(a+)+", Language::Java, MatchExtent::Whole);
        assert_eq!(found, Some(Growth::Exponential));
    }

    #[test]
    fn nested_counts_are_not_unrolled_without_end() {
        let nested = format!("{}a{}", "(".repeat(20), "){8}".repeat(20));
        assert_eq!(growth(&nested, Language::Java, MatchExtent::Whole), None);
    }
}
