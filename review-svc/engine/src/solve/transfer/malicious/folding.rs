//! Evaluates the operations that malicious code hides constants with, such as decoding and
//! reversing.
//!
//! Every result is tentative, so that a wrong model of a library cannot rule out a branch.

use std::borrow::Cow;
use std::sync::Arc;

use super::attacks::Attack;
use super::{DataKind, has_words, known_text, with_partial_text};
use crate::Span;
use crate::ir::Operator;
use crate::rules::model::{Encoding, Fold, TextKind};
use crate::solve::domain::{Constant, Name, Origin, Shape, Target, Value};
use crate::solve::models::codecs;
use crate::solve::models::codecs::{DecodeError, MAXIMUM_DECODED_BYTES};
use crate::solve::transfer::interpreter::Interpreter;
use crate::solve::transfer::strings::MAXIMUM_TEXT_BYTES;

/// The most that all the constants of one function may decode to.
const MAXIMUM_TOTAL_BYTES: usize = 8 * MAXIMUM_DECODED_BYTES;
const MAXIMUM_NAME_BYTES: usize = 32;
/// A constant is not split into more pieces than this.
const MAXIMUM_PIECES: usize = 400;

impl Interpreter<'_, '_> {
    pub(super) fn decode(
        &mut self,
        encoding: Encoding,
        input: &Value,
        result: Value,
        span: Span,
    ) -> Value {
        self.want_constants(input);
        let decoded = bytes_of(input).and_then(|bytes| self.decode_within_limits(encoding, &bytes));
        let decoded = decoded.map(text_or_bytes);
        // Percent-decoding is common in ordinary code, so it is suspicious only on a constant.
        let hides = encoding != Encoding::Percent
            || decoded.as_ref().is_some_and(|it| *it != input.constant);
        let result = result.with_taints(
            input
                .all_taints()
                .into_iter()
                .filter(|it| self.kind_of(it).is_some()),
        );
        let result = self.folded(result, decoded, input);
        if hides {
            self.mark(result, DataKind::Decoded, span)
        } else {
            result
        }
    }

    fn decode_within_limits(&mut self, encoding: Encoding, bytes: &[u8]) -> Option<Vec<u8>> {
        if self.diagnostics.failure.is_some() {
            return None;
        }
        let outcome = codecs::decode(encoding, bytes);
        let total = &mut self.malicious.decoded_bytes;
        *total += bytes.len().max(outcome.as_ref().map_or(0, Vec::len));
        let (what, limit) = match outcome {
            Err(DecodeError::TooLarge) => ("a constant decodes", MAXIMUM_DECODED_BYTES),
            _ if *total > MAXIMUM_TOTAL_BYTES => ("its constants decode", MAXIMUM_TOTAL_BYTES),
            outcome => return outcome.ok(),
        };
        self.diagnostics.failure = Some(format!("{what} to more than {} MiB", limit >> 20));
        None
    }

