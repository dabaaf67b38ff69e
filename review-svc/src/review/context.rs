//! The settings and services that every step of one review shares.

use glovebox_common::identity::Caller;
use glovebox_project::settings::Settings;

use super::cache::Cache;
use crate::config::Limits;
use crate::rules::{RuleFiles, RuleInfo};
use crate::worker::Pool;

pub struct Context {
    pub pool: Pool,
    pub cache: Cache,
    pub limits: Limits,
    pub caller: Caller,
    pub settings: Settings,
    pub rules: RuleFiles,
    pub custom_rules: Vec<RuleInfo>,
    pub include_metrics: bool,
    /// False for a clearance, where the code under review must not be able to silence findings.
    pub honours_suppressions: bool,
}
