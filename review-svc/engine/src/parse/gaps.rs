//! The valid syntax that each grammar lacks, and the workaround for each construct.
//!
//! A workaround must never hide code. So only keywords, punctuation, types and plain words are
//! replaced, never a call or anything else that runs.

use super::finders;
use super::workaround::Replacement::{Blank, Found, Name, Text};
use super::workaround::Workaround;
use crate::Language;

pub(super) fn of(language: Language) -> &'static [Workaround] {
    match language {
        Language::JavaScript | Language::TypeScript => &SCRIPT,
        Language::Python => &PYTHON,
        Language::Go => &GO,
        Language::Php => &PHP,
        Language::Ruby => &RUBY,
        Language::Bash => &BASH,
        Language::Kotlin => &KOTLIN,
        Language::CSharp => &CSHARP,
        Language::Java | Language::C | Language::Cpp | Language::Rust => &[],
    }
}

const SCRIPT_TEXT: &[&str] = &["string_fragment", "jsx_text", "regex_pattern", "comment"];
const SCRIPT_NAMES: &[&str] = &[
    "identifier",
    "property_identifier",
    "shorthand_property_identifier",
    "shorthand_property_identifier_pattern",
];

static SCRIPT: [Workaround; 17] = [
    // sql<Row>`...`
    Workaround::new(
        r"(>)`",
        Found(finders::type_arguments),
        &["call_expression"],
    ),
    // `import("a")` as a type.
    Workaround::new(
        r#"\b(import\(\s*(?:"[\w@./~#$:+-]*"|'[\w@./~#$:+-]*')\s*\))"#,
        Name,
        &[
            "type_identifier",
            "type_query",
            "nested_type_identifier",
            "nested_identifier",
        ],
    ),
    // <a href="?a&b">Salt & pepper</a>
    Workaround::at_error(r"(&+)", Name, SCRIPT_TEXT),
    // A keyword in a tag: <Fade.default in={shown}>
    Workaround::new(
        r#"\s(in|for|if|class|default|switch|case|do|new|delete)=["'{]"#,
        Name,
        &["jsx_attribute"],
    ),
    Workaround::new(r"</?\w+\.(default)\b", Name, &["member_expression"]),
    // Inside `declare module`.
    Workaround::new(r"^[ \t]+(global) \{", Blank, &["statement_block"]),
    // String.raw`\users`, and a literal NUL.
    Workaround::at_error(r"(\\)[ux]|(\x00)", Name, SCRIPT_TEXT),
    Workaround::new(r"\bexport\s+(type)\s*\*", Blank, &["export_statement"]),
    Workaround::new(r"\bimport\s+(defer)\s*\*", Blank, &["import_statement"]),
    // export * from "a" with { type: "json" }
    Workaround::at_error(
        r#"["'] +((?:with|assert) *\{\s*type: *(?:"\w+"|'\w+'),?\s*\})"#,
        Blank,
        &[],
    ),
    // interface Box<in T, out U>
    Workaround::new(
        r"[<,]\s*(in +out|in|out) +[A-Z]",
        Blank,
        &["type_parameters"],
    ),
    Workaround::new(
        r"\b(accessor) +[\w#]|\babstract +(override) ",
        Blank,
        &["class_body"],
    ),
    // Without semicolons, these seem to continue the line above.
    Workaround::new(
        r"^[ \t]*(in)(?:stanceof)?(?:\??:|[_$\d])",
        Name,
        SCRIPT_NAMES,
    ),
    Workaround::at_error(
        r"\S\r?\n[ \t]*([ \t])<[A-Z][^\n]*>\(",
        Text(";"),
        &["interface_body", "object_type"],
    ),
    // Words that are keywords only in some places.
    Workaround::at_error(
        r"\b(abstract|using|satisfies)(?: *[=:;,)]|[.(\[?])",
        Name,
        SCRIPT_NAMES,
    ),
    // The name of a type as that of a parameter, or as a tuple's label.
    Workaround::at_error(
        r"\((any|string|number|boolean|symbol|object)\) *=>",
        Name,
        &["required_parameter"],
    ),
    Workaround::at_error(
        r"[\[,]\s*(any|string|number|boolean|symbol|object)\??:",
        Name,
        &["required_parameter", "optional_parameter"],
    ),
];

static PYTHON: [Workaround; 3] = [
    Workaround::new(
        r"\b(?:class|def|type) +\w+(\[)",
        Found(finders::type_defaults),
        &["type_parameter"],
    ),
    Workaround::new(
        r"^[ \t]*(lazy )(?:import|from) ",
        Text("pass;"),
        &["pass_statement"],
    ),
    // f"{title:=^40}"
    Workaround::at_error(r":(=)[<>^]", Name, &["format_specifier"]),
];