    pub(super) fn fold(
        &mut self,
        fold: Fold,
        targets: &[Value],
        data: &[Value],
        result: Value,
        span: Span,
    ) -> Value {
        let input = targets.first().unwrap_or(&self.untainted).clone();
        let argument = |at: usize| data.get(at).and_then(Value::text).map(|it| &**it);
        if !matches!(fold, Fold::Same | Fold::Path | Fold::EncodeNamed) {
            self.spend(input.text().map_or(0, |it| it.len() / 256));
        }
        let text = input.text().filter(|it| it.len() <= MAXIMUM_TEXT_BYTES);
        let constant = match fold {
            Fold::DecodeNamed | Fold::EncodeNamed => match argument(0).and_then(codecs::named) {
                Some(encoding) if fold == Fold::DecodeNamed || encoding == Encoding::Rot13 => {
                    return self.decode(encoding, &input, result, span);
                }
                Some(_) => None,
                None if input.shape.is_some() => return self.characters(targets, result, span, 4),
                None => same(&input),
            },
            Fold::Same if matches!(input.constant, Constant::Partial(_)) => {
                Some(input.constant.clone())
            }
            Fold::Same => same(&input),
            Fold::Characters => return self.characters(targets, result, span, 0),
            Fold::Code => {
                let at = match data.first().map(|it| &it.constant) {
                    Some(Constant::Integer(at)) => usize::try_from(*at).ok(),
                    other => other.is_none().then_some(0),
                };
                let character = text.zip(at).and_then(|(text, at)| text.chars().nth(at));
                character.map(|it| Constant::Integer(u32::from(it).into()))
            }
            Fold::Integer => {
                let radix = match data.first().map(|it| &it.constant) {
                    Some(Constant::Integer(radix @ 2..=36)) => u32::try_from(*radix).ok(),
                    other => other.is_none().then_some(10),
                };
                let number = text
                    .zip(radix)
                    .and_then(|(it, radix)| i64::from_str_radix(it, radix).ok());
                number.map(Constant::Integer)
            }
            Fold::Reverse => return self.reversed(&input, result, span),
            Fold::Split => return split(&input, data.first(), result),
            // A list of characters is represented as text.
            Fold::Join => text
                .filter(|_| argument(0).is_none_or(str::is_empty))
                .and(same(&input)),
            Fold::Replace => {
                text.zip(argument(0).zip(argument(1)))
                    .and_then(|(text, (old, new))| {
                        let old = old.strip_prefix("(?g)").unwrap_or(old);
                        let size = text.len() + text.matches(old).count().saturating_mul(new.len());
                        let is_plain =
                            !old.is_empty() && text.contains(old) && size <= MAXIMUM_TEXT_BYTES;
                        is_plain.then(|| Constant::Text(text.replace(old, new).into()))
                    })
            }
            Fold::Path => return self.joined_path(targets, result),
            Fold::Globals => return Value::named(Name::ROOT, Target::None),
            Fold::Map => None,
        };
        self.folded(result, constant, &input)
    }

    /// Gives a call's result the constant that it was computed to be.
    pub(super) fn folded(
        &mut self,
        mut result: Value,
        constant: Option<Constant>,
        input: &Value,
    ) -> Value {
        let Some(constant) = constant else {
            return result;
        };
        let is_new = constant != input.constant;
        if result.constant != constant {
            let data = result.edit();
            (data.constant, data.is_tentative, data.shape) = (constant, true, None);
            if !input.any_taint(&|it| it.origin == Origin::Unknown) {
                data.taints.retain(|it| it.origin != Origin::Unknown);
            }
        }
        if is_new {
            self.assembled(result)
        } else {
            result
        }
    }

    /// Builds text from character codes. It counts as decoded only if there are at least `least`
    /// codes.
    fn characters(&mut self, codes: &[Value], result: Value, span: Span, least: usize) -> Value {
        let Some(first) = codes.first() else {
            return result;
        };
        let known: Option<Vec<_>> = codes.iter().map(codes_of).collect();
        let Some(known) = known.map(|it| it.concat()) else {
            // Converting a caller's codes to text is normal, for example in a lexer.
            codes.iter().for_each(|it| self.want_constants(it));
            let hides = least == 0 && !codes.iter().any(Value::has_parameter);
            return if hides {
                self.mark(result, DataKind::Decoded, span)
            } else {
                result
            };
        };
        let Some(constant) = from_codes(&known) else {
            return result;
        };
        let hides =
            known.len() >= least && matches!(&constant, Constant::Text(text) if has_words(text));
        let result = self.folded(result, Some(constant), first);
        if hides {
            self.mark(result, DataKind::Decoded, span)
        } else {
            result
        }
    }

    pub(in crate::solve::transfer) fn reversed(
        &mut self,
        input: &Value,
        mut result: Value,
        span: Span,
    ) -> Value {
        self.want_constants(input);
        let constant = match (&input.constant, &input.shape) {
            (Constant::Text(text), _) => {
                Constant::Text(text.chars().rev().collect::<String>().into())
            }
            (Constant::Bytes(bytes), _) => text_or_bytes(bytes.iter().rev().copied().collect()),
            (_, Some(list)) if list.is_list && list.rest().is_none() && !input.is_tainted() => {
                result.edit().shape = Some(list_of(list.items().iter().rev().cloned()).into());
                return result;
            }
            _ => return result,
        };
        let result = self.folded(result, Some(constant), input);
        self.mark(result, DataKind::Decoded, span)
    }

