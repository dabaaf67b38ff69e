//! What a regular expression proves about the texts that it matches, and those that it does not.
//!
//! When in doubt, every answer proves nothing. Only ASCII characters are distinguished, since all
//! dangerous characters are ASCII. A `$` counts as the end of the text, although some engines let
//! one line break follow it.

#[cfg(test)]
mod tests;

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Capture, Hir, HirKind, Look};

use super::HOLE;
use super::regex_dialects::{self, ANYTHING, NEGATIVE_LOOKAHEAD, UNKNOWN};
use crate::Language;
use crate::rules::characters::Characters;

/// In a prefix: one or more letters, digits, `_`, `-` or `.`.
pub const WORD: char = '\u{fffd}';
/// In a prefix: the end of the text.
pub const END: char = '\u{fffe}';

const MAXIMUM_PREFIXES: usize = 64;
/// The longest sequence that can be asked about.
const MAXIMUM_SEQUENCE: usize = 4;

/// How much of the text must match. It depends on the function: `search`, `match` or `fullmatch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchExtent {
    Anywhere,
    Start,
    Whole,
}

pub struct Pattern {
    tree: Hir,
    /// The expressions inside its negative look-aheads.
    negative_lookaheads: Vec<Hir>,
    captures_outside: bool,
    extent: MatchExtent,
}

impl Pattern {
    /// `None` if it cannot be read. A [`HOLE`] in the spelling is a part that is not known.
    pub fn parse(spelling: &str, language: Language, extent: MatchExtent) -> Option<Self> {
        let translated = regex_dialects::translate(spelling, language)?;
        let parse = |it: &String| parse_tree(it);
        Some(Self {
            tree: parse(&translated.expression)?,
            negative_lookaheads: translated
                .negative_lookaheads
                .iter()
                .map(parse)
                .collect::<Option<_>>()?,
            captures_outside: translated.captures_outside,
            extent,
        })
    }

    /// Whether every match begins where the text does.
    pub fn is_anchored_at_start(&self) -> bool {
        let looks = self.tree.properties().look_set_prefix();
        self.extent != MatchExtent::Anywhere || looks.contains(Look::Start)
    }

    /// Whether every match ends where the text does.
    pub fn is_anchored_at_end(&self) -> bool {
        let looks = self.tree.properties().look_set_suffix();
        self.extent == MatchExtent::Whole || looks.contains(Look::End)
    }

    fn covers_text(&self) -> bool {
        self.is_anchored_at_start() && self.is_anchored_at_end()
    }

    /// The characters that a matching text can contain.
    pub fn admitted(&self) -> Characters {
        if !self.covers_text() {
            return Characters::ALL;
        }
        let is_refused = |byte| self.looks_ahead_for(&[byte]);
        characters(&self.tree, true).filter(|byte| !is_refused(byte))
    }

    /// The characters that a match can hold. If it has groups, the literal text between them is
    /// left out: `<b>(\w+)</b>` is written to pick out the word.
    pub fn captured(&self) -> Characters {
        match self.captures_outside {
            true => Characters::ALL,
            false => characters(&self.tree, !has_group(&self.tree)),
        }
    }

    /// Whether a matching text can contain the sequence.
    pub fn admits(&self, sequence: &str) -> bool {
        let simulation = Simulation::new(self, sequence.as_bytes(), Question::MayContain);
        !self.covers_text()
            || (simulation.reaches_end(&self.tree) && !self.looks_ahead_for(sequence.as_bytes()))
    }

    /// Whether a matching text can start with the sequence.
    pub fn admits_at_start(&self, sequence: &str) -> bool {
        let simulation = Simulation::new(self, sequence.as_bytes(), Question::MayStart);
        match (self.is_anchored_at_start(), self.is_anchored_at_end()) {
            (false, _) => true,
            (true, true) => simulation.reaches_end(&self.tree),
            (true, false) => simulation.transitions(&self.tree).0[0] != 0,
        }
    }

    /// Whether it starts with a look-ahead such as `(?!.*\.\.)` that refuses the sequence.
    fn looks_ahead_for(&self, sequence: &[u8]) -> bool {
        let is_empty = |it: &&Hir| it.properties().maximum_len() == Some(0);
        let leading = parts(&self.tree).iter().take_while(is_empty);
        let mut negative_lookaheads = leading.filter_map(|it| self.negative_lookahead(it));
        negative_lookaheads.any(|it| {
            self.finds(
                it,
                sequence,
                MatchExtent::Start,
                characters(&self.tree, true),
            )
        })
    }

