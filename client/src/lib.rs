//! The Rust client for Glovebox's executor and reviewer.
