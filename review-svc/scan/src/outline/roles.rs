//! What each kind of syntax node means to the measures, for every grammar.

use std::sync::OnceLock;

use glovebox_engine::Language::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Punctuation and keywords.
    Token,
    Other,
    /// Measured by itself.
    Function,
    /// Measured as part of the function around it.
    Lambda,
    If,
    ElseIf,
    Else,
    ElseKeyword,
    Loop,
    Switch,
    Case,
    Catch,
    Ternary,
    /// A comprehension's `for` or `if`, or a pattern's guard.
    Filter,
    Binary,
    And,
    Or,
    /// `return` and `throw`.
    Exit,
    /// `break` and `continue`.
    Break,
    Goto,
    /// Holds statements that run in order.
    Block,
    /// Kotlin's wrapper around what a branch or a loop runs.
    Body,
    /// Holds declarations.
    Members,
    /// An expression used as a statement.
    Wrapper,
    Statement,
    /// Can be reached from elsewhere: a label, a handler, a preprocessor branch.
    Entry,
    /// Takes effect wherever it stands, or does nothing.
    Inert,
    Attribute,
    /// A shell command, which may be `return` or `exit`.
    Command,
    Comment,
    /// The inside of a string, or other text that is not code.
    Text,
}

/// The role of each of a grammar's node kinds, by id.
pub(super) fn table(language: Language, tree: &tree_sitter::Tree) -> &'static [Role] {
    // One more than there are languages: TypeScript has a second grammar for TSX.
    const TSX: usize = Language::ALL.len();
    static TABLES: [OnceLock<Vec<Role>>; TSX + 1] = [const { OnceLock::new() }; TSX + 1];
    let grammar = tree.language();
    let is_tsx = language == TypeScript
        && grammar.node_kind_count() != glovebox_engine::grammar(TypeScript, "").node_kind_count();
    TABLES[if is_tsx { TSX } else { language as usize }].get_or_init(|| {
        let ids = (0..=u16::MAX).take(grammar.node_kind_count());
        ids.map(|id| {
            let kind = grammar.node_kind_for_id(id).unwrap_or_default();
            match grammar.node_kind_is_named(id) {
                true => named(language, kind),
                false => token(kind),
            }
        })
        .collect()
    })
}

fn token(kind: &str) -> Role {
    match kind {
        "&&" | "and" => Role::And,
        "||" | "or" | "??" | "?:" => Role::Or,
        "else" => Role::ElseKeyword,
        _ => Role::Token,
    }
}