    fn negative_lookahead(&self, part: &Hir) -> Option<&Hir> {
        let HirKind::Capture(Capture { name, .. }) = part.kind() else {
            return None;
        };
        let position: usize = name
            .as_ref()?
            .strip_prefix(NEGATIVE_LOOKAHEAD)?
            .parse()
            .ok()?;
        self.negative_lookaheads.get(position)
    }

    /// Whether every text that contains the sequence matches, so that a deny-list would catch it.
    pub fn refuses(&self, sequence: &str) -> bool {
        self.finds(
            &self.tree,
            sequence.as_bytes(),
            self.extent,
            Characters::ALL,
        )
    }

    /// Whether every text that starts with the sequence matches.
    pub fn refuses_start(&self, sequence: &str) -> bool {
        let choices = match self.tree.kind() {
            HirKind::Alternation(choices) => choices,
            _ => std::slice::from_ref(&self.tree),
        };
        let simulation = Simulation::new(self, sequence.as_bytes(), Question::Matches);
        let spells = |choice| match parts(choice) {
            [start, rest @ ..] if *start.kind() == HirKind::Look(Look::Start) => {
                simulation.concatenated(rest)
            }
            all => simulation.concatenated(all),
        };
        self.extent != MatchExtent::Whole && choices.iter().any(|it| spells(it).0[0] != 0)
    }

    /// The characters whose presence always makes a text match.
    pub fn refused(&self) -> Characters {
        let candidates = characters(&self.tree, true);
        candidates.filter(|byte| self.finds(&self.tree, &[byte], self.extent, Characters::ALL))
    }

    /// Whether `tree` matches every text of `alphabet` that holds the sequence.
    fn finds(
        &self,
        tree: &Hir,
        sequence: &[u8],
        extent: MatchExtent,
        alphabet: Characters,
    ) -> bool {
        match tree.kind() {
            HirKind::Alternation(choices) => {
                return (choices.iter()).any(|it| self.finds(it, sequence, extent, alphabet));
            }
            HirKind::Capture(group) if group.name.is_none() => {
                return self.finds(&group.sub, sequence, extent, alphabet);
            }
            _ => {}
        }
        let skips = |part: &Hir| match part.kind() {
            HirKind::Repetition(repeat) if (repeat.min, repeat.max) == (0, None) => {
                matches!(repeat.sub.kind(), HirKind::Class(_))
                    && characters(&repeat.sub, true).includes(alphabet)
            }
            _ => false,
        };
        let is = |part: &Hir, look| *part.kind() == HirKind::Look(look);
        let middle = match parts(tree) {
            [start, skip, rest @ ..] if is(start, Look::Start) && skips(skip) => rest,
            [skip, rest @ ..] if skips(skip) => rest,
            all if extent == MatchExtent::Anywhere => all,
            _ => return false,
        };
        let middle = match middle {
            [rest @ .., skip, end] if is(end, Look::End) && skips(skip) => rest,
            [rest @ .., skip] if skips(skip) => rest,
            all if extent != MatchExtent::Whole => all,
            _ => return false,
        };
        let simulation = Simulation::new(self, sequence, Question::Matches);
        simulation
            .concatenated(middle)
            .0
            .iter()
            .any(|ends| *ends != 0)
    }

    /// The characters that are gone once every match has been replaced.
    pub fn replaced(&self) -> Characters {
        let simulation =
            |byte| Simulation::new(self, &[byte], Question::Matches).reaches_end(&self.tree);
        // An empty match would win over the character, except in a greedy repetition.
        let least = match self.tree.kind() {
            HirKind::Repetition(repeat) if repeat.greedy => repeat.sub.properties().minimum_len(),
            _ => self.tree.properties().minimum_len(),
        };
        match least {
            Some(1) => characters(&self.tree, true).filter(simulation),
            _ => Characters::NONE,
        }
    }

    /// Whether no `..` is left once every match has been replaced. Removing anything else could
    /// bring two dots together, as removing `../` does in `.../.`.
    pub fn replaces_double_dots(&self) -> bool {
        characters(&self.tree, true) == Characters::of(".")
            && self.tree.properties().minimum_len() > Some(0)
            && self.refuses("..")
    }

