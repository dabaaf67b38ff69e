//! The steps of a Dockerfile that install a recipe's `conda`, `crates`, `npm` and `gems`.

use crate::{
    images::context::Context,
    language::{CrateRequirement, Recipe},
};

/// Where the installers are while the image is built.
const DIRECTORY: &str = "/tmp/installers";
const INSTALL: &str = include_str!("../../../data/images/installers/install.sh");
const INSTALL_CONDA: &str = include_str!("../../../data/images/installers/from_conda_forge.py");

/// Adds nothing to a recipe that has none of these keys, so that its digest does not depend on the
/// installers.
pub(super) fn install(recipe: &Recipe, context: &mut Context, trust_store: Vec<u8>) {
    let left_out = recipe
        .conda_without
        .iter()
        .map(|it| format!("--without={it}"));
    let conda = recipe.conda.iter().cloned().chain(left_out).collect();
    let crates = recipe.crates.iter();
    let crates = crates
        .filter_map(|text| CrateRequirement::parse(text))
        .flat_map(|it| [it.package, it.features])
        .collect();
    let ecosystems = [
        ("conda", "from conda-forge", &recipe.conda, &conda),
        ("crates", "with Cargo", &recipe.crates, &crates),
        ("npm", "with npm", &recipe.npm, &recipe.npm),
        ("gems", "with RubyGems", &recipe.gems, &recipe.gems),
    ];
    if ecosystems.iter().all(|(_, _, names, _)| names.is_empty()) {
        return;
    }
    context.add_file("installers/install.sh", INSTALL);
    context.add_file("installers/from_conda_forge.py", INSTALL_CONDA);
    context.add_file("installers/host-ca.pem", trust_store);
    for (key, source, names, arguments) in ecosystems {
        if !names.is_empty() {
            context.add_step(format!("COPY installers/ {DIRECTORY}/"));
            context.add_script(
                format!("installing {} {source}", names.join(", ")),
                &format!("bash {DIRECTORY}/install.sh {key} \"$@\" && rm -r {DIRECTORY}"),
                arguments,
            );
        }
    }
}
