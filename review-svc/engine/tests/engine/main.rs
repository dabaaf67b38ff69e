//! The engine through its public API.

mod broken;
mod cases;
mod catalogue;
mod code_patterns;
mod csharp;
mod custom;
mod fixes;
mod frameworks;
mod invariance;
mod kotlin;
mod limits;
mod malicious;
mod project;
mod reports;
mod rule_keys;
mod rule_names;
mod syntax;
mod templates;
mod text_rules;