    /// Whether it matches everything up to the last slash, as `^.*/` does.
    pub fn takes_directories(&self) -> bool {
        let ([skip, last] | [_, skip, last]) = parts(&self.tree) else {
            return false;
        };
        matches!(skip.kind(), HirKind::Repetition(it) if it.greedy && (it.min, it.max) == (0, None))
            && characters(skip, true).includes(Characters::NAME | Characters::of("/"))
            && Characters::of("/\\:").includes(characters(last, true))
            && characters(last, true).has(b'/')
            && last.properties().minimum_len() == Some(1)
            && (parts(&self.tree).len() == 2 || self.is_anchored_at_start())
    }

    /// Every text that matches starts with one of these, apart from case. They may hold [`WORD`],
    /// [`END`] and [`HOLE`].
    pub fn prefixes(&self) -> Vec<String> {
        let (start, mut closed) = (vec![String::new()], Vec::new());
        if !self.is_anchored_at_start() {
            return start;
        }
        for mut prefix in extend(&self.tree, start, &mut closed) {
            prefix.extend(self.is_anchored_at_end().then_some(END));
            closed.push(prefix);
        }
        closed
    }
}

/// Parses what [`regex_dialects::translate`] wrote.
pub fn parse_tree(translated: &str) -> Option<Hir> {
    let mut parser = ParserBuilder::new().unicode(false).utf8(false).build();
    parser.parse(translated).ok()
}

/// The parts of a concatenation, or else the tree itself.
fn parts(tree: &Hir) -> &[Hir] {
    match tree.kind() {
        HirKind::Concat(parts) => parts,
        _ => std::slice::from_ref(tree),
    }
}

fn marker(group: &Capture) -> Option<char> {
    group.name.as_ref()?.chars().next()
}

fn has_group(tree: &Hir) -> bool {
    matches!(tree.kind(), HirKind::Capture(group) if group.name.is_none())
        || tree.kind().subs().iter().any(has_group)
}

/// The characters that a match can hold. Literals outside groups count only if `literals` is set.
fn characters(tree: &Hir, literals: bool) -> Characters {
    match tree.kind() {
        HirKind::Literal(literal) if literals => literal.0.iter().copied().collect(),
        HirKind::Class(class) => Characters::of_class(class),
        HirKind::Capture(group) => characters(&group.sub, true),
        other => {
            (other.subs().iter()).fold(Characters::NONE, |all, it| all | characters(it, literals))
        }
    }
}

/// Adds what `tree` matches to each open prefix. One that cannot be continued moves to `closed`.
fn extend(tree: &Hir, mut open: Vec<String>, closed: &mut Vec<String>) -> Vec<String> {
    let with = |ending: &str| {
        open.iter()
            .map(|it| format!("{it}{ending}"))
            .collect::<Vec<_>>()
    };
    let is_word = || Characters::NAME.includes(characters(tree, true));
    match tree.kind() {
        _ if open.is_empty() || open.len() + closed.len() > MAXIMUM_PREFIXES => {}
        HirKind::Look(Look::End) => open = with(&END.to_string()),
        HirKind::Empty | HirKind::Look(_) => return open,
        HirKind::Literal(literal) if literal.0.is_ascii() => {
            return with(&String::from_utf8_lossy(&literal.0).to_ascii_lowercase());
        }
        HirKind::Capture(group) => match marker(group) {
            Some(ANYTHING) => {}
            Some(UNKNOWN) => return with(&HOLE.to_string()),
            _ => return extend(&group.sub, open, closed),
        },
        HirKind::Concat(parts) => {
            return parts.iter().fold(open, |open, it| extend(it, open, closed));
        }
        HirKind::Alternation(choices) => {
            let each = choices.iter().map(|it| extend(it, open.clone(), closed));
            return each.flatten().collect();
        }
        HirKind::Class(class) if (1..=3).contains(&Characters::of_class(class).len()) => {
            let folded: Characters = Characters::of_class(class)
                .iter()
                .map(|it| it.to_ascii_lowercase())
                .collect();
            return (folded
                .iter()
                .flat_map(|it| with(&char::from(it).to_string())))
            .collect();
        }
        HirKind::Repetition(repeat) if (repeat.min, repeat.max) == (0, Some(1)) => {
            let mut longer = extend(&repeat.sub, open.clone(), closed);
            longer.append(&mut open);
            return longer;
        }
        HirKind::Class(_) | HirKind::Repetition(_) if is_word() => {
            let mut longer = with(&WORD.to_string());
            if tree.properties().minimum_len() == Some(0) {
                longer.append(&mut open);
            }
            return longer;
        }
        _ => {}
    }
    closed.append(&mut open);
    Vec::new()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Question {
    /// Can a match hold the sequence?
    MayContain,
    /// Can a match start with it?
    MayStart,
    /// Which parts of the sequence match, whatever text surrounds them?
    Matches,
}

/// For each position in a sequence, the set of positions that matching can lead to.
#[derive(Clone, Copy, Default)]
struct Transitions([u8; MAXIMUM_SEQUENCE + 1]);

impl Transitions {
    fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|from| self.0[from] | other.0[from]))
    }

    fn then(self, next: Self) -> Self {
        Self(self.0.map(|ends| {
            let reached = next.0.iter().enumerate().filter(|it| ends >> it.0 & 1 == 1);
            reached.fold(0, |all, it| all | it.1)
        }))
    }
}

