//! Evaluates library functions on constants, as the `fold` key of a `[[function]]` asks. Decoding
//! is in [`super::malicious`], because its results must not rule out a branch.

use crate::solve::domain::{Constant, Value};

/// The constant that the operation gives for these inputs, subject first, if it is known.
pub fn fold(operation: &str, inputs: &[Value]) -> Option<Constant> {
    let text = |position: usize| inputs.get(position)?.text();
    let folded = match operation {
        "lower" => text(0)?.to_lowercase(),
        "upper" => text(0)?.to_uppercase(),
        "trim" if inputs.len() == 1 => text(0)?.trim().to_owned(),
        "same" => return Some(inputs.first()?.constant.clone()),
        _ => return None,
    };
    Some(Constant::Text(folded.into()))
}
