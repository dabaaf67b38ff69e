//! Sizes and times as people write them: `256MiB`, `1.5s`.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Deserializer, de};

use crate::text::quote;

const SIZE_UNITS: [(&str, u64); 11] = [
    ("GiB", 1 << 30),
    ("MiB", 1 << 20),
    ("KiB", 1 << 10),
    ("B", 1),
    ("GB", 1_000_000_000),
    ("MB", 1_000_000),
    ("KB", 1_000),
    ("G", 1 << 30),
    ("M", 1 << 20),
    ("K", 1 << 10),
    ("", 1),
];
const SECOND: u64 = 1_000_000_000;
const TIME_UNITS: [(&str, u64); 7] = [
    ("d", 86_400 * SECOND),
    ("h", 3_600 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("m", 60 * SECOND),
    ("min", 60 * SECOND),
    ("", SECOND),
];

/// A number of bytes. `K`, `M` and `G` alone are binary, as in Docker.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ByteSize(pub u64);

/// A length of time. A bare number is seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimeSpan(pub Duration);

/// Why text is not a quantity.
#[derive(Debug, thiserror::Error)]
#[error("{} is not {expected}", quote(.text))]
pub struct QuantityError {
    text: String,
    expected: &'static str,
}

impl ByteSize {
    pub const fn mebibytes(count: u64) -> Self {
        Self(count << 20)
    }

    pub fn as_usize(self) -> usize {
        usize::try_from(self.0).unwrap_or(usize::MAX)
    }
}

impl TimeSpan {
    pub const fn seconds(count: u64) -> Self {
        Self(Duration::from_secs(count))
    }
}

impl FromStr for ByteSize {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse(text, &SIZE_UNITS, "a size such as 512KiB, 256MiB or 1GiB").map(Self)
    }
}

impl FromStr for TimeSpan {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let nanoseconds = parse(
            text,
            &TIME_UNITS,
            "a time such as 500ms, 10s, 5m, 2h or 30d",
        )?;
        Ok(Self(Duration::from_nanos(nanoseconds)))
    }
}

fn parse(text: &str, units: &[(&str, u64)], expected: &'static str) -> Result<u64, QuantityError> {
    let quantity = || {
        let text = text.trim();
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = &text[..text.len() - unit.len()];
        let (_, scale) = units
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let divisor = 10u128.checked_pow(u32::try_from(fraction.len()).ok()?)?;
        u64::try_from(digits.checked_mul(u128::from(*scale))? / divisor).ok()
    };
    quantity().ok_or_else(|| QuantityError {
        text: text.to_owned(),
        expected,
    })
}

impl fmt::Display for ByteSize {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fits = |(_, scale): &&(&str, u64)| self.0 >= *scale && self.0.is_multiple_of(*scale);
        match SIZE_UNITS[..3].iter().find(fits) {
            Some((unit, scale)) => write!(formatter, "{} {unit}", self.0 / scale),
            None => write!(formatter, "{} bytes", self.0),
        }
    }
}

impl fmt::Display for TimeSpan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} s", self.0.as_secs_f64())
    }
}

impl<'de> Deserialize<'de> for ByteSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_quantity(deserializer)
    }
}

impl<'de> Deserialize<'de> for TimeSpan {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_quantity(deserializer)
    }
}

fn deserialize_quantity<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err = QuantityError>,
{
    /// A setting may be a bare number, such as `90`, or text, such as `"1.5m"`.
    #[derive(Deserialize)]
    #[serde(
        untagged,
        expecting = "expected a number, or a number with its unit in quotes"
    )]
    enum Written {
        Text(String),
        Integer(i64),
        Float(f64),
    }

    let text = match Written::deserialize(deserializer)? {
        Written::Text(text) => text,
        Written::Integer(number) => number.to_string(),
        Written::Float(number) => number.to_string(),
    };
    text.parse().map_err(de::Error::custom)
}

/// Reads the value of a `grpc-timeout` header.
pub fn grpc_timeout(value: &str) -> Option<Duration> {
    let (count, unit) = value.split_at_checked(value.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_spellings() {
        for text in ["1536KiB", "1.5 MiB", "1.5m", "1572864"] {
            assert_eq!(text.parse::<ByteSize>().unwrap().0, 1_572_864, "{text}");
        }
        for text in ["90s", "1.5m", "90", "90000ms"] {
            assert_eq!(text.parse::<TimeSpan>().unwrap(), TimeSpan::seconds(90));
        }
    }

    #[test]
    fn refuses_everything_else() {
        for text in [
            "",
            "-1",
            "1.2.3",
            "MiB",
            "1 parsec",
            "99999999999999999999GiB",
            "1,5M",
        ] {
            assert!(text.parse::<ByteSize>().is_err(), "{text}");
        }
    }
}
