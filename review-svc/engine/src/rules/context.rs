//! The built-in contexts, for which the analysis itself recognises sanitizers and guards.
//!
//! Some bits are not kinds of sink. These *marks* record a step towards safety, such as
//! "this path has been normalised".

/// A set of contexts that data can be made safe for. There is one bit for each of
/// [`super::model::Model::contexts`].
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
/// A mark: the path is normalised, so it has no `..` in its middle.
pub const NORMALISED: Contexts = 1;
pub const PATH: Contexts = 1 << 1;
pub const URL: Contexts = 1 << 2;
pub const REDIRECT: Contexts = 1 << 3;
pub const HTML: Contexts = 1 << 4;
pub const SQL: Contexts = 1 << 5;
pub const XPATH: Contexts = 1 << 6;
pub const SHELL: Contexts = 1 << 7;
/// A mark: the text is escaped for SQL, but has no quotes around it.
pub const UNQUOTED: Contexts = 1 << 8;
/// A mark: the text does not start with a slash.
pub const UNROOTED: Contexts = 1 << 9;
/// Each of these characters has a mark that says "it cannot occur", in this order. A chain of
/// replacements can then remove them one at a time.
pub const MARKED_CHARACTERS: &str = ";|&`$\\()*";
/// The first of five marks, one for the absence of each of the shell's metacharacters.
pub const NO_METACHARACTER: Contexts = 1 << 10;
/// All five together count as [`SHELL`].
pub const NO_METACHARACTERS: Contexts = 0b11111 * NO_METACHARACTER;
pub const PROTOTYPE: Contexts = 1 << 19;
pub const UPLOAD: Contexts = 1 << 20;
/// A mark: the data is one segment of a route. It has no slash, but may be `..`.
pub const SEGMENT: Contexts = 1 << 21;
/// A mark: the data passed a test that may or may not be sufficient.
pub const TESTED: Contexts = 1 << 22;
/// A mark: on at least one path here, the URL was tested for private addresses.
pub const ADDRESS_TESTED: Contexts = 1 << 23;
/// A mark: the URL's host passed a test that may or may not be sufficient.
pub const HOST_TESTED: Contexts = 1 << 24;
/// Pending marks. They are confirmed if one branch of the test leaves the function.
pub const PENDING_DATA: Contexts = 1 << 25;
pub const PENDING_HOST: Contexts = 1 << 26;
pub const PENDING_ADDRESS: Contexts = 1 << 27;
pub const PENDING: Contexts = PENDING_DATA | PENDING_HOST | PENDING_ADDRESS;
/// A mark: the value is not `..`. A path is safe if all of its segments have it.
pub const NOT_DOTS: Contexts = 1 << 28;
/// A mark: a callback found that the data does not contain the callback's argument.
pub const LACKS_ARGUMENT: Contexts = 1 << 29;
/// The marks that never make data safe by themselves.
pub const GUESSES: Contexts =
    SEGMENT | TESTED | ADDRESS_TESTED | HOST_TESTED | PENDING | NOT_DOTS | LACKS_ARGUMENT;
/// The bits that data can gain without going through a sanitizer.
pub const INCIDENTAL: Contexts = GUESSES | UPLOAD | UNROOTED;
pub const ALL: Contexts = Contexts::MAX;
