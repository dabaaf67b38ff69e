//! The built-in contexts, for which the analysis itself recognises sanitizers and guards.
//!
//! Some bits are not kinds of sink. These *marks* record a step towards safety, such as
//! "this path has been normalised".

/// A set of contexts that data can be made safe for, one bit for each of [`super::model::Model::contexts`].
pub type Contexts = u64;

pub const NAMES: [&str; 30] = [
    "normalised",
    "path",
    "url",
    "redirect",
    "html",
    "sql",
    "xpath",
    "shell",
    "unquoted",
    "unrooted",
    "<no ;>",
    "<no |>",
    "<no &>",
    "<no `>",
    "<no $>",
    "<no \\>",
    "<no (>",
    "<no )>",
    "<no *>",
    "prototype",
    "upload",
    "segment",
    "tested",
    "host-tested",
    "<host examined>",
    "<pending on data>",
    "<pending on host>",
    "<pending on address>",
    "<not ..>",
    "<lacks what is given>",
];
/// Not a kind of sink: the mark of a path with no `..` left in its middle.
pub const NORMALISED: Contexts = 1;
pub const PATH: Contexts = 1 << 1;
pub const URL: Contexts = 1 << 2;
pub const REDIRECT: Contexts = 1 << 3;
pub const HTML: Contexts = 1 << 4;
pub const SQL: Contexts = 1 << 5;
pub const XPATH: Contexts = 1 << 6;
pub const SHELL: Contexts = 1 << 7;
/// Not a kind of sink: the mark of text that is escaped for SQL, but has no quotes round it.
pub const UNQUOTED: Contexts = 1 << 8;
/// Not a kind of sink: the mark of text that does not start with a slash.
pub const UNROOTED: Contexts = 1 << 9;
/// The characters whose absence has a mark, in the order of the marks. Data can lose them one
/// at a time, in a chain of replacements.
pub const MARKED_SIGNS: &str = ";|&`$\\()*";
/// The first of five marks, each for the absence of one of the shell's signs.
pub const NO_SHELL_SIGN: Contexts = 1 << 10;
/// Together they are as good as [`SHELL`].
pub const NO_SHELL_SIGNS: Contexts = 0b11111 * NO_SHELL_SIGN;
pub const PROTOTYPE: Contexts = 1 << 19;
pub const UPLOAD: Contexts = 1 << 20;
/// The mark of one segment of a route, which may still be `..`.
pub const SEGMENT: Contexts = 1 << 21;
/// The mark of data that has passed a test of unknown worth.
pub const TESTED: Contexts = 1 << 22;
/// The mark of a URL that was tested for private addresses on some way here.
pub const ADDRESS_TESTED: Contexts = 1 << 23;
/// The mark of a URL whose host has passed a test of unknown worth.
pub const HOST_TESTED: Contexts = 1 << 24;
/// The marks of tests that count once one of their outcomes has left the function.
pub const ON_DATA: Contexts = 1 << 25;
pub const ON_HOST: Contexts = 1 << 26;
pub const ON_ADDRESS: Contexts = 1 << 27;
pub const PENDING: Contexts = ON_DATA | ON_HOST | ON_ADDRESS;
/// The mark of a value that differs from `..`, which counts if all of a path's segments do.
pub const NOT_DOTS: Contexts = 1 << 28;
/// The mark of data that lacks whatever the callback which tested it was given.
pub const LACKS_GIVEN: Contexts = 1 << 29;
/// The marks that make data safe for nothing.
pub const GUESSES: Contexts =
    SEGMENT | TESTED | ADDRESS_TESTED | HOST_TESTED | PENDING | NOT_DOTS | LACKS_GIVEN;
/// What data gains on its way although nobody escapes it.
pub const INCIDENTAL: Contexts = GUESSES | UPLOAD | UNROOTED;
pub const ALL: Contexts = Contexts::MAX;
