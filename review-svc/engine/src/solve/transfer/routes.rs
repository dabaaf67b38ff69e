//! What a route, such as `/users/<int:id>`, says about its handler's parameters.

use super::calls::Input;
use crate::solve::models::vocabulary::WORDS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placeholder {
    Text,
    Converted,
}

/// How the routes among a call's arguments fill the parameter, if they name it.
pub fn placeholder(arguments: &[Input], name: &str) -> Option<Placeholder> {
    let routes = arguments.iter().flat_map(|it| it.value.texts());
    let inside = routes.flat_map(|route| route.split(['<', '{']).skip(1));
    let found = inside.filter_map(|part| {
        let (inside, after) = part.split_once(['>', '}'])?;
        let (first, second) = inside.split_once(':').unwrap_or((inside, ""));
        let converter = [(first, second), (second, first)]
            .into_iter()
            .find(|it| it.0 == name)?
            .1;
        let is_digits = after.starts_with("\\d+)") || after.starts_with("[0-9]+)");
        Some(is_digits || WORDS.route_converters.has(converter))
    });
    let converted = found.reduce(|all, one| all && one)?;
    Some(match converted {
        true => Placeholder::Converted,
        false => Placeholder::Text,
    })
}
