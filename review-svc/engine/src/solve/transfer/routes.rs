//! What a route, such as `/users/<int:id>`, says about its handler's parameters.

use super::call_site::Input;
use crate::Language;
use crate::solve::models::patterns::{MatchExtent, Pattern};
use crate::solve::models::vocabulary::WORDS;

/// What a placeholder accepts, from the narrowest to the widest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placeholder {
    /// A number or the like.
    Converted,
    /// Text with no slash.
    Segment,
    Text,
}

/// How the routes among a call's arguments fill the parameter, if they name it.
pub fn placeholder(arguments: &[Input], name: &str) -> Option<Placeholder> {
    let named = placeholders(arguments).filter(|it| it.0 == name);
    named.map(|it| it.1).max()
}

/// Whether some placeholder takes slashes.
pub fn has_open_placeholder(arguments: &[Input]) -> bool {
    placeholders(arguments).any(|it| it.1 == Placeholder::Text)
}

fn placeholders(arguments: &[Input]) -> impl Iterator<Item = (&str, Placeholder)> {
    let listed = (arguments.iter().flat_map(|it| &it.value.shape)).flat_map(|it| it.items());
    let routes = (arguments.iter().map(|it| &it.value).chain(listed)).flat_map(|it| it.texts());
    routes.flat_map(|route| {
        let starts = route.match_indices(['<', '{']);
        starts.filter_map(|(at, _)| read(&route[..at], &route[at..]))
    })
}

/// The placeholder at the start of `rest`: `<int:id>`, `{id:int}`, or `<id>\d+)` after `(?P`.
fn read<'a>(before: &str, rest: &'a str) -> Option<(&'a str, Placeholder)> {
    let end = rest[1..].find(['<', '{', '>', '}'])? + 1;
    let (inside, after) = (&rest[1..end], &rest[end + 1..]);
    if before.ends_with("(?P") || before.ends_with("(?") {
        return Some((inside, of_regex(after.split(')').next()?)));
    }
    let (name, converter) = match inside.split_once(':') {
        Some((converter, name)) if rest.starts_with('<') && !WORDS.route_converters.has(name) => {
            (name, converter)
        }
        Some(parts) => parts,
        None => (inside, ""),
    };
    let bare = name.trim_matches(['*', '.', '?', ' ']);
    let kind = match converter.split([':', '(', '?']).next() {
        _ if name.contains(['*', '.']) => Placeholder::Text,
        _ if converter.is_empty() => Placeholder::Segment,
        Some(word) if WORDS.route_converters.has(word) => Placeholder::Converted,
        Some(word) if WORDS.segment_converters.has(word) => Placeholder::Segment,
        // A converter of the project's own may take anything.
        _ if !converter.contains(['[', '\\']) => Placeholder::Text,
        _ => of_regex(converter),
    };
    Some((bare, kind))
}

fn of_regex(spelling: &str) -> Placeholder {
    match Pattern::parse(spelling, Language::Python, MatchExtent::Whole).map(|it| it.admitted()) {
        Some(characters) if characters.iter().all(|it| it.is_ascii_digit()) => {
            Placeholder::Converted
        }
        Some(characters) if !characters.has(b'/') => Placeholder::Segment,
        _ => Placeholder::Text,
    }
}
