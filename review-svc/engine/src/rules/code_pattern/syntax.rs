//! What patterns need to know of the grammars' nodes.

use tree_sitter::Node;

#[derive(Clone, Copy)]
pub struct Child<'t> {
    pub node: Node<'t>,
    pub field: Option<u16>,
}

/// The children without separators, and with a block's statements directly under it.
pub fn children(parent: Node) -> Vec<Child> {
    let (mut cursor, mut found) = (parent.walk(), Vec::new());
    let mut has_more = cursor.goto_first_child();
    while has_more {
        let (node, field) = (cursor.node(), cursor.field_id().map(|it| it.get()));
        if is_statement_list(node) {
            found.extend(children(node));
        } else if node.is_named() || !matches!(node.kind(), "," | ";" | "\n" | "\0") {
            found.push(Child { node, field });
        }
        has_more = cursor.goto_next_sibling();
    }
    found
}

/// Go and Kotlin have a node between a block and its statements.
pub fn is_statement_list(node: Node) -> bool {
    matches!(node.kind(), "statement_list" | "statements")
}

pub fn has_statement_list(node: Node) -> bool {
    node.children(&mut node.walk()).any(is_statement_list)
}

/// A string's content counts as a leaf, because the text around an escape belongs to no child.
pub fn is_leaf(node: Node) -> bool {
    node.child_count() == 0 || node.kind() == "string_content"
}

pub fn is_body(node: Node) -> bool {
    let kind = node.kind();
    node.is_named()
        && (kind.ends_with("block")
            || kind.ends_with("_body")
            || matches!(
                kind,
                "compound_statement"
                    | "declaration_list"
                    | "field_declaration_list"
                    | "body_statement"
                    | "lambda_literal"
                    | "do_group"
                    | "then"
                    | "begin"
            ))
}

/// A list of which a pattern need not give every item.
pub fn is_open_list(node: Node) -> bool {
    matches!(
        node.kind(),
        "modifiers" | "decorated_definition" | "with_clause" | "attribute_list" | "lambda_literal"
    )
}

/// TypeScript and Rust put these beside the definition that they belong to.
pub fn is_decorator(node: Node) -> bool {
    matches!(node.kind(), "decorator" | "attribute_item")
}

/// A node such as `await x`, `return x` or `y = x`, which a statement pattern looks through.
pub fn is_wrapper(node: Node) -> bool {
    let kind = node.kind();
    (["await", "return", "assignment", "declarator"].iter()).any(|it| kind.contains(it))
        || matches!(
            kind,
            "expression_statement"
                | "expression_list"
                | "try_expression"
                | "declaration"
                | "lexical_declaration"
                | "variable_declaration"
                | "local_variable_declaration"
                | "local_declaration_statement"
                | "short_var_declaration"
                | "var_declaration"
                | "var_spec"
                | "let_declaration"
                | "property_declaration"
        )
}

/// The variable and the value, if these are the children of an assignment or a declaration.
pub fn assignment<'t>(parts: &[Child<'t>]) -> Option<(Node<'t>, Node<'t>)> {
    let sign = parts
        .iter()
        .position(|it| matches!(it.node.kind(), "=" | ":="))?;
    let is_name = |it: &&Child| it.node.is_named() && !it.node.kind().contains("type");
    let variable = parts[..sign].iter().rfind(is_name)?;
    Some((variable.node, parts.get(sign + 1)?.node))
}

/// Whether the node is an `else` or `else if` branch.
pub fn is_else(node: Node) -> bool {
    matches!(
        node.kind(),
        "else" | "elsif" | "else_clause" | "elif_clause" | "else_if_clause"
    )
}

/// What is between the quotes of a string that has no prefix and no code in it.
pub fn plain_string<'s>(node: Node, source: &'s str) -> Option<&'s str> {
    let text = source.get(node.byte_range())?;
    let quote = text.chars().next().filter(|it| matches!(it, '"' | '\''))?;
    let is_text = |it: &Child| {
        let kind = it.node.kind();
        !it.node.is_named() || kind.contains("string_") || kind == "escape_sequence"
    };
    let is_whole = node.kind().ends_with("string") || node.kind().ends_with("string_literal");
    let is_plain = is_whole && children(node).iter().all(is_text);
    text[1..].strip_suffix(quote).filter(|_| is_plain)
}

/// Whether two pieces of code differ only in the spaces outside their strings.
pub fn is_same_code(left: &str, right: &str) -> bool {
    fn significant(code: &str) -> impl Iterator<Item = char> {
        let mut quote = None;
        code.chars().filter(move |character| {
            if matches!(character, '"' | '\'' | '`') && quote.is_none_or(|it| it == *character) {
                quote = quote.xor(Some(*character));
            }
            quote.is_some() || !character.is_whitespace()
        })
    }
    significant(left).eq(significant(right))
}