static GO: [Workaround; 2] = [
    // `new` of a value, and functions that have a built-in one's name.
    Workaround::at_error(r"\b(new|make)\(", Name, &["call_expression"]),
    // A method's type parameters.
    Workaround::new(
        r"^func \([^()\n]*\) \w+(\[[\w ,.~|*\[\]]*\])\(",
        Blank,
        &["method_declaration"],
    ),
];

static PHP: [Workaround; 8] = [
    Workaround::new(
        r"(<\?=)",
        Found(finders::echoed_list),
        &["expression_statement"],
    ),
    Workaround::new(r"<(\?)xml(?: version=|-stylesheet )", Name, &["text"]),
    Workaround::new(r"^[ \t]*(\(void\))", Blank, &[]),
    // A final property that a constructor declares.
    Workaround::new(r"[(,]\s*(final) ", Blank, &["formal_parameters"]),
    // A keyword as the name of an argument, or of a key or property in a string.
    Workaround::at_error(r"[(,]\s*([a-z_]+): ", Name, &["argument"]),
    Workaround::at_error(r"\$\w+\[([A-Za-z_]+)\]", Name, &["subscript_expression"]),
    Workaround::at_error(r"\$\w+->([a-z]+)\b", Name, &["member_access_expression"]),
    // use A\{B, C,};
    Workaround::at_error(r"\w(,)\s*\};", Blank, &["namespace_use_group"]),
];

static RUBY: [Workaround; 2] = [
    // An anonymous block that is passed on, without brackets.
    Workaround::new(r"(, *&) *\r?$", Blank, &[]),
    // An operator that continues the line above.
    Workaround::new(r"(\n ) *(?:&&|\|\|) ", Text("\\\n"), &["binary"]),
];

static BASH: [Workaround; 9] = [
    // The end of a compound command needs no semicolon after it.
    Workaround::new(
        r"(?:[;\n]\s*(?:fi|done|esac)|; \})( ) *\}",
        Text(";"),
        &["compound_statement"],
    ),
    Workaround::at_error(
        r"(?:\]\]|\)|; \})( )(?:then|do)\b",
        Text(";"),
        &["if_statement", "elif_clause", "while_statement"],
    ),
    // A loop over the arguments, as in Gradle's wrapper.
    Workaround::new(r"\bfor \w+( )do\b", Text(";"), &["for_statement"]),
    Workaround::new(r"(<>)", Text(">>"), &["file_redirect"]),
    // rm !(keep|this)
    Workaround::at_error(
        r"[ /-]([!@+?*]\([\w|.*-]+\))",
        Name,
        &["command", "concatenation", "for_statement", "case_item"],
    ),
    // [[ $a = *"b"* ]]
    Workaround::at_error(r#" = (\*)["'$]"#, Name, &["concatenation"]),
    // [ a -a \( b \) ]
    Workaround::at_error(
        r" (\\[()])",
        Blank,
        &["test_command", "binary_expression", "unary_expression"],
    ),
    // $((10#$a))
    Workaround::new(
        r"\b(10#)\$",
        Blank,
        &["arithmetic_expansion", "binary_expression"],
    ),
    // ${a:$b}
    Workaround::at_error(r"\$\{\w+(?::\w+)?:(\$)\w", Name, &["expansion"]),
];

static CSHARP: [Workaround; 1] = [
    // A format that starts with a colon: $"{date::HH}"
    Workaround::new(r"\{[\w.]+:(:)", Name, &["interpolation_format_clause"]),
];

static KOTLIN: [Workaround; 5] = [
    // An empty array in an annotation.
    Workaround::new(r"[=(,]\s*(\[ *\])", Name, &["simple_identifier"]),
    // An assignment whose parenthesis is mistaken for a call of the line above: (a as? B)?.c = d
    Workaround::new(
        r"\w\r?\n[ \t]*( )\([^\n]*\)[?!]*\.\w+ [-+]?= ",
        Text(";"),
        &["statements"],
    ),
    Workaround::new(r"(;)\s*else\b", Blank, &["if_expression"]),
    // A context's parameters.
    Workaround::new(r"^[ \t]*(context\(\w+: [\w:,.<>?* ]*\))", Blank, &[]),
    // A class's last member on the line of its closing brace.
    Workaround::at_error(
        r"[^\s;{]( )\}",
        Text(";"),
        &["class_body", "enum_class_body"],
    ),
];
