//! Glovebox's decoding, secret, hidden-text and quality checks (internal: no stable API).
//!
//! Everything here is pure and takes time linear in its input. [`source`] turns saved bytes into
//! text; every other module speaks in byte offsets into that text.

pub mod duplicates;
pub mod hidden;
pub mod outline;
pub mod rules;
pub mod secrets;
pub mod settings;
pub mod source;
pub mod suppress;

/// A larger file is not read. Its first bytes still tell whether it is binary.
pub const MAX_FILE_BYTES: usize = 32 << 20;

/// Narrows a count or offset. Files are far below 4 GiB, so this saturates only on nonsense.
fn narrow(value: usize) -> u32 {
    u32::try_from(value).unwrap_or(u32::MAX)
}