    fn joined_path(&mut self, parts: &[Value], result: Value) -> Value {
        parts.iter().for_each(|it| self.want_constants(it));
        if parts.iter().all(|it| it.texts().is_empty()) {
            return result;
        }
        let parts: Vec<_> = parts
            .iter()
            .map(|it| {
                self.secret_file_choice(it)
                    .unwrap_or_else(|| known_text(it))
            })
            .collect();
        self.spend(parts.iter().map(|it| it.len() / 256).sum());
        with_partial_text(result, &parts.join("/"))
    }

    /// If the value is one of several names, as in a loop over a list: one that names a secret
    /// file.
    fn secret_file_choice(&self, value: &Value) -> Option<Arc<str>> {
        let Constant::Choice(names) = &value.constant else {
            return None;
        };
        let mut paths = names
            .iter()
            .filter(|it| it.contains(['.', '_']) && it.len() < 64);
        paths
            .find(|it| self.matches_indicator(TextKind::SecretFile, it))
            .cloned()
    }

    /// Evaluates the operators `/` (on paths) and `^` for constants.
    pub(in crate::solve::transfer) fn fold_operation(
        &mut self,
        operator: Operator,
        operands: [&Value; 2],
        result: Value,
    ) -> Value {
        match operator {
            Operator::Divide => self.joined_path(&operands.map(Value::clone), result),
            Operator::Xor => {
                let code = |it: &Value| match bytes_of(it).as_deref() {
                    Some([byte]) => Some(i64::from(*byte)),
                    _ => codes_of(it).filter(|it| it.len() == 1).map(|it| it[0]),
                };
                operands.iter().for_each(|it| self.want_constants(it));
                match operands.map(code) {
                    [Some(left), Some(right)] => {
                        self.folded(result, Some(Constant::Integer(left ^ right)), operands[0])
                    }
                    _ if operands.into_iter().any(Value::has_parameter) => result,
                    _ => self.mark(result, DataKind::Decoded, Span::default()),
                }
            }
            _ => result,
        }
    }

    /// Evaluates a concatenation of bytes, and detects one that builds a dangerous name or a secret
    /// file's path.
    pub(in crate::solve::transfer) fn fold_concatenation(
        &mut self,
        parts: &[Value],
        result: Value,
    ) -> Value {
        if parts
            .iter()
            .any(|it| matches!(it.constant, Constant::Bytes(_)))
        {
            let pieces: Option<Vec<_>> = parts.iter().map(bytes_of).collect();
            let size = pieces.iter().flatten().map(|it| it.len()).sum::<usize>();
            let pieces = pieces.filter(|_| size <= MAXIMUM_TEXT_BYTES && self.spend(size / 256));
            return self.folded(
                result,
                pieces.map(|it| text_or_bytes(it.concat())),
                &parts[0],
            );
        }
        if parts.iter().any(|it| self.secret_file_choice(it).is_some()) {
            let parts = parts.iter().map(|it| {
                self.secret_file_choice(it)
                    .unwrap_or_else(|| known_text(it))
            });
            let text = parts.collect::<Vec<_>>().concat();
            self.spend(text.len() / 256);
            return with_partial_text(result, &text);
        }
        match result.text().is_some() && parts.iter().all(|it| it.constant != result.constant) {
            true => self.assembled(result),
            false => result,
        }
    }

    fn assembled(&mut self, value: Value) -> Value {
        match self.is_dangerous_name(&value) {
            true => self.mark(value, DataKind::Assembled, Span::default()),
            false => value,
        }
    }

