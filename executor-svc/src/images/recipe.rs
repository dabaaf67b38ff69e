//! What goes into an image, and the build context that says so to Docker.

use std::collections::BTreeMap;

use glovebox_common::path::RelativePath;
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::json;

use crate::util::{hex, tar_archive};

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

impl Recipe {
    /// The base's: the current fixes on top of whatever was pulled or bootstrapped.
    pub(super) fn upgrade() -> Self {
        Self {
            setup: vec![UPGRADE.into()],
            ..Self::default()
        }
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
        hex(&digest(&SHA256, &self.context(parent_id, &[])).as_ref()[..16])
    }

    /// The tar archive to build from.
    pub(super) fn build_context(&self, parent: &str) -> Vec<u8> {
        let trust_store = HOST_TRUST_STORES
            .iter()
            .find_map(|path| std::fs::read(path).ok());
        self.context(parent, &trust_store.unwrap_or_default())
    }

    fn context(&self, parent: &str, trust_store: &[u8]) -> Vec<u8> {
        let built_in = self
            .builtin_files
            .iter()
            .filter_map(|name| Some((name, built_in_file(name)?)));
        let own = self
            .files
            .iter()
            .map(|(name, content)| (name, content.as_str()));
        let files: Vec<_> = built_in
            .chain(own)
            .map(|(name, content)| (format!("files/{name}"), content))
            .collect();

        let run = |script: &str, arguments: &[String]| {
            let argv: Vec<&str> = ["sh", "-c", script, "sh"]
                .into_iter()
                .chain(arguments.iter().map(|a| &**a))
                .collect();
            format!("RUN {}", json!(argv))
        };
        let mut lines = vec![format!("FROM {parent}"), format!("WORKDIR {FILES_DIR}")];
        let mut packages = [&self.packages[..], &self.extra_packages].concat();
        if !self.pip.is_empty() {
            packages.push("python3-pip".into());
        }
        if !packages.is_empty() {
            lines.push(run(INSTALL_PACKAGES, &packages));
        }
        if !self.pip.is_empty() {
            lines.extend(["COPY host-ca.pem ./".into(), run(INSTALL_PIP, &self.pip)]);
        }
        if !files.is_empty() {
            lines.push("COPY files/ ./".into());
        }
        lines.extend(self.setup.iter().map(|script| run(script, &[])));

        let dockerfile = lines.join("\n");
        let files = files
            .iter()
            .map(|(name, content)| (name.as_str(), content.as_bytes()));
        tar_archive(files.chain([
            ("Dockerfile", dockerfile.as_bytes()),
            ("host-ca.pem", trust_store),
        ]))
    }
}

fn built_in_file(name: &str) -> Option<&'static str> {
    BUILT_IN_FILES
        .iter()
        .find(|(own, _)| *own == name)
        .map(|(_, content)| *content)
}
