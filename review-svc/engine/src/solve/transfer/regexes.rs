//! What a test against a regular expression proves about the text.

use super::call_site::{Call, Input};
use super::checks::PROTOTYPE_KEY;
use super::early_exits::{marked, on_both_branches};
use super::interpreter::Interpreter;
use crate::Language;
use crate::ir::Op;
use crate::rules::characters::Characters;
use crate::rules::model::{Contexts, Effect, Model, Role, context};
use crate::solve::domain::{Constant, Facts, HOLE, Meaning, Symbol, Value, outcome};
use crate::solve::models::alphabets::safe_without;
use crate::solve::models::backtracking::{Growth, growth};
use crate::solve::models::patterns::{END, MatchExtent, Pattern, WORD};
use crate::solve::models::regex_dialects::GLOBAL;

impl Interpreter<'_, '_> {
    /// The result of a search: the matched text, with the facts that a match proves.
    pub(super) fn searched(
        &mut self,
        call: &Call,
        regex: &Value,
        text: &Value,
        extent: MatchExtent,
    ) -> Value {
        let mut found = self.result_of(call, Vec::new());
        text.derive_into(&mut found.edit().taints);
        if !text.is_tainted() {
            return found;
        }
        let patterns = self.patterns(call, regex, extent);
        found.edit().branch_facts = self.regex_test(regex, &patterns, text).branch_facts.clone();
        let safe = proved_by_all(&patterns, |it| safe_without(self.model, !it.captured()));
        found.map_taints(&mut |taint| taint.safe |= safe)
    }

    /// A match of the whole text. Java's `Matcher` can also search and replace, so the result
    /// supports those too.
    pub(super) fn matcher(&mut self, call: &Call, regex: &Value, text: &Value) -> Value {
        let mut matcher = self.searched(call, regex, text, MatchExtent::Whole);
        matcher.edit().taints.clear();
        text.derive_into(&mut matcher.edit().taints);
        let found = self.searched(call, regex, text, MatchExtent::Anywhere);
        matcher.edit_shape().set_field(Symbol::FOUND, found);
        let expression = Value::from(regex.constant.clone());
        (matcher.edit_shape()).set_field(self.names.symbol("pattern"), expression);
        matcher
    }

    /// A compiled expression is represented as its text, with its flags in front.
    pub(super) fn compiled(&mut self, call: &Call, mut regex: Value) -> Value {
        let mut flags = self.flags(call);
        let letters = call.positional().nth(1).and_then(|it| it.value.text());
        if let Some(letters) = letters.filter(|it| it.bytes().all(|it| it.is_ascii_lowercase())) {
            let known = "gms".chars().filter(|it| letters.contains(*it));
            flags.extend(known.map(|flag| format!("(?{flag})")));
        }
        if self.language() == Some(Language::Ruby) {
            flags.insert_str(0, GLOBAL);
        }
        let flagged = |text: &str| format!("{flags}{text}").into();
        let constant = match &regex.constant {
            _ if flags.is_empty() => return regex,
            Constant::Text(text) => Constant::Text(flagged(text)),
            Constant::Partial(text) if is_readable(text) => Constant::Partial(flagged(text)),
            Constant::Choice(texts) => Constant::choice(texts.iter().map(|it| flagged(it))),
            _ => return regex,
        };
        regex.edit().constant = constant;
        regex
    }

    /// The flags among a call's later arguments. Rule files spell each as a constant such as `(?m)`.
    fn flags(&mut self, call: &Call) -> String {
        let lowered = self.frame.file.lowered;
        let mut values = Vec::new();
        let mut combined = Vec::new();
        for Input { value, node, .. } in call.arguments.iter().skip(1) {
            values.push(value.clone());
            combined.extend(node.filter(|_| !value.is_followed()));
        }
        while let Some(node) = combined.pop() {
            let Op::Binary(_, operands) = &lowered.node(node).op else {
                continue;
            };
            for &operand in operands {
                match lowered.node(operand).op {
                    Op::Field(..) | Op::Local(_) | Op::Outer(..) | Op::Free(_) => {
                        values.push(self.evaluate(operand));
                    }
                    _ => combined.push(operand),
                }
            }
        }
        let texts = values.iter().flat_map(Value::texts).map(|it| &**it);
        (texts.filter(|it| matches!(it.as_bytes(), [b'(', b'?', _, b')']))).collect()
    }

    pub(super) fn language(&self) -> Option<Language> {
        self.frame.file.lowered.language
    }

    pub(super) fn pattern(&mut self, spelling: &str, extent: MatchExtent) -> Option<Pattern> {
        self.spend(spelling.len() / 8);
        Pattern::parse(spelling, self.language()?, extent)
    }

    /// Every expression that the value may be; none, if any of them cannot be read.
    pub(super) fn patterns(
        &mut self,
        call: &Call,
        regex: &Value,
        extent: MatchExtent,
    ) -> Vec<Pattern> {
        if regex.has_source() {
            return Vec::new();
        }
        let flags = self.flags(call);
        let each = (regex.texts().iter()).map(|it| self.pattern(&format!("{flags}{it}"), extent));
        each.collect::<Option<_>>().unwrap_or_default()
    }

