//! Sanitizers that work by replacement: which contexts a text is safe for after `replace` and its
//! like.

use super::call_site::Call;
use super::interpreter::Interpreter;
use crate::ir::Op;
use crate::rules::characters::Characters;
use crate::rules::model::{Contexts, Effect, Model, Replacement, Role, SearchKind, context};
use crate::solve::domain::{Constant, HOLE, Meaning, Taint, Target, Value};
use crate::solve::models::alphabets::{marked_absent, marks_of, safe_without, without_syntax};
use crate::solve::models::patterns::{MatchExtent, Pattern};
use crate::solve::models::regex_dialects::GLOBAL;

const BACKSLASH: Characters = Characters::of("\\");
/// The characters that are special to a shell inside double quotes.
const SPECIAL_IN_QUOTES: Characters = Characters::of("\"$`\\");

/// How engines spell the matched text in a replacement.
const REFERENCES: [&str; 10] = [
    "$&", "$0", "$1", "${0}", "${1}", "\\&", "\\0", "\\1", "\\g<0>", "\\g<1>",
];

/// What one call does to the characters of a text.
#[derive(Default)]
struct Changes {
    removed: Characters,
    /// Those that get a backslash before them.
    escaped: Characters,
    /// Those that the replacements bring in.
    added: Characters,
    /// Those that replace a longer text, as `<` does `&lt;`.
    decoded: Characters,
    /// The contexts gained by a recognised idiom, such as doubling quotes or removing `..`.
    gained_by_idiom: Contexts,
    count: usize,
}

impl Interpreter<'_, '_> {
    /// The result of a call that a `[[replacement]]` describes.
    pub(super) fn replaced(&mut self, index: usize, call: &Call, result: Value) -> Value {
        let rule = &self.model.replacements[index];
        if !result.is_tainted() || !self.holds(&rule.conditions, call) {
            return result;
        }
        let [text, old, new] = [Some(&rule.text), Some(&rule.old), rule.new.as_ref()]
            .map(|it| Some(self.select(it?, call).into_iter().next()?.value));
        let (Some(text), Some(old)) = (text, old) else {
            return result;
        };
        let new = match new {
            Some(new) => self.replacement_text(new, &text, call),
            None if rule.new.is_some() => return result,
            None => Constant::Text("".into()).into(),
        };
        let mut changes = Changes {
            gained_by_idiom: self.start_replaced(rule, call, &old, &new),
            ..Changes::default()
        };
        for (old, new) in self.pairs(rule.sought, &old, &new) {
            self.note_change(&mut changes, rule, call, &old, &new);
        }
        // The replacement text is not itself sanitized.
        let mut inserted = Vec::new();
        new.derive_into(&mut inserted);
        if rule.new.is_none() {
            old.derive_into(&mut inserted);
        }
        let is_inserted = |it: &Taint| {
            let is_akin = |other: &Taint| (other.origin, other.path) == (it.origin, it.path);
            inserted.iter().any(is_akin) && !text.any_taint(&is_akin)
        };
        let result = result.map_taints(&mut |it| {
            if !is_inserted(it) {
                it.safe = changes.apply(self.model, it.safe);
            }
        });
        result.with_taints(inserted)
    }

    /// `text.split(old).join(new)` replaces as well as any function does.
    pub(super) fn split_and_joined(
        &mut self,
        call: &Call,
        meanings: &[Meaning],
        result: Value,
    ) -> Value {
        let joins = |it: &Meaning| matches!(it.role, Role::Function(index) if self.model.functions[index].effect == Effect::Join);
        if !meanings.iter().any(joins) || !result.is_followed() {
            return result;
        }
        let lowered = self.frame.file.lowered;
        let inputs = || call.receiver.iter().chain(&call.arguments);
        let list = inputs().find(|it| self.is_split_text(&it.value));
        let Some(Op::Call(_, arguments)) = list.and_then(|it| Some(&lowered.node(it.node?).op))
        else {
            return result;
        };
        let ops = arguments.iter().map(|it| &lowered.node(it.value).op);
        // A number limits how many parts there are.
        let mut literals = ops.filter(|it| matches!(it, Op::Text(_) | Op::Integer(_)));
        let new = inputs().find_map(|it| it.value.text());
        let (Some(Op::Text(old)), None, Some(new)) = (literals.next(), literals.next(), new) else {
            return result;
        };
        let mut changes = Changes::default();
        changes.note(
            if old.len() == 1 {
                Characters::of(old)
            } else {
                Characters::NONE
            },
            new,
        );
        if &**old == ".." && !new.contains('.') {
            changes.gained_by_idiom |= context::PATH;
        }
        result.map_taints(&mut |it| it.safe = changes.apply(self.model, it.safe))
    }

