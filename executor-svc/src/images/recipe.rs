//! Turns a language's recipe into a Dockerfile.

mod ecosystems;

use glovebox_common::text::quote;
use ring::digest::SHA256;

use super::context::Context;
use crate::language::Recipe;

const FILES_DIR: &str = "/opt/glovebox";
/// The packages are the script's arguments.
const INSTALL_PACKAGES: &str = "mkdir -p /usr/share/man/man1 && apt-get update -q && \
    DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
    -o Dpkg::Options::=--force-unsafe-io \"$@\" && apt-get clean && rm -rf /var/lib/apt/lists/*";
/// Unless it is told otherwise, apt only warns of a mirror that it cannot reach.
const UPGRADE: &str = "apt-get update -q -o APT::Update::Error-Mode=any && \
    DEBIAN_FRONTEND=noninteractive apt-get upgrade -qy && apt-get clean && rm -rf /var/lib/apt/lists/*";
/// The host's trust store is lent to pip, for an index behind a company's own CA.
const INSTALL_PIP: &str = "[ -s /opt/glovebox/host-ca.pem ] && export PIP_CERT=/opt/glovebox/host-ca.pem; \
    python3 -m pip install --no-cache-dir --break-system-packages --root-user-action=ignore \"$@\" && \
    rm /opt/glovebox/host-ca.pem";
const HOST_TRUST_STORES: [&str; 2] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
];

/// Installs Debian's latest fixes on top of the image that was pulled or bootstrapped.
pub(super) fn upgrade(parent: &str) -> Context {
    let mut context = Context::on(parent);
    context.add_script("installing Debian's latest fixes", UPGRADE, &[]);
    context
}

/// The recipe of the image that every language's image is built on.
pub(super) fn system() -> Recipe {
    toml::from_str(include_str!("../../data/system.toml")).expect("the recipe is valid")
}

/// Changes when the image would: with the recipe, or with the image `parent_id` beneath it.
pub(super) fn digest(recipe: &Recipe, parent_id: &str) -> String {
    let archive = context(recipe, parent_id, Vec::new()).archive();
    hex::encode(&ring::digest::digest(&SHA256, &archive).as_ref()[..16])
}

pub(super) fn build_context(recipe: &Recipe, parent: &str) -> Context {
    let trust_store = HOST_TRUST_STORES
        .iter()
        .find_map(|path| std::fs::read(path).ok());
    context(recipe, parent, trust_store.unwrap_or_default())
}

fn context(recipe: &Recipe, parent: &str, trust_store: Vec<u8>) -> Context {
    let mut context = Context::on(parent);
    context.add_step(format!("WORKDIR {FILES_DIR}"));
    let mut packages = [&recipe.packages[..], &recipe.extra_packages].concat();
    if !recipe.pip.is_empty() {
        packages.push("python3-pip".into());
    }
    if !packages.is_empty() {
        let description = format!("installing {}", packages.join(", "));
        context.add_script(description, INSTALL_PACKAGES, &packages);
    }
    if !recipe.pip.is_empty() {
        context.add_file("host-ca.pem", trust_store.clone());
        context.add_step("COPY host-ca.pem ./");
        let description = format!("installing {} with pip", recipe.pip.join(", "));
        context.add_script(description, INSTALL_PIP, &recipe.pip);
    }
    for (name, content) in recipe.all_files() {
        context.add_file(format!("files/{name}"), content);
    }
    if !recipe.builtin_files.is_empty() || !recipe.files.is_empty() {
        context.add_step("COPY files/ ./");
    }
    ecosystems::install(recipe, &mut context, trust_store);
    for script in &recipe.setup {
        context.add_script(describe(script), script, &[]);
    }
    context
}

/// A script's first line, which may be a comment that says what it is for.
fn describe(script: &str) -> String {
    let first = script.trim_start().lines().next().unwrap_or_default();
    match first.strip_prefix("# ") {
        Some(comment) => comment.into(),
        None => format!("running {}", quote(first)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest_of(recipe: &str) -> String {
        digest(&toml::from_str(recipe).unwrap(), "parent")
    }

    /// If it changed, every operator's images would be built again.
    #[test]
    fn the_digest_of_a_recipe_stays_what_it_was() {
        let recipe = "packages = ['a']\npip = ['b']\nfiles = { c = 'd' }\nsetup = ['e']";
        assert_eq!(digest_of(recipe), "c4606ee0d4c641b1d250f972a958498e");
    }

    #[test]
    fn every_list_of_packages_is_part_of_the_digest() {
        for key in ["conda", "crates", "npm", "gems"] {
            let with = |name| digest_of(&format!("{key} = ['{name}']"));
            assert_ne!(with("a"), with("b"), "{key}");
        }
    }
}
