//! The engine through its public API.

mod catalogue;
