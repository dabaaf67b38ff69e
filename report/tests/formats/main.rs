//! Each format, read back as its consumer would read it.

mod content;
mod injection;
mod sample;
mod sarif;
