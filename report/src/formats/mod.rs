//! One module for each format.

pub mod comment;
pub mod github;
pub mod gitlab;
pub mod html;
pub mod json;
pub mod markdown;
mod markdown_text;
pub mod rdjson;
pub mod sarif;
pub mod text;
