//! Glovebox's hidden-text and quality checks, and suppression comments (internal: no stable API).
//!
//! Everything here is pure and takes time linear in its input. Every position is a byte offset
//! into the text of a [`source::Source`].

pub mod duplicates;
pub mod hidden;
pub mod outline;
pub mod rules;
pub mod source;
pub mod suppress;
