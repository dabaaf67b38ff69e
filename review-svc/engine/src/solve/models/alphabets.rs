//! The contexts in which a text can do no harm, given the characters that it lacks.

use crate::rules::characters::Characters;
use crate::rules::model::{Contexts, Model, context};

/// The contexts that rule files declare.
const DECLARED: Contexts = context::ALL << context::NAMES.len();

/// With [`Characters::NAME`], what a declared context is taken to have no use for.
const PUNCTUATION: Characters = Characters::of(" ,:@+");

/// A character that nobody lists, so that a set which has it was written by exclusion.
const UNLISTED: &str = "\x01";

pub fn safe_without(model: &Model, absent: Characters) -> Contexts {
    let lacks = |signs| absent.includes(Characters::of(signs));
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
        safe &= !context::NO_SHELL_SIGNS;
    }
    safe |= without_syntax(model, absent);
    // Where no quotes stand round it, `1 or true` needs none of its own.
    match lacks("'") && !lacks(" \t\n(") {
        // Every bit together would mean that it holds no text. `PATH` makes this one needless.
        true if safe & context::PATH != 0 => (safe | context::UNQUOTED) & !context::NORMALISED,
        true => safe | context::UNQUOTED,
        false if safe | context::UNQUOTED | context::GUESSES == context::ALL => context::ALL,
        false => safe,
    }
}

/// The declared contexts whose `[syntax]` is all among these characters.
pub fn without_syntax(model: &Model, absent: Characters) -> Contexts {
    let covered = model.syntax.iter().filter(|it| absent.includes(it.1));
    covered.fold(0, |all, it| all | it.0)
}

/// The marks that record the absence of these characters.
pub fn marks_of(absent: Characters) -> Contexts {
    let signs = context::MARKED_SIGNS.bytes().enumerate();
    let signs = signs.filter(|it| absent.has(it.1));
    signs.fold(0, |all, it| all | context::NO_SHELL_SIGN << it.0)
}

/// The characters whose absence these marks record.
pub fn marked_absent(safe: Contexts) -> Characters {
    let signs = context::MARKED_SIGNS.bytes().enumerate();
    let signs = signs.filter(|it| safe & context::NO_SHELL_SIGN << it.0 != 0);
    signs.map(|it| it.1).collect()
}