    fn is_dangerous_name(&self, value: &Value) -> bool {
        let name = value.text().filter(|it| it.len() <= MAXIMUM_NAME_BYTES);
        name.is_some_and(|it| self.matches_indicator(TextKind::Name, it))
    }

    /// Checks the name by which a member or a module is looked up.
    pub(in crate::solve::transfer) fn check_name(&mut self, name: &Value, span: Span) {
        if name.is_tainted()
            && ([DataKind::Assembled, DataKind::Decoded].into_iter())
                .any(|kind| self.taint_of_kind(name, kind).is_some())
            && self.is_dangerous_name(name)
        {
            let says = format!(
                "`{}` is looked up without being spelled out",
                known_text(name)
            );
            self.report_attack(Attack::HiddenName, self.location(span), &says);
        }
    }
}

fn same(input: &Value) -> Option<Constant> {
    matches!(input.constant, Constant::Text(_) | Constant::Bytes(_)).then(|| input.constant.clone())
}

fn split(input: &Value, separator: Option<&Value>, mut result: Value) -> Value {
    let Some(text) = input.text() else {
        return result;
    };
    let pieces: Vec<_> = match separator.map(|it| it.text().map(|it| &**it)) {
        Some(Some("")) => {
            let data = result.edit();
            (data.constant, data.is_tentative) = (input.constant.clone(), true);
            return result;
        }
        Some(Some(separator)) => text.split(separator).take(MAXIMUM_PIECES).collect(),
        Some(None) => return result,
        None => text.split_whitespace().take(MAXIMUM_PIECES).collect(),
    };
    if (2..MAXIMUM_PIECES).contains(&pieces.len()) {
        let piece = |it: &str| Value::from(Constant::Text(it.into())).tentative();
        let pieces = pieces
            .into_iter()
            .map(|it| piece(it).with_taints(input.all_taints()));
        let data = result.edit();
        (data.shape, data.taints) = (Some(list_of(pieces).into()), Vec::new());
    }
    result
}

pub fn list_of(items: impl Iterator<Item = Value>) -> Shape {
    let mut list = Shape::list();
    items.for_each(|it| list.push(it));
    list
}

fn text_or_bytes(bytes: Vec<u8>) -> Constant {
    match String::from_utf8(bytes) {
        Ok(text) => Constant::Text(text.into()),
        Err(error) => Constant::Bytes(error.into_bytes().into()),
    }
}

fn bytes_of(value: &Value) -> Option<Cow<'_, [u8]>> {
    match &value.constant {
        Constant::Text(text) => Some(text.as_bytes().into()),
        Constant::Bytes(bytes) => Some((**bytes).into()),
        _ => as_bytes(&codes_of(value).filter(|_| value.shape.is_some())?).map(Cow::Owned),
    }
}

/// A number, or the numbers in a list.
fn codes_of(value: &Value) -> Option<Vec<i64>> {
    match (&value.constant, &value.shape) {
        (Constant::Integer(code), _) => Some(vec![*code]),
        (Constant::Bytes(bytes), _) => Some(bytes.iter().copied().map(i64::from).collect()),
        (_, Some(list)) if list.is_list && list.rest().is_none() => integers(list.items()),
        _ => None,
    }
}

pub fn integers(values: &[Value]) -> Option<Vec<i64>> {
    let integer = |it: &Value| match it.constant {
        Constant::Integer(code) => Some(code),
        _ => None,
    };
    values.iter().map(integer).collect()
}

/// Java's bytes are signed.
pub fn as_bytes(codes: &[i64]) -> Option<Vec<u8>> {
    let byte = |it: &i64| (-128..256).contains(it).then(|| it.to_le_bytes()[0]);
    codes.iter().map(byte).collect()
}

fn from_codes(codes: &[i64]) -> Option<Constant> {
    as_bytes(codes).map(text_or_bytes).or_else(|| {
        let characters = codes
            .iter()
            .map(|it| char::from_u32(u32::try_from(*it).ok()?));
        Some(Constant::Text(
            characters.collect::<Option<String>>()?.into(),
        ))
    })
}