    /// How slow each expression that the value may be can get, as this call uses it.
    pub(super) fn growths(&mut self, call: &Call, regex: &Value) -> Vec<Growth> {
        let matches_all = |it: &Meaning| {
            matches!(it.role, Role::Function(index)
                if matches!(self.model.functions[index].effect, Effect::Match | Effect::MatchedBy))
        };
        let meanings = self.names.meanings(call.callee.name);
        let extent = match meanings.iter().any(matches_all) {
            true => MatchExtent::Whole,
            false => MatchExtent::Anywhere,
        };
        let flags = self.flags(call);
        let repeating = regex
            .texts()
            .iter()
            .filter(|it| it.contains(['*', '+', '{']));
        let each = repeating.filter_map(|spelling| {
            self.spend(spelling.len() / 8);
            growth(&format!("{flags}{spelling}"), self.language()?, extent)
        });
        each.collect()
    }

    /// A match proves what an allow-list would, and its absence what a deny-list would.
    fn regex_test(&self, regex: &Value, patterns: &[Pattern], text: &Value) -> Value {
        // An expression from a library or a setting is assumed to be a suitable allow-list.
        let is_trusted = !regex.is_followed() && !regex.texts().iter().any(|it| is_readable(it));
        let allowed = match is_trusted {
            true => context::ALL,
            false => proved_by_all(patterns, |it| safe_if_matched(self.model, it)),
        };
        let mut when_true = Facts::about(text, allowed, 0);
        if is_trusted || (!patterns.is_empty() && patterns.iter().all(Pattern::is_anchored_at_end))
        {
            when_true = when_true.union(&self.end_checked(text));
        }
        let mut denied = proved_by_all(patterns, |it| safe_unless_matched(self.model, it));
        if regex.texts().iter().any(|it| it.contains(PROTOTYPE_KEY)) {
            denied |= context::PROTOTYPE;
        }
        let mut when_false = Facts::about(text, denied, 0);
        if !patterns.is_empty() && patterns.iter().all(|it| it.refuses_start("../")) {
            when_false = when_false.union(&Facts::about(text, context::PATH, context::NORMALISED));
        }
        let test = outcome(None, when_true, when_false);
        let test = self.with_host_marks(text, regex, test);
        // An expression that a caller supplies, or that cannot be parsed, gets a pending mark.
        match patterns.is_empty() && !is_trusted && !regex.has_source() {
            true => on_both_branches(&marked(text, context::PENDING_DATA), test),
            false => test,
        }
    }
}

fn is_readable(spelling: &str) -> bool {
    spelling.chars().any(|it| it != HOLE)
}

fn proved_by_all(patterns: &[Pattern], safe: impl Fn(&Pattern) -> Contexts) -> Contexts {
    let each = patterns.iter().map(safe);
    each.reduce(|all, it| all & it).unwrap_or(0)
}

fn safe_if_matched(model: &Model, pattern: &Pattern) -> Contexts {
    let prefixes = pattern.prefixes();
    let is_constant = |it: &String| it.ends_with(END) && !it.contains([WORD, HOLE]);
    if prefixes.iter().all(is_constant) {
        return context::ALL;
    }
    let absent = !pattern.admitted();
    let mut safe = safe_without(model, absent);
    if !pattern.admits("..") {
        safe |= context::PATH;
    }
    let starts_with = |starts: &[&str]| starts.iter().any(|it| pattern.admits_at_start(it));
    if !starts_with(&["/", "\\"]) {
        safe |= context::UNROOTED;
    }
    let has_no_scheme =
        absent.includes(Characters::of(":@")) || prefixes.iter().all(|it| it.starts_with('/'));
    let is_local = has_no_scheme && !starts_with(&["//", "/\\", "\\"]);
    if is_local || prefixes.iter().all(|it| fixes_host(it)) {
        safe |= context::URL | context::REDIRECT;
    }
    safe
}

/// Whether URLs with this prefix all lead to one host, or to subdomains of one.
fn fixes_host(prefix: &str) -> bool {
    let prefix = prefix.replace(END, "/");
    let Some((_, rest)) = prefix.split_once("://") else {
        return false;
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority
        .strip_suffix(&format!(":{WORD}"))
        .unwrap_or(authority);
    let is_domain = |it: &str| it.starts_with('.') && (it.contains(HOLE) || it[1..].contains('.'));
    super::strings::fixes_host(&prefix) && host.rsplit_once(WORD).is_none_or(|it| is_domain(it.1))
}

fn safe_unless_matched(model: &Model, pattern: &Pattern) -> Contexts {
    let mut safe = safe_without(model, pattern.refused());
    if pattern.refuses("/../") {
        safe |= context::PATH;
    }
    if pattern.refuses_start("//") {
        safe |= context::REDIRECT;
    }
    safe
}
