//! C#: types, which are read from their spelling.

use tree_sitter::Node as Syntax;

use super::state::CSharp;
use crate::ir::{Import, Lookup, NodeId, Op};

/// The most parts of a qualified name that are read.
const MAXIMUM_NAME_PARTS: usize = 24;

/// Types that are treated as their type argument: `Task<Order>` counts as `Order`.
const WRAPPERS: [&str; 4] = ["Task", "ValueTask", "Nullable", "ActionResult"];

const COLLECTIONS: [&str; 11] = [
    "List",
    "IList",
    "IEnumerable",
    "ICollection",
    "IReadOnlyList",
    "IReadOnlyCollection",
    "HashSet",
    "ISet",
    "IQueryable",
    "IAsyncEnumerable",
    "DbSet",
];

impl<'a> CSharp<'a> {
    /// An identifier, without its `@` or its type arguments.
    pub(super) fn word(&self, syntax: Syntax) -> &'a str {
        bare(self.builder.text(syntax)).trim_start_matches('@')
    }

    /// The class for a declared type, or `None` for text. `List<Order>` gives `Order`, which tells
    /// which fields of the elements can hold text.
    pub(super) fn type_of(&mut self, at: Syntax, spelling: &str) -> Option<NodeId> {
        let spelling = element(unwrapped(spelling));
        if is_number(spelling) {
            return Some(self.builder.global(at, "Int64"));
        }
        let is_open = matches!(
            last_word(spelling),
            "" | "var" | "void" | "dynamic" | "object" | "string" | "String" | "char" | "byte"
        );
        (!is_open && !spelling.ends_with([']', ')', '*'])).then(|| self.class_named(at, spelling))
    }

    /// `value`, cast to the type `spelling`.
    pub(super) fn typed(&mut self, at: Syntax, value: NodeId, spelling: &str) -> NodeId {
        match self.type_of(at, spelling) {
            Some(declared) => self.builder.add(at, Op::Typed(value, declared)),
            None => value,
        }
    }

    /// Looks a class up in the module and not in the local scope, since a property often has its
    /// type's name: `public Order Order`.
    pub(super) fn class_named(&mut self, at: Syntax, spelling: &str) -> NodeId {
        let spelling = bare(spelling);
        let spelling = (self.names.aliases.get(spelling)).map_or(spelling, |it| bare(it));
        let words = spelling.trim_start_matches("global::").split('.');
        let words: Vec<_> = words.map(str::trim).take(MAXIMUM_NAME_PARTS).collect();
        let (start, rest) = match words[..] {
            ["System" | "Microsoft", .., last] => return self.builder.global(at, last),
            [first, ref rest @ ..]
                if let Some(&(class, slot)) = self.names.inner_types.get(first) =>
            {
                (self.builder.add(at, Op::Outer(class, slot)), rest)
            }
            [first, .., _] if self.names.roots.contains(first) => {
                (self.module(at), &words[words.len() - 1..])
            }
            _ => (self.module(at), &words[..]),
        };
        (rest.iter()).fold(start, |object, word| self.builder.field(at, object, word))
    }

    /// The file's own module. It is left out of the file's imports, which would make every class of
    /// the project a candidate when the solver guesses a method.
    fn module(&mut self, at: Syntax) -> NodeId {
        let key = self.builder.identifier("");
        let import = Import {
            name: key,
            key,
            lookup: Lookup::Exact,
        };
        self.builder.add(at, Op::Import(import))
    }
}

fn bare(spelling: &str) -> &str {
    let end = spelling.find(['<', '(']).unwrap_or(spelling.len());
    spelling[..end].trim().trim_end_matches('?')
}

/// A type's name without its namespace and its arguments.
pub fn last_word(spelling: &str) -> &str {
    bare(spelling).rsplit('.').next().unwrap_or_default()
}

pub fn unwrapped(spelling: &str) -> &str {
    let mut spelling = spelling.trim_end_matches('?');
    while let Some(inner) = argument_of(spelling, &WRAPPERS) {
        spelling = inner;
    }
    spelling
}

pub fn argument_of<'a>(spelling: &'a str, generics: &[&str]) -> Option<&'a str> {
    let (name, rest) = spelling.split_once('<')?;
    let inner = rest.strip_suffix('>')?.trim().trim_end_matches('?');
    generics.contains(&last_word(name)).then_some(inner)
}

fn element(spelling: &str) -> &str {
    let element = argument_of(spelling, &COLLECTIONS).or_else(|| spelling.strip_suffix("[]"));
    element.unwrap_or(spelling)
}

fn is_number(spelling: &str) -> bool {
    matches!(
        spelling,
        "bool" | "int" | "uint" | "long" | "ulong" | "short" | "float" | "double" | "decimal"
    )
}

/// Whether a type is named like an interface, such as `IMailer`, and is not one that a request can
/// fill.
pub fn is_service(spelling: &str) -> bool {
    let name = last_word(spelling);
    matches!(name.as_bytes(), [b'I', b'A'..=b'Z', b'a'..=b'z', ..])
        && !COLLECTIONS.contains(&name)
        && !name.starts_with("IForm")
        && !name.ends_with("Dictionary")
}

/// Whether a type is named like a type parameter: `T` or `TEntity`.
pub fn is_parameter(spelling: &str) -> bool {
    matches!(
        spelling.as_bytes(),
        [b'T'] | [b'T', b'A'..=b'Z', b'a'..=b'z', ..]
    )
}

/// The name in .NET of a type that has a keyword.
pub fn predefined(keyword: &str) -> &'static str {
    match keyword {
        "string" => "String",
        "char" => "Char",
        "object" => "Object",
        "bool" => "Boolean",
        _ => "Int64",
    }
}
