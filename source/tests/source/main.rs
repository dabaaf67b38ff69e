//! Tests of reading source files.

mod agreement;
mod excerpts;
