//! C and C++: what the syntax shows about buffers and freed pointers.
//!
//! | Syntax | What rules see |
//! |---|---|
//! | `char name[64]` | a variable of the type `<array>` |
//! | `memcpy(name, x, 100)` | the keyword `exceeds-0`, whose value is 2: the argument that is too large |
//! | `strcpy(name, shorter_array)` | the keyword `fits` |
//! | `sprintf(name, format, x)` | the keyword `text`, which holds what is written |
//! | `n < sizeof name` | `<compared>(n, sizeof name)` |
//! | `free(p); free(p)` | `<double-free>(p)` |
//! | `free(p); p->next` | `<use-after-free>(p)` |
//!
//! A pointer counts as freed only in the rest of the block that frees it, where that is certain.

use tree_sitter::Node as Syntax;

use super::state::C;
use crate::ir::{Argument, NodeId, Op};
use crate::lower::literal;
use crate::lower::switches::field_contents;
use crate::lower::walk::{Lowering, first_child};

/// How many of a call's arguments are compared with one another, and how deep a size is computed.
const MAXIMUM_COMPARED: usize = 5;

/// How a function such as `strcpy` writes to the buffer in its first argument. The number is the
/// position of the text or the format.
enum Writes {
    Copy(usize),
    Append(usize),
    Format(usize),
}

fn writes(function: &str) -> Option<Writes> {
    Some(match function {
        "strcpy" | "stpcpy" | "strncpy" | "strlcpy" | "wcscpy" | "lstrcpy" | "memcpy"
        | "memmove" => Writes::Copy(1),
        "strcpy_s" | "strncpy_s" => Writes::Copy(2),
        "strcat" | "strncat" | "strlcat" | "wcscat" | "lstrcat" => Writes::Append(1),
        "strcat_s" | "strncat_s" => Writes::Append(2),
        "sprintf" | "vsprintf" | "asprintf" | "vasprintf" | "wsprintf" => Writes::Format(1),
        "snprintf" | "vsnprintf" | "_snprintf" | "sprintf_s" | "swprintf" => Writes::Format(2),
        _ => return None,
    })
}

impl<'a> C<'a> {
    /// The value of a constant size.
    pub(super) fn size(&self, syntax: Syntax, depth: usize) -> Option<i64> {
        let text = self.builder.text(syntax);
        let part = |field| self.size(syntax.child_by_field_name(field)?, depth + 1);
        match syntax.kind() {
            _ if depth > MAXIMUM_COMPARED => None,
            "number_literal" => literal::integer(text),
            "identifier" => *self.memory.numbers.get(text)?,
            "parenthesized_expression" => self.size(first_child(syntax)?, depth + 1),
            "sizeof_expression" => {
                let name = text
                    .trim_start_matches("sizeof")
                    .trim_matches(['(', ')', ' ']);
                *self.memory.arrays.get(name)?
            }
            "binary_expression" => match self.builder.field_text(syntax, "operator") {
                "+" => part("left")?.checked_add(part("right")?),
                "-" => part("left")?.checked_sub(part("right")?),
                "*" => part("left")?.checked_mul(part("right")?),
                _ => None,
            },
            _ => None,
        }
    }

    /// The keyword arguments `exceeds-N` and `fits`, which compare a call's constant sizes with the
    /// sizes of its arrays.
    pub(super) fn size_keywords(&mut self, written: &[Syntax]) -> Vec<Argument> {
        let written = &written[..written.len().min(MAXIMUM_COMPARED)];
        let room = |it: &Syntax| *self.memory.arrays.get(self.builder.text(*it))?;
        let mut remarks = Vec::new();
        for (buffer, bytes) in written.iter().map(room).enumerate() {
            let Some(bytes) = bytes else { continue };
            for (position, other) in (0..).zip(written) {
                let needed = match other.kind() {
                    "string_literal" => i64::try_from(self.string(*other).chars().count() + 1).ok(),
                    _ => self.size(*other, 0),
                };
                if needed.is_some_and(|it| it > bytes) {
                    remarks.push((format!("exceeds-{buffer}"), position, *other));
                } else if (buffer, position) == (0, 1) && room(other).is_some_and(|it| it <= bytes)
                {
                    remarks.push(("fits".to_owned(), position, *other));
                }
            }
        }
        let remarks = remarks.into_iter().map(|(keyword, position, at)| {
            let position = self.builder.add(at, Op::Integer(position));
            self.builder.keyword_argument(&keyword, position)
        });
        remarks.collect()
    }