/// Runs an expression against a short sequence, in one pass over its tree.
struct Simulation<'a> {
    pattern: &'a Pattern,
    sequence: &'a [u8],
    question: Question,
}

impl<'a> Simulation<'a> {
    fn new(pattern: &'a Pattern, sequence: &'a [u8], question: Question) -> Self {
        assert!(
            sequence.len() <= MAXIMUM_SEQUENCE,
            "the sequence is too long"
        );
        Self {
            pattern,
            sequence,
            question,
        }
    }

    fn reaches_end(&self, tree: &Hir) -> bool {
        self.transitions(tree).0[0] >> self.sequence.len() & 1 == 1
    }

    fn stay(&self) -> Transitions {
        Transitions(std::array::from_fn(|at| {
            u8::from(at <= self.sequence.len()) << at
        }))
    }

    fn read(&self, class: Characters) -> Transitions {
        let mut transitions = Transitions::default();
        for (at, byte) in self.sequence.iter().enumerate() {
            transitions.0[at] = u8::from(class.has(*byte)) << (at + 1);
        }
        transitions.0[0] |= u8::from(self.question == Question::MayContain);
        let end = self.sequence.len();
        transitions.0[end] |= u8::from(self.question != Question::Matches) << end;
        transitions
    }

    fn concatenated(&self, parts: &[Hir]) -> Transitions {
        (parts.iter()).fold(self.stay(), |all, it| all.then(self.transitions(it)))
    }

    /// Repeating more often than there are positions reaches no new position.
    fn repeated(&self, once: Transitions, least: u32, most: Option<u32>) -> Transitions {
        let turns = |count: u32| (0..count).take(MAXIMUM_SEQUENCE + 1);
        let required = turns(least).fold(self.stay(), |all, _| all.then(once));
        let further = most.map_or(u32::MAX, |most| most - least);
        turns(further).fold(required, |all, _| all.or(all.then(once)))
    }

    fn transitions(&self, tree: &Hir) -> Transitions {
        match tree.kind() {
            HirKind::Empty => self.stay(),
            HirKind::Literal(literal) => {
                let each = literal
                    .0
                    .iter()
                    .map(|it| self.read([*it].into_iter().collect()));
                each.fold(self.stay(), Transitions::then)
            }
            HirKind::Class(class) => self.read(Characters::of_class(class)),
            HirKind::Concat(parts) => self.concatenated(parts),
            HirKind::Alternation(choices) => (choices.iter())
                .fold(Transitions::default(), |all, it| {
                    all.or(self.transitions(it))
                }),
            HirKind::Repetition(repeat) => {
                self.repeated(self.transitions(&repeat.sub), repeat.min, repeat.max)
            }
            HirKind::Capture(group) if group.name.is_none() => self.transitions(&group.sub),
            _ if self.question == Question::Matches => Transitions::default(),
            HirKind::Capture(group) if matches!(marker(group), Some(ANYTHING | UNKNOWN)) => {
                self.transitions(&group.sub)
            }
            HirKind::Capture(_) | HirKind::Look(_) => self.past_condition(tree),
        }
    }

    /// The transitions of a look-around. A negative look-ahead blocks each position at which the
    /// rest of the sequence starts with its expression.
    fn past_condition(&self, condition: &Hir) -> Transitions {
        let mut transitions = self.stay();
        if let Some(negative_lookahead) = self.pattern.negative_lookahead(condition) {
            let refused = Simulation::new(self.pattern, self.sequence, Question::Matches)
                .transitions(negative_lookahead);
            let first = usize::from(self.question == Question::MayContain);
            for at in (first..self.sequence.len()).filter(|at| refused.0[*at] != 0) {
                transitions.0[at] = 0;
            }
        }
        transitions
    }
}
