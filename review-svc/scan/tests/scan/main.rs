//! Tests of the checks, and of the text that they are given.

mod hidden;
mod properties;
mod quality;
mod source;
mod suppress;

use std::time::{Duration, Instant};

use glovebox_engine::Language;
use glovebox_scan::outline::Outline;

fn outline(language: Language, text: &str) -> Outline {
    let path = format!("sample.{}", language.extension());
    let deadline = Instant::now() + Duration::from_secs(600);
    let tree = glovebox_engine::parse(language, &path, text, deadline).unwrap();
    Outline::of(language, text, &tree).unwrap()
}

fn utf16(text: &str, big_endian: bool) -> Vec<u8> {
    let bytes = |unit: u16| {
        if big_endian {
            unit.to_be_bytes()
        } else {
            unit.to_le_bytes()
        }
    };
    text.encode_utf16().flat_map(bytes).collect()
}