    /// A call, followed by the change that it makes to its buffer if it writes text.
    pub(super) fn writing_call(
        &mut self,
        at: Syntax,
        name: &str,
        callee: NodeId,
        written: &[Syntax],
        mut arguments: Vec<Argument>,
    ) -> NodeId {
        let values: Vec<_> = arguments[..written.len()]
            .iter()
            .map(|it| it.value)
            .collect();
        let (text, replaces) = match writes(name) {
            Some(Writes::Copy(text)) if text < values.len() => (values[text], true),
            Some(Writes::Append(text)) if text < values.len() => (values[text], false),
            Some(Writes::Format(format)) if format < values.len() => {
                let text = self.builder.call_global(at, "<format>", &values[format..]);
                arguments.push(self.builder.keyword_argument("text", text));
                (text, true)
            }
            _ => return self.builder.add(at, Op::Call(callee, arguments.into())),
        };
        let call = self.builder.add(at, Op::Call(callee, arguments.into()));
        let buffer = match &self.builder.file.node(values[0]).op {
            Op::Binary(_, operands) => operands[0],
            _ => values[0],
        };
        let is_array = (self.memory.arrays).contains_key(self.builder.text(written[0]));
        let change = match replaces && (is_array || name.ends_with("asprintf")) {
            true => {
                let text = self.builder.non_constant(at, text);
                self.builder.assign(at, buffer, text)
            }
            false => self.builder.call_global(at, "<append>", &[buffer, text]),
        };
        let length = self.builder.nothing(at);
        let result = if name.contains("printf") {
            length
        } else {
            buffer
        };
        self.builder.block(at, vec![call, change, result])
    }

    /// `n < limit` is assumed to be a bounds check, unless it compares with 0 or 1.
    pub(super) fn comparison(&mut self, at: Syntax, test: NodeId, operands: &[NodeId]) -> NodeId {
        let is_sign = |it: &NodeId| matches!(self.builder.file.node(*it).op, Op::Integer(0 | 1));
        match operands.iter().any(is_sign) {
            true => test,
            false => self.builder.call_global(at, "<compared>", operands),
        }
    }

    /// Notes the variable that a statement frees, if that is all it does.
    pub(super) fn note_freed(&mut self, statement: Syntax) -> Option<&'a str> {
        let call = first_child(statement).filter(|_| statement.kind() == "expression_statement")?;
        let pointer = match (call.kind(), self.builder.field_text(call, "function")) {
            ("delete_expression", _) => first_child(call),
            (_, "free" | "std::free" | "kfree" | "g_free") => {
                field_contents(call, "arguments").pop()
            }
            _ => None,
        };
        let name = self
            .builder
            .text(pointer.filter(|it| it.kind() == "identifier")?);
        self.memory.freed.insert(name).then_some(name)
    }

    /// Lowers a use of a pointer. If the pointer has been freed, the use becomes a call of `fault`.
    pub(super) fn checked_use(
        &mut self,
        at: Syntax,
        pointer: Option<Syntax>,
        fault: &str,
    ) -> NodeId {
        let value = self.lower_optional(at, pointer);
        match pointer.is_some_and(|it| self.memory.freed.remove(self.builder.text(it))) {
            true => self.builder.call_global(at, fault, &[value]),
            false => value,
        }
    }

    pub(super) fn dereference(&mut self, syntax: Syntax) -> NodeId {
        let pointer = syntax.child_by_field_name("argument");
        self.checked_use(syntax, pointer, "<use-after-free>")
    }

    /// Lowers an argument. An unknown function may be a macro that assigns it, so the pointer stops
    /// counting as freed.
    pub(super) fn argument(&mut self, function: &str, syntax: Syntax) -> NodeId {
        let reads = matches!(function, "puts" | "strlen" | "strcmp" | "strdup" | "memset")
            || writes(function).is_some_and(|it| !matches!(it, Writes::Format(_)));
        if matches!(function, "free" | "kfree" | "g_free") {
            return self.checked_use(syntax, Some(syntax), "<double-free>");
        } else if reads {
            return self.checked_use(syntax, Some(syntax), "<use-after-free>");
        }
        self.memory.mark_not_freed(self.builder.text(syntax));
        self.lower(syntax)
    }
}
