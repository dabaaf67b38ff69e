//! A YAML mapping whose errors name the file and the key.
//!
//! The versions of the format, and the tools that write it, give one key several shapes. So values
//! are converted when they are asked for, and a key that judging does not need may have any shape.

use std::fmt::Display;

use glovebox_common::text::quote;
use serde_json::{Map, Value};
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use crate::error::{Error, Result};

#[derive(Clone, Default)]
pub struct Mapping {
    file: String,
    /// The keys that lead here, each followed by a dot.
    parents: String,
    values: Map<String, Value>,
}

impl Mapping {
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let options = serde_saphyr::options! {
            // As in PyYAML, which problemtools uses.
            duplicate_keys: DuplicateKeyPolicy::LastWins,
            non_finite_float_policy: NonFiniteFloatPolicy::AsString,
            leading_zero_numbers_as_strings: true,
            strict_booleans: true,
            with_snippet: false,
        };
        let value = serde_saphyr::from_str_with_options(text, options)
            .map_err(|cause| Error::new(file, format!("it is not valid YAML: {cause}")))?;
        Self::new(file, value)
    }

    pub fn new(file: &str, value: Value) -> Result<Self> {
        let values = match value {
            Value::Object(values) => values,
            Value::Null => Map::new(),
            _ => return Err(Error::new(file, "it must have lines like `key: value`")),
        };
        Ok(Self {
            file: file.into(),
            parents: String::new(),
            values,
        })
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn has_mapping(&self, key: &str) -> bool {
        self.get(key).is_some_and(Value::is_object)
    }

    /// The mapping under `key`, which is empty if the key is not there.
    pub fn mapping(&self, key: &str) -> Result<Self> {
        let values = match self.get(key) {
            Some(Value::Object(values)) => values.clone(),
            Some(_) => return Err(self.invalid(key, "must have keys of its own")),
            None => Map::new(),
        };
        Ok(Self {
            file: self.file.clone(),
            parents: format!("{}{key}.", self.parents),
            values,
        })
    }

    pub fn text(&self, key: &str) -> Result<Option<String>> {
        let text = |value| scalar(value).ok_or_else(|| self.invalid(key, "must be one value"));
        self.get(key).map(text).transpose()
    }

    /// The items of a list, or the words of a string.
    pub fn words(&self, key: &str) -> Result<Option<Vec<String>>> {
        let words = |value: &Value| {
            let words = match value {
                Value::Array(items) => items.iter().map(scalar).collect(),
                _ => scalar(value).map(|text| text.split_whitespace().map(String::from).collect()),
            };
            words.ok_or_else(|| self.invalid(key, "must be a string or a list of strings"))
        };
        self.get(key).map(words).transpose()
    }

    pub fn number(&self, key: &str) -> Result<Option<f64>> {
        let number = |text: String| {
            let number = text.trim().parse().ok().filter(|it: &f64| it.is_finite());
            number.ok_or_else(|| self.invalid(key, format!("is {}, not a number", quote(&text))))
        };
        self.text(key)?.map(number).transpose()
    }

    /// A number above zero, and small enough for any unit that it may be converted to.
    pub fn amount(&self, key: &str) -> Result<Option<f64>> {
        match self.number(key)? {
            Some(number) if number <= 0.0 || number > 1e6 => {
                let cause = format!("is {number}, but must be above 0 and at most 1000000");
                Err(self.invalid(key, cause))
            }
            number => Ok(number),
        }
    }

    /// One number, or the two ends of a range, which may be infinite.
    pub fn range(&self, key: &str) -> Result<Option<(f64, f64)>> {
        let range = |words: Vec<String>| {
            let end = |word: &String| word.replace(".inf", "inf").parse().ok();
            match words
                .iter()
                .map(end)
                .collect::<Option<Vec<f64>>>()
                .as_deref()
            {
                Some(&[only]) if !only.is_nan() => Ok((only, only)),
                Some(&[low, high]) if low <= high => Ok((low, high)),
                _ => Err(self.invalid(key, "must be two numbers, the lower one first")),
            }
        };
        self.words(key)?.map(range).transpose()
    }

    /// The value that `choices` has for the word under `key`.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let choose = |word: String| self.choose(key, &word, choices);
        self.text(key)?.map(choose).transpose()
    }

    pub fn choose<T: Copy>(&self, key: &str, word: &str, choices: &[(&str, T)]) -> Result<T> {
        let mut known = choices.iter();
        let found = known.find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
        found.map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            let cause = format!(
                "has {}, which is not one of {}",
                quote(word),
                names.join(", ")
            );
            self.invalid(key, cause)
        })
    }

    /// `known` has the keys that are not worth a warning, with spaces between them.
    pub fn warn_of_unknown_keys(&self, known: &str, warnings: &mut Vec<String>) {
        let unknown = |key: &&str| !known.split_whitespace().any(|known| known == *key);
        let warning = |key| self.invalid(key, "is an unknown key, and is ignored");
        warnings.extend(
            self.keys()
                .filter(unknown)
                .map(|key| warning(key).to_string()),
        );
    }

    pub fn invalid(&self, key: &str, cause: impl Display) -> Error {
        Error::new(&self.file, format!("`{}{key}` {cause}", self.parents))
    }

    fn get(&self, key: &str) -> Option<&Value> {
        self.values.get(key).filter(|value| !value.is_null())
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
