//! Translates syntax trees into the intermediate form.
//!
//! Each language has a folder whose `mod.rs` implements [`walk::Lowering`] for the struct in its
//! `state.rs`. The implementation turns each kind of syntax node into [`crate::ir::Op`]s through a
//! [`builder::Builder`]. Kinds that it does not know become `Op::Other`, so that nothing inside
//! them is lost.

mod auxiliary;
mod bash;
mod builder;
mod c;
mod code_patterns;
mod combinators;
mod csharp;
mod definitions;
mod escaped_literals;
pub(crate) mod fixes;
mod go;
mod html;
mod install_hooks;
mod java;
mod javascript;
mod kotlin;
mod literal;
mod parameter_types;
mod php;
mod python;
mod ruby;
mod rust;
mod scopes;
mod switches;
mod template;
mod walk;
mod words;
mod workflow;

use self::builder::Builder;
use crate::{Language, LoweredFile, RuleSet};
pub use auxiliary::{is_auxiliary, lower_auxiliary};
pub use template::{LoweredTemplate, Template};

/// Lowers one parsed file, and matches the rules' code patterns against its tree.
pub fn lower(
    language: Language,
    path: &str,
    text: &str,
    tree: &tree_sitter::Tree,
    rules: &RuleSet,
) -> LoweredFile {
    let builder = Builder::new(language, path, text, rules);
    let root = tree.root_node();
    let mut file = match language {
        Language::Bash => bash::lower(builder, root),
        Language::Python => python::lower(builder, root),
        Language::JavaScript | Language::TypeScript => javascript::lower(builder, root),
        Language::Java => java::lower(builder, root),
        Language::Go => go::lower(builder, root),
        Language::Ruby => ruby::lower(builder, root),
        Language::Php => php::lower(builder, root),
        Language::C | Language::Cpp => c::lower(builder, root),
        Language::Rust => rust::lower(builder, root),
        Language::CSharp => csharp::lower(builder, root),
        Language::Kotlin => kotlin::lower(builder, root),
    };
    code_patterns::apply(&mut file, language, text, tree, rules);
    escaped_literals::wrap_in_calls(&mut file, text);
    fixes::record(&mut file, language, text, tree);
    file
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;
    use crate::ir::Function;

    /// The function named `f`.
    fn lowered(language: Language, text: &str) -> Function {
        let deadline = Instant::now() + Duration::from_secs(600);
        let path = format!("a.{}", language.extension());
        let tree = crate::parse(language, &path, text, deadline).unwrap();
        let file = lower(language, &path, text, &tree, &RuleSet::builtin());
        let mut functions = file.functions.iter();
        functions
            .find(|it| file.identifier(it.name) == "f")
            .unwrap()
            .clone()
    }

    #[test]
    fn a_declared_result_is_kept_unless_it_is_text() {
        let cases = [
            (
                Language::Java,
                "interface A { TYPE f(); }",
                "long",
                "String",
            ),
            (
                Language::TypeScript,
                "abstract class A { abstract f(): Promise<TYPE>; }",
                "number",
                "string",
            ),
            (
                Language::Php,
                "<?php interface A { function f(): TYPE; }",
                "?int",
                "int|string",
            ),
            (
                Language::Rust,
                "trait A { fn f(&self) -> TYPE; }",
                "u32",
                "String",
            ),
            (
                Language::Go,
                "package a\ntype A interface { f() TYPE }",
                "int",
                "(int, error)",
            ),
            (Language::C, "TYPE f() { return 0; }", "int", "char *"),
        ];
        for (language, text, kept, dropped) in cases {
            let returns = |written| lowered(language, &text.replace("TYPE", written)).returns;
            assert!(
                returns(kept).is_some() && returns(dropped).is_none(),
                "{text}"
            );
        }
        assert!(
            lowered(Language::Python, "def f() -> int: ...")
                .returns
                .is_some()
        );
    }

    #[test]
    fn a_parameter_keeps_its_default() {
        let cases = [
            (Language::Python, "def f(a, b=False): ..."),
            (Language::JavaScript, "function f(a, b = false) {}"),
            (
                Language::TypeScript,
                "function f(a: string, b: number = 1) {}",
            ),
            (Language::Php, "<?php function f($a, bool $b = false) {}"),
            (Language::Ruby, "def f(a, b: false) end"),
            (Language::Cpp, "void f(int a, bool b = false) {}"),
        ];
        for (language, text) in cases {
            let function = lowered(language, text);
            let listed = &function.parameters[function.has_receiver.into()..];
            assert!(
                listed[0].default.is_none() && listed[1].default.is_some(),
                "{text}"
            );
        }
    }
}
