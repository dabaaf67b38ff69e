//! Widening: keeps summaries small, because each is copied into the summaries of its callers.
//!
//! No taint is dropped. Where there are too many, they are merged and flagged as imprecise.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::taint::{self, ASSUMED, COLLAPSED, DERIVED, IMPRECISE};
use super::{Name, Names, Origin, Summary, Taint, Value};
use super::{SinkHit, SinkSite};
use crate::rules::model::context;

/// How many taints one value in a summary may hold.
#[derive(Clone, Copy)]
struct Limits {
    /// The total, plus two for each of the value's direct parts.
    taints: usize,
    /// Taints of the same origin in one part.
    alike: usize,
    /// Above this total, even the direct parts are merged.
    flattened: usize,
}

const PLAIN: Limits = Limits {
    taints: 32,
    alike: 6,
    flattened: 256,
};
/// For recursive functions, whose values grow with each pass, and for the inputs of callbacks and
/// actions, of which a summary has many.
const TIGHT: Limits = Limits {
    taints: 8,
    alike: 2,
    flattened: 32,
};

/// A function with more sink hits than this distinguishes fewer parts of its parameters.
const CROWDED_HITS: usize = 256;

struct Widener<'a> {
    names: &'a Names<'a>,
    /// If set, all data of unknown origin gets this one name.
    unknown: Option<Name>,
}

impl Summary {
    /// Merges taints until the summary is within the limits. A module's variables are left alone,
    /// so that their readers' guards still apply.
    pub fn widen(&mut self, unknown: Name, names: &Names) {
        let widener = Widener {
            names,
            unknown: Some(unknown),
        };
        let limits = if self.is_recursive { TIGHT } else { PLAIN };
        let values = (self.returned.iter_mut())
            .chain(self.mutations.iter_mut().map(|it| &mut it.1))
            .chain(self.fields.iter_mut().map(|it| &mut it.1))
            .chain(self.outer_writes.iter_mut().map(|it| &mut it.2))
            .map(|it| (it, limits));
        let given = self.invocations.iter_mut().flat_map(|it| &mut it.1);
        let inputs = self.actions.iter_mut().flat_map(|it| &mut it.data);
        let values = values.chain(given.chain(inputs).map(|it| (it, TIGHT)));
        for (value, limits) in values.filter(|it| it.0.is_tainted()) {
            *value = widener.fit(std::mem::take(value), limits);
        }
        // Targets keep their names: a file without a constant path is identified by them.
        let of_targets = Widener {
            names,
            unknown: None,
        };
        for target in self.actions.iter_mut().flat_map(|it| &mut it.targets) {
            *target = of_targets.fit(std::mem::take(target), TIGHT);
        }
        let alike = if self.hits.len() > CROWDED_HITS {
            TIGHT.alike
        } else {
            PLAIN.alike
        };
        self.hits = widener.merge_hits(std::mem::take(&mut self.hits), alike);
    }
}

