//! The shared parts of the executor that a job uses.

use super::{CollectLimits, Compilers};
use crate::{sandbox::SandboxProvider, test_data::TestDataStore};

#[derive(Clone, Copy)]
pub struct JobContext<'a> {
    pub sandboxes: &'a dyn SandboxProvider,
    pub compilers: &'a Compilers,
    pub test_data: &'a TestDataStore,
    pub collect_limits: CollectLimits,
}
