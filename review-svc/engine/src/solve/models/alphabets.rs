//! Which contexts a text is safe for, given the characters that it cannot contain.

use crate::rules::characters::Characters;
use crate::rules::model::{Contexts, Model, context};

/// The contexts that rule files declare.
const DECLARED: Contexts = context::ALL << context::NAMES.len();

/// These and [`Characters::NAME`] are assumed to be harmless in every context that a rule file
/// declares.
const PUNCTUATION: Characters = Characters::of(" ,:@+");

/// No allow-list includes this character, so a set that has it was written as a deny-list.
const UNLISTED: &str = "\x01";

pub fn safe_without(model: &Model, absent: Characters) -> Contexts {
    let lacks = |characters| absent.includes(Characters::of(characters));
    let when = |holds, contexts| if holds { contexts } else { 0 };
    let mut safe = marks_of(absent)
        | when(lacks("/") || lacks("."), context::PATH)
        | when(lacks(".") || lacks("/\\"), context::NORMALISED)
        | when(lacks(":@"), context::URL)
        | when(lacks(":@/\\"), context::REDIRECT)
        | when(lacks("/\\"), context::UNROOTED)
        | when(lacks("<"), context::HTML)
        | when(lacks("_"), context::PROTOTYPE)
        | when(lacks(".") && lacks(UNLISTED), context::UPLOAD)
        | when(lacks("'"), context::SQL | context::XPATH)
        | when(lacks(";|&`$\n"), context::SHELL)
        | when((Characters::NAME | PUNCTUATION).includes(!absent), DECLARED);
    // An allow-list with `\s` in it lets in a line break, which starts a further command.
    if lacks(UNLISTED) && !lacks("\n") {
        safe &= !context::NO_METACHARACTERS;
    }
    safe |= without_syntax(model, absent);
    // Outside quotes, an injection such as `1 or true` needs no quote character.
    match lacks("'") && !lacks(" \t\n(") {
        // All bits set would mean "holds no text". Clear `NORMALISED`, which `PATH` makes
        // redundant.
        true if safe & context::PATH != 0 => (safe | context::UNQUOTED) & !context::NORMALISED,
        true => safe | context::UNQUOTED,
        false if safe | context::UNQUOTED | context::GUESSES == context::ALL => context::ALL,
        false => safe,
    }
}

/// The contexts whose dangerous characters, as `[syntax]` lists them, are all absent.
pub fn without_syntax(model: &Model, absent: Characters) -> Contexts {
    let covered = model.syntax.iter().filter(|it| absent.includes(it.1));
    covered.fold(0, |all, it| all | it.0)
}

/// The marks that record the absence of these characters.
pub fn marks_of(absent: Characters) -> Contexts {
    let characters = context::MARKED_CHARACTERS.bytes().enumerate();
    let characters = characters.filter(|it| absent.has(it.1));
    characters.fold(0, |all, it| all | context::NO_METACHARACTER << it.0)
}

/// The characters whose absence these marks record.
pub fn marked_absent(safe: Contexts) -> Characters {
    let characters = context::MARKED_CHARACTERS.bytes().enumerate();
    let characters = characters.filter(|it| safe & context::NO_METACHARACTER << it.0 != 0);
    characters.map(|it| it.1).collect()
}
