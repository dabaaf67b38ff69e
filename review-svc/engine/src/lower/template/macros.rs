//! The macros of Jinja and similar engines, and of FreeMarker.

use rustc_hash::{FxHashMap, FxHashSet};

use super::generate::{identifier, literal, map, variable};
use super::page::Page;

/// A macro is a function of one map. Another template calls it by rendering its file with that map
/// under the macro's name.
#[derive(Default)]
pub struct Macros<'a> {
    /// For each imported name: its file, and its macro unless the name refers to the whole file.
    imported: FxHashMap<&'a str, (&'a str, Option<&'a str>)>,
    defined: FxHashSet<&'a str>,
}

impl<'a> Macros<'a> {
    pub fn import(&mut self, name: &'a str, file: &'a str, only: Option<&'a str>) {
        self.imported.insert(name, (file, only));
    }

    /// Opens the macro's block. Each parameter has its default.
    pub fn define(&mut self, page: &mut Page<'a>, name: &'a str, parameters: &[(&str, String)]) {
        let function = format!("__macro_{}", identifier(name));
        page.write(&[&function, "(__context.", &function, ");\n"]);
        page.open("macro", &["function ", &function, "(__given)"]);
        for (position, (name, default)) in parameters.iter().enumerate() {
            let given = format!("__given._{position} || __given.{}", identifier(name));
            page.write(&[
                "var ",
                &variable(name),
                " = ",
                &given,
                " || ",
                default,
                ";\n",
            ]);
        }
        self.defined.insert(name);
    }

    pub fn call(&self, name: &str, member: Option<&str>, arguments: &str) -> Option<String> {
        let (file, called) = match (self.imported.get(name), member) {
            (Some(&(file, only)), _) => (file, only.xor(member)?),
            (None, Some(member)) if name == "_self" => ("", member),
            (None, None) if self.defined.contains(name) => ("", name),
            _ => return None,
        };
        let function = format!("__macro_{}", identifier(called));
        let arguments = complete(arguments);
        let call = match file {
            "" => format!("{function}({arguments})"),
            _ => format!(
                "__page_render({}, {})",
                literal(file),
                complete(&map([(function, arguments)]))
            ),
        };
        // The macro's outputs are checked inside it, so its result is not checked again.
        Some(format!("__page_shown({call})"))
    }
}

/// Adds a dummy entry to a map, so that an omitted argument reads as empty and not as unknown.
fn complete(map: &str) -> String {
    map.replacen('(', "(NaN, \"\", ", 1)
}
