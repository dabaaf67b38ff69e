//! Finished analyses, each with everything that it read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::solve::blob::Blob;
use crate::solve::domain::{Constant, Hash64, Names, Origin, Target, Traces, Value, mix};
use crate::solve::index::Index;
use crate::solve::transfer::{Analysis, Task};

/// An [`Analysis`] as plain data.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub summaries: Blob,
    /// The digest of the summaries, which are all that other tasks see.
    pub digest: Hash64,
    pub diagnostics: Option<Blob>,
    pub names: Option<Blob>,
    pub writes: Box<[Write]>,
    pub called: Box<[Hash64]>,
    pub escaped: Box<[Hash64]>,
    pub steps: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Write {
    pub store: Hash64,
    /// Equal for values that differ only in detail.
    pub signature: Hash64,
    /// A hash for each flow in the value: which source is in which field, regardless of the writer.
    pub flows: Box<[Hash64]>,
    pub value: Blob,
}

/// The cached results of one task, or of all tasks in a cycle. They are valid while everything that
/// they read is unchanged.
#[derive(Serialize, Deserialize)]
pub struct Memo {
    pub outcomes: Box<[(Task, Arc<Outcome>)]>,
    pub is_cycle: bool,
    /// What they looked up in the index, and one digest of the answers.
    pub keys: Box<[Hash64]>,
    pub digest: Hash64,
    /// The stores that they read, each with its digest.
    pub stores: Box<[(Hash64, Hash64)]>,
    /// The other tasks that they needed, in that order, each with its digest.
    pub needs: Box<[(Task, Hash64)]>,
}

impl Outcome {
    pub fn new(
        task: &Task,
        mut analysis: Analysis,
        index: &Index,
        names: &Names,
        traces: &Traces,
    ) -> Self {
        // Whether other kinds of task run depends on their callers, so they must report and write
        // nothing.
        if !matches!(task, Task::Body(_) | Task::Ancestry(_)) {
            analysis = Analysis {
                summaries: analysis.summaries,
                ..Analysis::default()
            };
        }
        let summaries = Blob::new(&analysis.summaries, index, names, traces);
        let mut seen = rustc_hash::FxHashSet::default();
        let writes = analysis.writes.iter().filter_map(|(store, value)| {
            let (signature, flows) = signature(value, index, names);
            let signature = mix(task.subject(), signature);
            seen.insert((*store, signature)).then(|| Write {
                store: *store,
                signature,
                flows,
                value: Blob::new(value, index, names, traces),
            })
        });
        Self {
            digest: index.seed().digest(&summaries),
            summaries,
            diagnostics: (!analysis.diagnostics.is_empty())
                .then(|| Blob::new(&analysis.diagnostics, index, names, traces)),
            names: (!analysis.names.is_empty())
                .then(|| Blob::new(&analysis.names, index, names, traces)),
            writes: writes.collect(),
            called: analysis.called.into(),
            escaped: analysis.escaped.into(),
            steps: analysis.steps,
        }
    }

    pub fn size(&self) -> usize {
        let blobs = self
            .diagnostics
            .iter()
            .chain(&self.names)
            .chain(self.writes.iter().map(|it| &it.value));
        size_of::<Self>() + self.summaries.len() + blobs.map(Blob::len).sum::<usize>()
    }
}

impl Memo {
    /// About how much memory it holds.
    pub fn size(&self) -> usize {
        let outcomes = self.outcomes.iter().map(|it| it.1.size());
        size_of::<Self>()
            + size_of_val(&*self.keys)
            + size_of_val(&*self.stores)
            + size_of_val(&*self.needs)
            + outcomes.sum::<usize>()
    }
}

/// Hashes which sources a value holds in which fields, and what it refers to. Returns one exact
/// hash, and a coarse one for each source. Their number is finite, so a store stops growing even if
/// it is written with data that was read from it.
fn signature(value: &Value, index: &Index, names: &Names) -> (Hash64, Box<[Hash64]>) {
    let mut sources = Vec::new();
    add_sources(value, 0, names, &mut sources);
    sources.sort_unstable();
    sources.dedup();
    let subject = match (value.target, &value.constant) {
        (Target::Function(it) | Target::Class(it) | Target::Instance(it), _) => index.key(it),
        (_, Constant::Integer(number)) => number.cast_unsigned(),
        _ => 0,
    };
    let flows = sources.iter().map(|it| mix(subject, it.0));
    (
        sources.iter().map(|it| it.1).fold(subject, mix),
        flows.chain([subject]).collect(),
    )
}

/// Adds a coarse and an exact hash for each source in the value.
fn add_sources(value: &Value, path: Hash64, names: &Names, sources: &mut Vec<(Hash64, Hash64)>) {
    for taint in &value.taints {
        if let Origin::Source(source) = taint.origin {
            let kind = mix(path, source.into());
            let is_plain = taint.safe == 0 && taint.uncertainty().0 == 0;
            let exact = mix(mix(kind, taint.flags.into()), taint.safe);
            sources.push((mix(kind, is_plain.into()), exact));
        }
    }
    let Some(shape) = value.shape.as_ref().filter(|it| it.tainted) else {
        return;
    };
    for (key, field) in shape.fields() {
        add_sources(field, mix(path, names.hash(*key)), names, sources);
    }
    for part in shape.items().iter().chain(shape.rest()) {
        add_sources(part, mix(path, 0), names, sources);
    }
}
