//! Reads a request's JSON within a limit on how many values it has.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use glovebox_common::text;
use serde_json::{Map, Value};

/// A decoded value takes many times the memory of its shortest spelling.
const MAX_VALUES: usize = 100_000;

pub type Object = Map<String, Value>;

/// The object in `body`, without the keys whose value is null: all three APIs take those as absent.
pub fn object(body: &[u8]) -> Result<Object, String> {
    let text = text::decode(body).map_err(|cause| format!("the body is not JSON: {cause}"))?;
    if count_commas(text.as_bytes()) >= MAX_VALUES {
        return Err(format!("the body has more than {MAX_VALUES} values"));
    }
    match serde_json::from_str(&text).map_err(|cause| format!("the body is not JSON: {cause}"))? {
        Value::Object(object) => Ok(without_nulls(object)),
        _ => Err("the body is not a JSON object".into()),
    }
}

pub fn without_nulls(mut object: Object) -> Object {
    object.retain(|_, value| !value.is_null());
    object
}

/// A finite number, which may be written as a string.
pub fn number(value: &Value) -> Option<f64> {
    match value {
        Value::String(text) => text
            .trim()
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite()),
        other => other.as_f64(),
    }
}

/// Base64, with or without padding and line breaks.
pub fn base64(text: &str) -> Result<Vec<u8>, String> {
    let symbols: String = text.split_ascii_whitespace().collect();
    let decoded = BASE64_STANDARD_NO_PAD.decode(symbols.trim_end_matches('='));
    decoded.map_err(|cause| format!("is not base64: {cause}"))
}

/// The whole part of `number`, or zero if it is negative.
#[allow(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "the cast saturates"
)]
pub fn whole(number: f64) -> u64 {
    number as u64
}

/// Those outside strings.
fn count_commas(json: &[u8]) -> usize {
    let (mut bytes, mut in_string, mut count) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            b',' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_limited_and_text_is_not() {
        let many = "0,".repeat(MAX_VALUES);
        let error = object(format!(r#"{{"a": "\\", "b": [{many}0]}}"#).as_bytes()).unwrap_err();
        assert_eq!(error, "the body has more than 100000 values");
        let text = object(format!(r#"{{"a": "\"{many}", "b": null}}"#).as_bytes()).unwrap();
        assert_eq!(text.keys().collect::<Vec<_>>(), ["a"]);
    }
}