#[rustfmt::skip]
fn named(language: Language, kind: &str) -> Role {
    match (language, kind) {
        (Ruby, "method" | "singleton_method") => Role::Function,
        (Ruby, "block" | "do_block") => Role::Lambda,
        (Ruby, "lambda") => Role::Other,
        (Ruby, "if" | "unless" | "if_modifier" | "unless_modifier") => Role::If,
        (Ruby, "while" | "until" | "for" | "while_modifier" | "until_modifier") => Role::Loop,
        (Ruby, "case" | "case_match") => Role::Switch,
        (Ruby, "when" | "in_clause") => Role::Case,
        (Ruby, "rescue" | "rescue_modifier") => Role::Catch,
        (Ruby, "return") => Role::Exit,
        (Ruby, "break" | "next") => Role::Break,
        (Ruby, "then" | "do" | "begin" | "body_statement" | "block_body") => Role::Block,
        (Ruby, "module") => Role::Other,
        (Ruby, "heredoc_body") => Role::Inert,
        (Ruby, "ensure") => Role::Entry,
        (Bash, "case_statement") => Role::Switch,
        (Bash, "list") => Role::Binary,
        (Bash, "command") => Role::Command,
        (Bash, "heredoc_body" | "raw_string" | "ansi_c_string") => Role::Text,
        // A script may end with `exit` and a payload.
        (Bash, "program") => Role::Members,
        (Php, "arrow_function") => Role::Lambda,
        (Php, "text" | "nowdoc_string") => Role::Text,
        (Php, "text_interpolation" | "php_tag" | "php_end_tag") => Role::Inert,
        (JavaScript | TypeScript, "variable_declaration") => Role::Inert,
        (JavaScript | TypeScript, "module") => Role::Other,
        (Rust, "attribute_item") => Role::Attribute,
        (Rust, "use_declaration" | "macro_definition") => Role::Inert,
        (Rust, _) if kind.ends_with("_item") && kind != "function_item" => Role::Inert,
        (CSharp, "local_function_statement" | "accessor_declaration" | "property_declaration" | "indexer_declaration"
            | "operator_declaration" | "conversion_operator_declaration" | "destructor_declaration") => Role::Function,
        (CSharp, "anonymous_method_expression") => Role::Lambda,
        (CSharp, "switch_section" | "switch_expression_arm") => Role::Case,
        (CSharp, "when_clause" | "catch_filter_clause" | "where_clause") => Role::Filter,
        (CSharp, "and_pattern" | "or_pattern") => Role::Binary,
        (CSharp, "compilation_unit" | "file_scoped_namespace_declaration") => Role::Members,
        (CSharp, "documentation_comment" | "shebang_directive") => Role::Comment,
        (CSharp, "string_literal_content") => Role::Text,
        (Kotlin, "secondary_constructor" | "anonymous_initializer" | "getter" | "setter") => Role::Function,
        (Kotlin, "lambda_literal" | "anonymous_function") => Role::Lambda,
        (Kotlin, "do_while_statement") => Role::Loop,
        (Kotlin, "when_expression") => Role::Switch,
        (Kotlin, "when_entry") => Role::Case,
        (Kotlin, "catch_block") => Role::Catch,
        (Kotlin, "guard_condition") => Role::Filter,
        (Kotlin, "conjunction_expression" | "disjunction_expression" | "elvis_expression") => Role::Binary,
        (Kotlin, "jump_expression") => Role::Exit,
        (Kotlin, "statements") => Role::Block,
        (Kotlin, "control_structure_body") => Role::Body,
        (Kotlin, "multiline_comment" | "shebang_line") => Role::Comment,

        (_, "function_definition" | "function_declaration" | "function_expression" | "function_item"
            | "generator_function" | "generator_function_declaration" | "arrow_function"
            | "method_definition" | "method_declaration" | "constructor_declaration"
            | "compact_constructor_declaration" | "func_literal" | "anonymous_function") => Role::Function,
        (_, "lambda" | "lambda_expression" | "closure_expression") => Role::Lambda,
        (_, "if_statement" | "if_expression") => Role::If,
        (_, "elif_clause" | "else_if_clause" | "elsif") => Role::ElseIf,
        (_, "else_clause" | "else") => Role::Else,
        (_, "for_statement" | "for_in_statement" | "foreach_statement" | "enhanced_for_statement"
            | "c_style_for_statement" | "for_range_loop" | "while_statement" | "do_statement"
            | "for_expression" | "while_expression" | "loop_expression") => Role::Loop,
        (_, "switch_statement" | "switch_expression" | "expression_switch_statement" | "type_switch_statement"
            | "select_statement" | "match_statement" | "match_expression") => Role::Switch,
        (_, "case_clause" | "switch_case" | "switch_default" | "switch_label" | "expression_case" | "type_case"
            | "communication_case" | "case_statement" | "default_statement" | "case_item" | "match_arm"
            | "match_conditional_expression") => Role::Case,
        (_, "except_clause" | "catch_clause") => Role::Catch,
        (_, "conditional_expression" | "ternary_expression" | "conditional") => Role::Ternary,
        (_, "for_in_clause" | "if_clause" | "if_guard" | "unless_guard") => Role::Filter,
        (_, "boolean_operator" | "binary_expression" | "binary" | "let_chain") => Role::Binary,
        (_, "return_statement" | "return_expression" | "raise_statement" | "throw_statement"
            | "throw_expression" | "co_return_statement") => Role::Exit,
        (_, "break_statement" | "continue_statement" | "break_expression" | "continue_expression") => Role::Break,
        (_, "goto_statement") => Role::Goto,
        (_, "block" | "statement_block" | "compound_statement" | "statement_list" | "constructor_body"
            | "colon_block" | "do_group" | "switch_block_statement_group" | "module" | "program") => Role::Block,
        (_, "source_file" | "translation_unit" | "class_body" | "declaration_list"
            | "field_declaration_list" | "interface_body") => Role::Members,
        (_, "expression_statement") => Role::Wrapper,
        (_, "labeled_statement" | "named_label_statement") => Role::Entry,
        (_, _) if kind.starts_with("preproc_") => Role::Entry,
        (_, "empty_statement" | "pass_statement" | "class_declaration" | "interface_declaration"
            | "type_alias_declaration" | "trait_declaration" | "enum_declaration") => Role::Inert,
        (_, "comment" | "line_comment" | "block_comment" | "html_comment" | "hash_bang_line") => Role::Comment,
        (_, "string_content" | "string_fragment" | "multiline_string_fragment" | "raw_string_content"
            | "raw_string_literal_content" | "interpreted_string_literal_content" | "heredoc_content"
            | "regex_pattern" | "jsx_text" | "char_literal" | "character_literal" | "rune_literal"
            | "escape_sequence" | "uninterpreted") => Role::Text,
        (_, _) if kind.ends_with("_statement") => Role::Statement,
        _ => Role::Other,
    }
}
