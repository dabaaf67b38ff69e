//! The key, review settings and rules with which the operator issues clearances.

use glovebox_common::pb;
use glovebox_common::units::TimeSpan;
use glovebox_runtime::audit;
use glovebox_runtime::clearance::MAX_LIFETIME;
use glovebox_runtime::config::ConfigError;
use glovebox_runtime::signing::SigningKey;

use super::files::source_file;
use crate::config::clearance::Settings;

pub struct Issuer {
    pub(super) key: SigningKey,
    pub(super) settings: Settings,
    pub(super) review_config: String,
    pub(super) rules: Vec<pb::SourceFile>,
}

impl Issuer {
    /// The operator's issuer, if a key is configured.
    pub fn load(settings: &Settings, audit: &audit::Settings) -> Result<Option<Self>, ConfigError> {
        let Some(path) = &settings.key else {
            return Ok(None);
        };
        let key =
            SigningKey::load(path).map_err(|cause| ConfigError::new("clearance.key", cause))?;
        let audit_key = audit
            .key
            .as_deref()
            .and_then(|path| SigningKey::load(path).ok());
        if audit_key.is_some_and(|other| other.public() == key.public()) {
            return Err(ConfigError::new(
                "clearance.key",
                "it must differ from audit.key",
            ));
        }
        Self::new(key, settings).map(Some)
    }

    pub fn new(key: SigningKey, settings: &Settings) -> Result<Self, ConfigError> {
        if settings.lifetime.0.is_zero() || settings.lifetime.0 > MAX_LIFETIME {
            let cause = format!(
                "it must be above zero and at most {}",
                TimeSpan(MAX_LIFETIME)
            );
            return Err(ConfigError::new("clearance.lifetime", cause));
        }
        let review_config = settings.review.to_string();
        glovebox_project::settings::Settings::from_request(&review_config)
            .map_err(|cause| ConfigError::new("clearance.review", cause.message))?;
        if settings.review.contains_key("rules") {
            return Err(ConfigError::new(
                "clearance.review.rules",
                "name the files in clearance.rule_files",
            ));
        }
        let mut rules = Vec::new();
        for (index, path) in settings.rule_files.iter().enumerate() {
            let content =
                std::fs::read(path).map_err(|cause| ConfigError::new(path.display(), cause))?;
            let name = path.file_name().unwrap_or_default().display();
            rules.push(source_file(format!("{index}/{name}"), content));
        }
        Ok(Self {
            key,
            settings: settings.clone(),
            review_config,
            rules,
        })
    }
}
