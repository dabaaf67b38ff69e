//! The valid syntax that each grammar lacks, and how it is respelt.
//!
//! No spelling may hide code. So only keywords, signs, types and plain words are replaced, never
//! a call or anything else that runs.

use super::finders;
use super::workaround::Gap;
use super::workaround::Spelling::{Blank, Found, Name, Text};
use crate::Language;

pub(super) fn of(language: Language) -> &'static [Gap] {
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

static SCRIPT: [Gap; 17] = [
    // sql<Row>`...`
    Gap::new(
        r"(>)`",
        Found(finders::type_arguments),
        &["call_expression"],
    ),
    // `import("a")` as a type.
    Gap::new(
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
    Gap::at_error(r"(&+)", Name, SCRIPT_TEXT),
    // A keyword in a tag: <Fade.default in={shown}>
    Gap::new(
        r#"\s(in|for|if|class|default|switch|case|do|new|delete)=["'{]"#,
        Name,
        &["jsx_attribute"],
    ),
    Gap::new(r"</?\w+\.(default)\b", Name, &["member_expression"]),
    // Inside `declare module`.
    Gap::new(r"^[ \t]+(global) \{", Blank, &["statement_block"]),
    // String.raw`\users`, and a literal NUL.
    Gap::at_error(r"(\\)[ux]|(\x00)", Name, SCRIPT_TEXT),
    Gap::new(r"\bexport\s+(type)\s*\*", Blank, &["export_statement"]),
    Gap::new(r"\bimport\s+(defer)\s*\*", Blank, &["import_statement"]),
    // export * from "a" with { type: "json" }
    Gap::at_error(
        r#"["'] +((?:with|assert) *\{\s*type: *(?:"\w+"|'\w+'),?\s*\})"#,
        Blank,
        &[],
    ),
    // interface Box<in T, out U>
    Gap::new(
        r"[<,]\s*(in +out|in|out) +[A-Z]",
        Blank,
        &["type_parameters"],
    ),
    Gap::new(
        r"\b(accessor) +[\w#]|\babstract +(override) ",
        Blank,
        &["class_body"],
    ),
    // Without semicolons, these seem to continue the line above.
    Gap::new(
        r"^[ \t]*(in)(?:stanceof)?(?:\??:|[_$\d])",
        Name,
        SCRIPT_NAMES,
    ),
    Gap::at_error(
        r"\S\r?\n[ \t]*([ \t])<[A-Z][^\n]*>\(",
        Text(";"),
        &["interface_body", "object_type"],
    ),
    // Words that are keywords only in some places.
    Gap::at_error(
        r"\b(abstract|using|satisfies)(?: *[=:;,)]|[.(\[?])",
        Name,
        SCRIPT_NAMES,
    ),
    // The name of a type as that of a parameter, or as a tuple's label.
    Gap::at_error(
        r"\((any|string|number|boolean|symbol|object)\) *=>",
        Name,
        &["required_parameter"],
    ),
    Gap::at_error(
        r"[\[,]\s*(any|string|number|boolean|symbol|object)\??:",
        Name,
        &["required_parameter", "optional_parameter"],
    ),
];

static PYTHON: [Gap; 3] = [
    Gap::new(
        r"\b(?:class|def|type) +\w+(\[)",
        Found(finders::type_defaults),
        &["type_parameter"],
    ),
    Gap::new(
        r"^[ \t]*(lazy )(?:import|from) ",
        Text("pass;"),
        &["pass_statement"],
    ),
    // f"{title:=^40}"
    Gap::at_error(r":(=)[<>^]", Name, &["format_specifier"]),
];

static GO: [Gap; 2] = [
    // `new` of a value, and functions that have a built-in one's name.
    Gap::at_error(r"\b(new|make)\(", Name, &["call_expression"]),
    // A method's type parameters.
    Gap::new(
        r"^func \([^()\n]*\) \w+(\[[\w ,.~|*\[\]]*\])\(",
        Blank,
        &["method_declaration"],
    ),
];

static PHP: [Gap; 8] = [
    Gap::new(
        r"(<\?=)",
        Found(finders::echoed_list),
        &["expression_statement"],
    ),
    Gap::new(r"<(\?)xml(?: version=|-stylesheet )", Name, &["text"]),
    Gap::new(r"^[ \t]*(\(void\))", Blank, &[]),
    // A final property that a constructor declares.
    Gap::new(r"[(,]\s*(final) ", Blank, &["formal_parameters"]),
    // A keyword as the name of an argument, or of a key or property in a string.
    Gap::at_error(r"[(,]\s*([a-z_]+): ", Name, &["argument"]),
    Gap::at_error(r"\$\w+\[([A-Za-z_]+)\]", Name, &["subscript_expression"]),
    Gap::at_error(r"\$\w+->([a-z]+)\b", Name, &["member_access_expression"]),
    // use A\{B, C,};
    Gap::at_error(r"\w(,)\s*\};", Blank, &["namespace_use_group"]),
];

static RUBY: [Gap; 2] = [
    // An anonymous block that is passed on, without brackets.
    Gap::new(r"(, *&) *\r?$", Blank, &[]),
    // An operator that continues the line above.
    Gap::new(r"(\n ) *(?:&&|\|\|) ", Text("\\\n"), &["binary"]),
];

static BASH: [Gap; 9] = [
    // The end of a compound command needs no semicolon after it.
    Gap::new(
        r"(?:[;\n]\s*(?:fi|done|esac)|; \})( ) *\}",
        Text(";"),
        &["compound_statement"],
    ),
    Gap::at_error(
        r"(?:\]\]|\)|; \})( )(?:then|do)\b",
        Text(";"),
        &["if_statement", "elif_clause", "while_statement"],
    ),
    // A loop over the arguments, as in Gradle's wrapper.
    Gap::new(r"\bfor \w+( )do\b", Text(";"), &["for_statement"]),
    Gap::new(r"(<>)", Text(">>"), &["file_redirect"]),
    // rm !(keep|this)
    Gap::at_error(
        r"[ /-]([!@+?*]\([\w|.*-]+\))",
        Name,
        &["command", "concatenation", "for_statement", "case_item"],
    ),
    // [[ $a = *"b"* ]]
    Gap::at_error(r#" = (\*)["'$]"#, Name, &["concatenation"]),
    // [ a -a \( b \) ]
    Gap::at_error(
        r" (\\[()])",
        Blank,
        &["test_command", "binary_expression", "unary_expression"],
    ),
    // $((10#$a))
    Gap::new(
        r"\b(10#)\$",
        Blank,
        &["arithmetic_expansion", "binary_expression"],
    ),
    // ${a:$b}
    Gap::at_error(r"\$\{\w+(?::\w+)?:(\$)\w", Name, &["expansion"]),
];

static CSHARP: [Gap; 1] = [
    // A format that starts with a colon: $"{date::HH}"
    Gap::new(r"\{[\w.]+:(:)", Name, &["interpolation_format_clause"]),
];

static KOTLIN: [Gap; 5] = [
    // An empty array in an annotation.
    Gap::new(r"[=(,]\s*(\[ *\])", Name, &["simple_identifier"]),
    // An assignment whose bracket seems to call the line above: (a as? B)?.c = d
    Gap::new(
        r"\w\r?\n[ \t]*( )\([^\n]*\)[?!]*\.\w+ [-+]?= ",
        Text(";"),
        &["statements"],
    ),
    Gap::new(r"(;)\s*else\b", Blank, &["if_expression"]),
    // A context's parameters.
    Gap::new(r"^[ \t]*(context\(\w+: [\w:,.<>?* ]*\))", Blank, &[]),
    // A class's last member on the line of its closing brace.
    Gap::at_error(
        r"[^\s;{]( )\}",
        Text(";"),
        &["class_body", "enum_class_body"],
    ),
];
