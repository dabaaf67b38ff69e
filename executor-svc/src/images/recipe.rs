//! What goes into an image.

use std::collections::BTreeMap;

use glovebox_common::{path::RelativePath, text::quote};
use ring::digest::{SHA256, digest};
use serde::Deserialize;

use super::context::Context;
use crate::util::hex;

const FILES_DIR: &str = "/opt/glovebox";
const BUILT_IN_FILES: [(&str, &str); 4] = [
    (
        "Compile.java",
        include_str!("../../data/images/Compile.java"),
    ),
    ("buffering.c", include_str!("../../data/images/buffering.c")),
    (
        "compile-typescript.js",
        include_str!("../../data/images/compile-typescript.js"),
    ),
    ("junit", include_str!("../../data/images/junit")),
];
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

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// Debian packages that the language needs.
    pub packages: Vec<String>,
    /// More of them: an operator adds to a built-in language here, without repeating its list.
    pub extra_packages: Vec<String>,
    pub pip: Vec<String>,
    /// Written to /opt/glovebox, by name.
    pub files: BTreeMap<String, String>,
    pub builtin_files: Vec<String>,
    /// Shell commands, run last, as root in /opt/glovebox.
    pub setup: Vec<String>,
}

/// The current fixes, on top of whatever was pulled or bootstrapped.
pub(super) fn upgrade(parent: &str) -> Context {
    let mut context = Context::on(parent);
    context.add_script("installing Debian's latest fixes", UPGRADE, &[]);
    context
}

impl Recipe {
    /// What lies under every language.
    pub(super) fn system() -> Self {
        toml::from_str(include_str!("../../data/system.toml")).expect("the recipe is valid")
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let mut packages = self
            .packages
            .iter()
            .chain(&self.extra_packages)
            .chain(&self.pip);
        if let Some(name) =
            packages.find(|name| !name.starts_with(|c: char| c.is_ascii_alphanumeric()))
        {
            return Err(format!("`{name}` is not a package name"));
        }
        for name in self.files.keys() {
            RelativePath::new(name).map_err(|cause| format!("recipe.files: {cause}"))?;
        }
        match self
            .builtin_files
            .iter()
            .find(|name| built_in_file(name).is_none())
        {
            Some(name) => Err(format!("`{name}` is not a built-in file")),
            None => Ok(()),
        }
    }

    /// Changes when the image would: with the recipe, or with the image `parent_id` beneath it.
    pub(super) fn digest(&self, parent_id: &str) -> String {
        hex(&digest(&SHA256, &self.context(parent_id, Vec::new()).archive()).as_ref()[..16])
    }

    pub(super) fn build_context(&self, parent: &str) -> Context {
        let trust_store = HOST_TRUST_STORES
            .iter()
            .find_map(|path| std::fs::read(path).ok());
        self.context(parent, trust_store.unwrap_or_default())
    }

    fn context(&self, parent: &str, trust_store: Vec<u8>) -> Context {
        let mut context = Context::on(parent);
        context.add_step(format!("WORKDIR {FILES_DIR}"));
        let mut packages = [&self.packages[..], &self.extra_packages].concat();
        if !self.pip.is_empty() {
            packages.push("python3-pip".into());
        }
        if !packages.is_empty() {
            let work = format!("installing {}", packages.join(", "));
            context.add_script(work, INSTALL_PACKAGES, &packages);
        }
        if !self.pip.is_empty() {
            context.add_file("host-ca.pem", trust_store);
            context.add_step("COPY host-ca.pem ./");
            let work = format!("installing {} with pip", self.pip.join(", "));
            context.add_script(work, INSTALL_PIP, &self.pip);
        }
        let built_in = self
            .builtin_files
            .iter()
            .filter_map(|name| Some((name, built_in_file(name)?)));
        let own = self
            .files
            .iter()
            .map(|(name, content)| (name, content.as_str()));
        for (name, content) in built_in.chain(own) {
            context.add_file(format!("files/{name}"), content);
        }
        if !self.builtin_files.is_empty() || !self.files.is_empty() {
            context.add_step("COPY files/ ./");
        }
        for script in &self.setup {
            context.add_script(describe(script), script, &[]);
        }
        context
    }
}

/// A script's first line, which may be a comment that says what it is for.
fn describe(script: &str) -> String {
    let first = script.trim_start().lines().next().unwrap_or_default();
    match first.strip_prefix("# ") {
        Some(comment) => comment.into(),
        None => format!("running {}", quote(first)),
    }
}

fn built_in_file(name: &str) -> Option<&'static str> {
    BUILT_IN_FILES
        .iter()
        .find(|(own, _)| *own == name)
        .map(|(_, content)| *content)
}
