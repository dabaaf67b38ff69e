//! Each format, read back as its consumer would read it.

mod browser;
mod causes;
mod content;
mod injection;
mod sample;
mod sarif;
mod secrets;
mod summary;