impl Widener<'_> {
    fn merge_hits(&self, hits: Vec<SinkHit>, alike: usize) -> Vec<SinkHit> {
        let (mut sites, mut positions) =
            (Vec::<(SinkSite, Vec<Taint>)>::new(), FxHashMap::default());
        for SinkHit { site, mut taint } in hits {
            // Keep certain taints apart from guessed ones, and apart by form, since both decide
            // what is reported.
            let forms = taint.flags & (taint::FORMS | DERIVED);
            let (kind, alike) = match taint.flags & ASSUMED {
                0 => (Ok(forms), alike),
                assumed if assumed & IMPRECISE == 0 => (Err(Some(forms)), alike.min(TIGHT.alike)),
                _ => (Err(None), 1),
            };
            if kind == Err(None) {
                (taint.safe, taint.flags) = (0, taint.flags | DERIVED);
            }
            let at = *positions.entry((site, kind)).or_insert(sites.len());
            if at == sites.len() {
                sites.push((site, Vec::new()));
            }
            self.add(&mut sites[at].1, self.plain(taint), alike);
        }
        let each = |(site, taints): (SinkSite, Vec<Taint>)| {
            taints.into_iter().map(move |taint| SinkHit { site, taint })
        };
        sites.into_iter().flat_map(each).collect()
    }

    fn fit(&self, value: Value, limits: Limits) -> Value {
        let parts = value.shape.as_ref().map_or(0, |it| it.parts().count());
        let fits = |value: &Value| {
            let mut count = 0;
            value.each_taint(&mut |_| count += 1);
            count <= limits.flattened.min(limits.taints + 2 * parts)
        };
        let mut value = self.cut(value, usize::MAX, limits.alike);
        for (depth, alike) in [
            (2, limits.alike),
            (1, limits.alike),
            (1, 1),
            (0, limits.alike),
        ] {
            if !fits(&value) {
                value = self.cut(value, depth, alike);
            }
        }
        value
    }

    /// Cuts the value down to `depth` levels of tainted parts, with at most `alike` taints of each
    /// origin in each part.
    fn cut(&self, mut value: Value, depth: usize, alike: usize) -> Value {
        if let Some(shape) = value.shape.as_ref().filter(|it| it.tainted) {
            match depth.checked_sub(1) {
                Some(depth) => {
                    let shape = shape.map(&mut |it| self.cut(it.clone(), depth, alike));
                    value.edit().shape = Some(Rc::new(shape));
                }
                None => value = value.collapsed(),
            }
        }
        if !matches!(value.taints[..], [only] if self.plain(only).key == only.key)
            && !value.taints.is_empty()
        {
            let taints = &mut value.edit().taints;
            for taint in std::mem::take(taints) {
                self.add(taints, self.plain(taint), alike);
            }
        }
        value
    }

    /// Forgets how the data was computed. That matters only to guards in the function that computed
    /// it.
    fn plain(&self, taint: Taint) -> Taint {
        match (taint.origin, self.unknown) {
            (Origin::Unknown, Some(unknown)) => Taint {
                path: unknown,
                key: unknown,
                ..taint
            },
            (Origin::Parameter(..), _) if taint.key != taint.path => Taint {
                key: Name::NONE,
                ..taint
            },
            _ => taint,
        }
    }

    fn add(&self, taints: &mut Vec<Taint>, taint: Taint, alike: usize) {
        let is_same = |it: &&mut Taint| {
            (it.origin, it.path, it.key, it.safe)
                == (taint.origin, taint.path, taint.key, taint.safe)
        };
        if let Some(same) = taints.iter_mut().find(is_same) {
            return same.absorb(&taint);
        }
        // Unsanitized data, fully safe data and the whole parameter are each merged only with their
        // like.
        let class = |it: &Taint| {
            let is_itself = it.is_exact() && self.names.entry(it.path).length == 0;
            (it.origin, it.safe == 0, it.safe == context::ALL, is_itself)
        };
        let rivals = || (0..taints.len()).filter(|at| class(&taints[*at]) == class(&taint));
        let Some(last) = rivals().nth(alike - 1) else {
            return taints.push(taint);
        };
        // Merging a part into its whole loses nothing if the whole arrives at least as certainly.
        let covers = |whole: &Taint, part: &Taint| {
            whole.uncertainty() <= part.uncertainty()
                && (whole.path == Name::NONE || self.names.starts_with(part.path, whole.path))
        };
        let similar =
            rivals().find(|at| covers(&taints[*at], &taint) || covers(&taint, &taints[*at]));
        let known = &mut taints[similar.unwrap_or(last)];
        if known.is_parameter() && similar.is_some() && !covers(known, &taint) {
            known.path = taint.path;
        }
        known.absorb(&taint);
        known.safe &= taint.safe;
        known.flags |= DERIVED;
        known.key = Name::NONE;
        if known.is_parameter() && similar.is_none() {
            known.flags |= COLLAPSED;
            while known.path != Name::NONE && !self.names.starts_with(taint.path, known.path) {
                known.path = self.names.entry(known.path).parent;
            }
        }
    }
}
