//! One lowered file, with the numbers that the index gave it.

use crate::LoweredFile;
use crate::ir::FunctionId;
use crate::solve::domain::{Hash64, ModuleId, Routine};

pub struct File<'a> {
    pub lowered: &'a LoweredFile,
    pub top_level: Routine,
    pub module: ModuleId,
    /// The file's own key, which is also that of its top level.
    pub(super) key: Hash64,
}

impl File<'_> {
    pub fn routine(&self, function: FunctionId) -> Routine {
        Routine(self.top_level.0 + function.0)
    }
}