    /// The contexts gained by one replacement at the start of a text. Removing `^.*/` leaves a base
    /// name, and replacing `^/+` with `/` leaves one slash.
    fn start_replaced(
        &mut self,
        rule: &Replacement,
        call: &Call,
        old: &Value,
        new: &Value,
    ) -> Contexts {
        let (Some(spelling), Some(new)) = (old.text(), new.text()) else {
            return 0;
        };
        let may_be_regex =
            rule.sought == SearchKind::Regex || rule.first || spelling.starts_with(GLOBAL);
        if !may_be_regex || !spelling.contains(['*', '+']) {
            return 0;
        }
        match (&self.patterns(call, old, MatchExtent::Anywhere)[..], &**new) {
            ([only], "") if only.takes_directories() => context::PATH,
            ([only], "/") if only.is_anchored_at_start() && only.refuses_start("//") => {
                context::REDIRECT
            }
            _ => 0,
        }
    }

    /// The replacement, which may come from a callback. If the callback can return the match
    /// itself, as `table[c] || c` can, that is assumed to be a fallback which never runs.
    fn replacement_text(&mut self, new: Value, text: &Value, call: &Call) -> Value {
        if !matches!(new.target, Target::Function(_) | Target::Method(..)) {
            return new;
        }
        let mut matched = Value::tainted(text.all_taints());
        matched.edit().taints.iter_mut().for_each(|it| it.flags = 0);
        let mut returned = self.call(&self.implied_call(new, vec![matched], call.span));
        if let Constant::Partial(escape) = &returned.constant
            && escape.strip_suffix(HOLE) == Some("\\")
        {
            return Constant::Text("\\$&".into()).into();
        }
        returned.edit().taints.retain(|it| !it.is_exact());
        returned
    }

    /// Each thing that is looked for, with what takes its place.
    fn pairs(&self, sought: SearchKind, old: &Value, new: &Value) -> Vec<(Value, Value)> {
        let text = |text: &str| Value::from(Constant::Text(text.into()));
        let Some(shape) = &old.shape else {
            return match (sought, old.text(), new.text()) {
                (SearchKind::Characters, Some(old), Some(new)) if !new.is_empty() => {
                    let both = old.chars().zip(new.chars());
                    (both.map(|it| (text(&it.0.to_string()), text(&it.1.to_string())))).collect()
                }
                _ => vec![(old.clone(), new.clone())],
            };
        };
        match (sought, shape.items()) {
            _ if !shape.is_list => {
                let entries = shape.fields().iter().filter(|it| !it.1.optional);
                (entries.map(|(key, new)| (text(self.names.word(*key)), new.clone()))).collect()
            }
            (SearchKind::Pairs, items) => {
                let pairs = items.as_chunks().0.iter();
                pairs.map(|[old, new]| (old.clone(), new.clone())).collect()
            }
            (SearchKind::Characters, [table]) => self.pairs(sought, table, new),
            (SearchKind::Characters, [from, to, removed @ ..]) => {
                let removed = removed.iter().map(|it| (it.clone(), text("")));
                self.pairs(sought, from, to)
                    .into_iter()
                    .chain(removed)
                    .collect()
            }
            (_, items) => {
                let each = items.iter().enumerate().map(|(at, old)| match &new.shape {
                    Some(list) => {
                        let new = list.items().get(at).or(list.rest());
                        (old.clone(), new.cloned().unwrap_or_else(|| text("")))
                    }
                    None => (old.clone(), new.clone()),
                });
                each.collect()
            }
        }
    }

    fn note_change(
        &mut self,
        changes: &mut Changes,
        rule: &Replacement,
        call: &Call,
        old: &Value,
        new: &Value,
    ) {
        self.spend(new.weight());
        let parts = new.shape.iter().flat_map(|it| it.parts()).chain([new]);
        let texts: Vec<_> = parts.flat_map(Value::texts).map(|it| &**it).collect();
        let new = texts.concat();
        let is_global = |it: &std::sync::Arc<str>| it.starts_with(GLOBAL);
        let is_regex = rule.sought == SearchKind::Regex || old.texts().iter().any(is_global);
        if rule.first && !old.texts().iter().all(is_global) {
            return changes.note(Characters::NONE, &new);
        }
        let (found, finds_dots) = match old.text() {
            _ if is_regex => {
                let patterns = self.patterns(call, old, MatchExtent::Anywhere);
                let each = patterns
                    .iter()
                    .map(|it| (it.replaced(), it.replaces_double_dots()));
                (each.reduce(|all, it| (all.0 & it.0, all.1 && it.1))).unwrap_or_default()
            }
            Some(old) if rule.sought == SearchKind::Ranges => {
                let class = format!("[{}]", old.replace('[', "\\[").replace(']', "\\]"));
                let pattern = self.pattern(&class, MatchExtent::Anywhere);
                (
                    pattern.as_ref().map(Pattern::replaced).unwrap_or_default(),
                    false,
                )
            }
            Some(old) if old.len() == 1 || rule.sought == SearchKind::Characters => {
                (Characters::of(old), false)
            }
            Some(old) => {
                if new.len() == 1 {
                    changes.decoded = changes.decoded | Characters::of(&new);
                }
                (Characters::NONE, &**old == "..")
            }
            None => (Characters::NONE, false),
        };
        if finds_dots && !new.contains(['.', '$']) {
            changes.gained_by_idiom |= context::PATH;
        }
        match is_regex && has_reference(&new) {
            true => changes.note_reference(found, &new),
            false => changes.note(found, &new),
        }
    }
}

