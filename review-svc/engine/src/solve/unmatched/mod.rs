//! Warnings for the names in custom rules that match nothing, each with the nearest that does.

mod nearest;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use self::nearest::Suggestion;
use super::index::Index;
use super::schedule::Results;
use crate::rules::custom_names::WrittenName;
use crate::rules::model::{Model, Role};
use crate::rules::name_pattern::NamePattern;
use crate::rules::uses::{self, Uses, applies_to};
use crate::solve::domain::{Name, Names, Traces};
use crate::{Language, LoweredFile, Solution};

const MAXIMUM_WARNINGS: usize = 50;
/// For how many names of one language the nearest is sought. Some may match in a later language.
const MAXIMUM_SEARCHES: usize = 2 * MAXIMUM_WARNINGS;

/// Collects the custom names that match nothing. A rule file for several languages is compiled once
/// for each, and a name needs to match in only one.
#[derive(Default)]
pub struct Unmatched {
    matched: FxHashSet<WrittenName>,
    /// Those that name a function or a class of the project.
    defined: FxHashSet<WrittenName>,
    /// Each with the nearest name in the project, if any is near.
    missing: BTreeMap<WrittenName, Option<Suggestion>>,
    text_patterns: BTreeSet<(WrittenName, Language)>,
}

impl Unmatched {
    /// Takes in the results for one language's files.
    pub fn examine(&mut self, model: &Model, index: &Index, results: &Results, so_far: &Solution) {
        self.text_patterns
            .extend(model.text_patterns.iter().cloned());
        let checked = || model.custom_names.all.iter().filter(|it| it.is_checked);
        if checked().next().is_none() {
            return;
        }
        // A model in which each pattern's role is its own index lets us reuse the analysis's
        // matching.
        let (mut probe, mut origins) = (Model::default(), Vec::new());
        for own in checked() {
            for (pattern, role) in &own.patterns {
                probe.add_name(pattern.clone(), Role::Listed(origins.len()));
                origins.push((&own.written, applies_to(*role, pattern.anchored)));
            }
        }
        let (mut names, mut used) = (Names::new(&probe), FxHashMap::<Name, Uses>::default());
        for blob in results.outcomes.iter().flat_map(|it| &it.1.names) {
            let found: Vec<(Name, Uses)> = blob.open(index, &mut names, &mut Traces::default());
            for (name, how) in found {
                *used.entry(name).or_default() |= how;
            }
        }
        for (name, how) in &used {
            for meaning in names.meanings(*name).iter() {
                if let Role::Listed(position) = meaning.role {
                    let (written, wanted) = origins[position];
                    if how & wanted != 0 {
                        self.matched.insert(written.clone());
                    } else if how & uses::DEFINED != 0 && meaning.anchored {
                        self.defined.insert(written.clone());
                    }
                }
            }
        }
        let files = || index.files.iter().map(|it| it.lowered);
        let present: FxHashSet<_> = files().filter_map(|it| it.language).collect();
        let is_unfinished =
            |it: &&LoweredFile| it.incomplete.is_some() || so_far.exhausted.contains(&it.path);
        let unfinished = words_of(files().filter(is_unfinished));
        let everywhere = std::cell::LazyCell::new(|| words_of(files()));
        // Aliases are replaced before their uses are recorded, and an unfinished analysis has not
        // recorded every use. For those, look for the words themselves.
        let is_spelt = |(pattern, role): &(NamePattern, Role)| match role {
            Role::Alias(_) => pattern.segments.iter().all(|it| it.is_among(&everywhere)),
            _ => pattern.last().is_among(&unfinished),
        };
        let mut searches = 0;
        for own in checked().filter(|own| own.languages.iter().any(|it| present.contains(it))) {
            if self.matched.contains(&own.written) || own.patterns.iter().any(is_spelt) {
                self.matched.insert(own.written.clone());
                continue;
            }
            let best = self.missing.entry(own.written.clone()).or_default();
            searches += 1;
            if searches <= MAXIMUM_SEARCHES {
                let is_defined = self.defined.contains(&own.written);
                *best = best
                    .take()
                    .max(nearest::find(own, is_defined, &names, &used));
            }
        }
    }

    pub fn warnings(mut self) -> Vec<String> {
        self.missing.retain(|it, _| !self.matched.contains(it));
        let listed = self.missing.iter().take(MAXIMUM_WARNINGS);
        let mut warnings: Vec<_> = listed.map(|it| self.warning(it.0, it.1.as_ref())).collect();
        if let further @ 1.. = self.missing.len() - warnings.len() {
            warnings.push(format!(
                "More names in the custom rules match nothing: {further}."
            ));
        }
        for (WrittenName { file, line, .. }, language) in &self.text_patterns {
            let name = language.name();
            warnings.push(format!(
                "{file}:{line}: the pattern is not {name} code, so it matches nothing."
            ));
        }
        warnings
    }

    fn warning(&self, written: &WrittenName, nearest: Option<&Suggestion>) -> String {
        let (file, line, name) = (&written.file, written.line, &written.spelling);
        let fault = match self.defined.contains(written) {
            true => "is defined in the reviewed code, but nothing there is known to use it",
            false => "matches nothing in the reviewed code",
        };
        let advice = nearest.map(|it| format!(" The nearest name that matches is `{it}`."));
        let advice = advice.unwrap_or_default();
        format!("{file}:{line}: the name `{name}` {fault}.{advice}")
    }
}

fn words_of<'a>(files: impl Iterator<Item = &'a LoweredFile>) -> FxHashSet<&'a str> {
    let identifiers = files.flat_map(|it| &it.identifiers);
    identifiers.flat_map(|it| it.split(['.', '/'])).collect()
}
