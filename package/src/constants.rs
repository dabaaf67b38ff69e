//! The values that replace `{{name}}` and `{{name.variant}}` in programs and in groups' settings.

use std::{collections::HashMap, sync::LazyLock};

use glovebox_common::units::ByteSize;
use regex::bytes::Regex;

use crate::{
    error::{Error, Result},
    yaml::Mapping,
};

/// How much longer the constants may make one file.
const MAX_GROWTH: ByteSize = ByteSize::mebibytes(1);

static SEQUENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\{\{([\w.]+)\}\}").expect("the pattern is valid"));

#[derive(Default)]
pub struct Constants(HashMap<Vec<u8>, String>);

impl Constants {
    pub fn read(constants: &Mapping) -> Result<Self> {
        let mut values = HashMap::new();
        let mut define = |name: String, value: Option<String>| {
            values.extend(value.map(|value| (name.into_bytes(), value)));
        };
        for name in constants.keys() {
            if !constants.has_mapping(name) {
                define(name.into(), constants.text(name)?);
                define(format!("{name}.value"), constants.text(name)?);
                continue;
            }
            let variants = constants.mapping(name)?;
            define(name.into(), variants.text("value")?);
            for variant in variants.keys() {
                define(format!("{name}.{variant}"), variants.text(variant)?);
            }
        }
        Ok(Self(values))
    }

    /// A sequence that names no constant stays as it is.
    pub fn substitute(&self, file: &str, content: Vec<u8>) -> Result<Vec<u8>> {
        if self.0.is_empty() {
            return Ok(content);
        }
        let (mut result, mut copied) = (Vec::new(), 0);
        for found in SEQUENCE.captures_iter(&content) {
            if let Some(value) = self.0.get(&found[1]) {
                result.extend(&content[copied..found.get_match().start()]);
                result.extend(value.as_bytes());
                copied = found.get_match().end();
            }
            if result.len().saturating_sub(copied) as u64 > MAX_GROWTH.0 {
                let cause = format!("its constants add more than {MAX_GROWTH}");
                return Err(Error::new(file, cause));
            }
        }
        result.extend(&content[copied..]);
        Ok(result)
    }
}
