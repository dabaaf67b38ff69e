//! Keeps a configuration's meaning when a release adds a built-in language.
//!
//! An operator may have defined a language of the same name before, or used one of its names as an
//! alias. A built-in language that is marked with [`KEY`] leaves those names to the operator.

use toml::{Table, Value};

pub const KEY: &str = "gives_way";

/// Changes the `built_in` tables, before the operator's `overrides` are laid over them.
pub fn make_room(built_in: &mut Table, overrides: &Table) {
    built_in.retain(|name, table| {
        !(gives_way(table) && overrides.get(name).is_some_and(is_whole_definition))
    });
    for (name, table) in built_in.iter_mut().filter(|(_, table)| gives_way(table)) {
        let others = || overrides.iter().filter(|(other, _)| *other != name);
        let is_taken = |wanted: &str| others().any(|(other, own)| claims(other, own, wanted));
        let Some(table) = table.as_table_mut() else {
            continue;
        };
        if is_taken(name) {
            table.insert("disabled".into(), true.into());
        }
        if let Some(Value::Array(aliases)) = table.get_mut("aliases") {
            aliases.retain(|alias| !alias.as_str().is_some_and(is_taken));
        }
    }
}

fn gives_way(table: &Value) -> bool {
    table.get(KEY).and_then(Value::as_bool) == Some(true)
}

/// Whether the table would define a language if there were no built-in one of its name.
fn is_whole_definition(table: &Value) -> bool {
    let has = |key| table.get(key).is_some();
    has("extends") || (has("snippet") && has("run"))
}

/// Whether the operator's `table` for the language `name` has `wanted` as its name or as an alias.
fn claims(name: &str, table: &Value, wanted: &str) -> bool {
    let aliases = table.get("aliases").and_then(Value::as_array);
    let aliases = aliases.into_iter().flatten().filter_map(Value::as_str);
    let is_disabled = table.get("disabled").and_then(Value::as_bool) == Some(true);
    !is_disabled
        && aliases
            .chain([name])
            .any(|own| own.eq_ignore_ascii_case(wanted))
}

#[cfg(test)]
mod tests {
    use crate::language::Catalogue;

    fn catalogue(overrides: &str) -> Catalogue {
        Catalogue::new(overrides.parse().unwrap(), "glovebox").unwrap()
    }

    #[test]
    fn an_operators_own_definition_has_nothing_of_the_built_in_one() {
        let catalogue = catalogue(
            "lua = { image = 'own/lua', snippet = 'a.lua', run = ['lua', '{entry}'] }
             csharp = { snippet = 'a.csx', run = ['script', '{entry}'] }
             pypy = { extends = 'python', run = ['pypy', '{entry}'] }",
        );
        let lua = catalogue.find("lua").unwrap();
        assert!(lua.live_env.is_empty() && lua.version.is_empty() && !lua.gives_way);
        assert!(!catalogue.find("csharp").unwrap().is_compiled());
        assert!(catalogue.find("c#").is_none() && catalogue.find("pypy3").is_none());
        let pypy = catalogue.find("pypy").unwrap();
        assert_eq!(pypy.env, catalogue.find("python").unwrap().env);
        assert!(pypy.recipe.packages.is_empty() && pypy.shebangs.is_empty());
    }

    #[test]
    fn a_name_or_alias_stays_with_the_operators_language() {
        let catalogue = catalogue(
            "luajit = { extends = 'bash', aliases = ['Lua', 'kt'] }
             sql = { extends = 'bash' }
             python.aliases = ['pypy3']",
        );
        for (name, meant) in [
            ("lua", "luajit"),
            ("kt", "luajit"),
            ("kotlin", "kotlin"),
            ("sql", "sql"),
            ("sqlite3", "sqlite"),
            ("pypy3", "python"),
        ] {
            assert_eq!(catalogue.find(name).unwrap().name, meant);
        }
    }

    #[test]
    fn a_few_keys_change_the_built_in_language() {
        let catalogue = catalogue("lua.recipe.extra_packages = ['lua-lpeg']\nr.disabled = true");
        assert_eq!(catalogue.find("lua").unwrap().snippet, "main.lua");
        assert!(catalogue.find("r").is_none());
    }

    #[test]
    fn only_the_first_built_in_languages_do_not_give_way() {
        let catalogue = catalogue("");
        let firm = catalogue.all().filter(|language| !language.gives_way);
        assert_eq!(
            firm.map(|it| &*it.name).collect::<Vec<_>>().join(" "),
            "bash c cpp go java javascript php python python-data ruby rust typescript"
        );
    }
}