/// Whether a replacement puts back some of the matched text.
fn has_reference(new: &str) -> bool {
    // `\2a` and `\28` are escapes for LDAP, and `\'` is one for SQL.
    let is_code = matches!(new.trim_start_matches('\\').as_bytes(), [a, b] if a.is_ascii_digit() && b.is_ascii_hexdigit());
    let refers = |(at, character): (usize, &str)| {
        let next = new[at + 1..].chars().next().unwrap_or(' ');
        next.is_ascii_digit() || if character == "$" { "&{<`'" } else { "&gk" }.contains(next)
    };
    !is_code && new.match_indices(['$', '\\']).any(refers)
}

impl Changes {
    /// Each of the characters `found` becomes `new`.
    fn note(&mut self, found: Characters, new: &str) {
        self.count += 1;
        let is = |character| found == Characters::of(character);
        let bare = new.trim_start_matches('\\');
        if is("'") && matches!(new.replace("\\\\", "\\").as_str(), "'\\''" | "'\"'\"'") {
            self.gained_by_idiom |= context::SHELL | context::UNQUOTED;
        } else if ["'", "\"", "`"]
            .into_iter()
            .any(|it| is(it) && new == it.repeat(2))
        {
            self.gained_by_idiom |= context::SQL | context::UNQUOTED;
        } else if bare.len() == 1 && bare != new && is(bare) {
            self.escaped = self.escaped | found;
        } else if is("\\") && new.len() > 1 && new.starts_with('\\') {
            self.escaped = self.escaped | found;
            self.added = self.added | Characters::of(bare);
        } else {
            // With these quotes removed, a quoted identifier cannot break out.
            if new.is_empty() && (is("\"") || is("`")) {
                self.gained_by_idiom |= context::SQL | context::XPATH | context::UNQUOTED;
            }
            self.removed = self.removed | found;
            // The backslash of an escape such as `\2a` does not count as added.
            self.added = self.added | Characters::of(if bare.is_empty() { new } else { bare });
        }
    }

    /// The replacement contains the match. That sanitizes only if it puts a backslash in front.
    fn note_reference(&mut self, found: Characters, new: &str) {
        self.count += 1;
        let mut leads = REFERENCES.iter().filter_map(|it| new.strip_suffix(it));
        if leads.any(|it| Characters::of(it) == BACKSLASH) {
            self.escaped = self.escaped | found;
        }
    }

    /// What data is safe for afterwards, if it was safe for `before`.
    fn apply(&self, model: &Model, before: Contexts) -> Contexts {
        if before == context::ALL {
            return before;
        }
        let mut kept = before & !marks_of(self.added) & !safe_without(model, self.decoded);
        if self.added.has(b'/') {
            kept &= !context::SEGMENT;
        }
        let gone = self.removed & !self.added;
        let mut gained = safe_without(model, gone) | self.gained_by_idiom;
        // Another removal can bring two dots together again.
        if self.count > 1 {
            gained &= safe_without(model, gone) | !context::PATH;
        }
        if self.added.has(b'/') || self.added.has(b'\\') {
            gained &= !(context::PATH | context::NORMALISED);
        }
        gained |= without_syntax(model, gone | marked_absent(kept));
        // Escaping with a backslash works only if the data's own backslashes are escaped or
        // removed.
        let harmless = gone | self.escaped | marked_absent(kept);
        if self.escaped != Characters::NONE && harmless.includes(BACKSLASH) {
            gained |= marks_of(self.escaped) | escaped_for(model, harmless, self.escaped);
        }
        kept | gained
    }
}

/// The contexts in which a backslash escapes, and whose dangerous characters are all in `harmless`.
fn escaped_for(model: &Model, harmless: Characters, escaped: Characters) -> Contexts {
    let mut safe = without_syntax(model, harmless) & !without_syntax(model, !BACKSLASH);
    if escaped.has(b'\'') {
        safe |= context::SQL | context::UNQUOTED;
    } else if escaped.includes(SPECIAL_IN_QUOTES) && !escaped.has(b';') {
        safe |= context::SHELL | context::UNQUOTED;
    }
    safe
}

/// The contexts that text loses if it was escaped for use inside a shell's quotes, but no such
/// quote is open in `before`.
pub fn outside_quotes(taint: &Taint, before: &str) -> Contexts {
    let escaped = context::SHELL | context::UNQUOTED;
    if taint.safe & (escaped | context::SQL) != escaped || before.is_empty() {
        return 0;
    }
    let quote = if marked_absent(taint.safe).has(b'$') {
        '"'
    } else {
        '\''
    };
    match before.matches(quote).count().is_multiple_of(2) {
        true => context::SHELL,
        false => 0,
    }
}
