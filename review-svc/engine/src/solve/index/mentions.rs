//! Which classes are mentioned outside their own file.
//!
//! Objects of any other class are assumed to stay in that file. Adding an unused file therefore
//! changes no guess about which method a call runs.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Index;
use crate::ir::FunctionKind;
use crate::solve::domain::Routine;

impl Index<'_> {
    /// The classes whose name another file uses, or whose module one imports.
    pub(super) fn mentioned_classes(&self) -> FxHashSet<Routine> {
        let classes = || {
            self.routines()
                .filter(|it| self.function(*it).kind == FunctionKind::Class)
        };
        let mut by_name = FxHashMap::<&str, SmallVec<[Routine; 4]>>::default();
        for class in classes() {
            let name = self
                .file(class)
                .lowered
                .identifier(self.function(class).name);
            by_name.entry(name).or_default().push(class);
        }
        by_name.remove("");
        let (mut mentioned, mut imported) = (FxHashSet::default(), FxHashSet::default());
        for (number, file) in (0..).zip(&self.files) {
            let lowered = file.lowered;
            for identifier in &lowered.identifiers {
                let Some(waiting) = by_name.get_mut(&**identifier) else {
                    continue;
                };
                waiting.retain(|it| self.file_number(*it) == number || !mentioned.insert(*it));
            }
            imported.extend(lowered.imports.iter().filter_map(|it| {
                (self.modules).find(lowered.identifier(it.key), it.lookup, &lowered.path)
            }));
        }
        mentioned.extend(classes().filter(|it| imported.contains(&self.file(*it).module)));
        mentioned
    }
}
