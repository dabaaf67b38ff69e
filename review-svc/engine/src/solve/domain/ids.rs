//! Identifiers of functions, modules and locations. Numbers are valid within one analysis, and
//! hashes from one analysis to the next.

use std::hash::{DefaultHasher, Hasher};

use crate::Span;
use crate::ir::index;

index!(
    /// A function, a class body or a file's top level, numbered across all files.
    Routine
);
index!(
    /// A module, or a directory that holds modules.
    ModuleId
);
index!(
    /// The last step of a trace; the default is the empty trace.
    Trace
);

/// A hash that is the same in every analysis by this build.
pub type Hash64 = u64;

/// A span of code in one of the analysed files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeLocation {
    pub file: u32,
    /// The enclosing routine. Cached spans are stored relative to its start.
    pub routine: Routine,
    pub span: Span,
}

pub fn hash_text(text: &str) -> Hash64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(text.as_bytes());
    hasher.finish()
}

/// The hash of a pair. The constants are those of SplitMix64.
pub fn mix(left: Hash64, right: Hash64) -> Hash64 {
    let scramble = |mut bits: u64| {
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    };
    scramble(scramble(left.wrapping_add(0x9e37_79b9_7f4a_7c15)) ^ right)
}
