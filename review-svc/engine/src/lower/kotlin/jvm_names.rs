//! Kotlin: naming conventions, such as the JVM's `getName` for the property `name`.

use crate::lower::java::accessors::accessor;

/// The properties whose Java methods do not start with `get`.
const RENAMED_PROPERTIES: [(&str, &str); 6] = [
    ("size", "size"),
    ("length", "length"),
    ("ordinal", "ordinal"),
    ("keys", "keySet"),
    ("values", "values"),
    ("entries", "entrySet"),
];

pub fn is_capitalised(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// The method that reads a property.
pub fn getter_name(property: &str) -> String {
    match RENAMED_PROPERTIES.iter().find(|it| it.0 == property) {
        Some((_, method)) => (*method).to_owned(),
        None if property.strip_prefix("is").is_some_and(is_capitalised) => property.to_owned(),
        None => accessor("get", property),
    }
}

pub fn setter_name(property: &str) -> String {
    let flag = property.strip_prefix("is").filter(|it| is_capitalised(it));
    accessor("set", flag.unwrap_or(property))
}
