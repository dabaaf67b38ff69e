//! Random values that nobody can guess, for ids and names.

use ring::rand::{SystemRandom, generate};

pub fn bytes() -> [u8; 16] {
    generate(&SystemRandom::new())
        .expect("the kernel supplies random bytes")
        .expose()
}

/// 128 random bits, in hex.
pub fn id() -> String {
    hex::encode(bytes())
}
