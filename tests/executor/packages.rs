//! A recipe's packages from other ecosystems than Debian's.

use std::fs;

use tempfile::TempDir;

use crate::prelude::*;

/// Languages of a test's own, whose images are removed on drop.
struct Added {
    config: String,
    /// The last is built on the others.
    names: Vec<String>,
}

impl Added {
    /// `config` calls them `NAME-1`, `NAME-2` and so on. No other test's have the same names.
    fn build(name: &str, count: usize, config: &str) -> Self {
        let unique = format!("test-{}-{name}", std::process::id());
        let added = Self {
            config: config.replace("NAME", &unique),
            names: (1..=count).map(|n| format!("{unique}-{n}")).collect(),
        };
        let dir = TempDir::new().unwrap();
        let path = dir.path().join("executor.toml");
        fs::write(&path, &added.config).unwrap();
        let build = ["images", "build", added.last(), "--config"];
        succeed(glovebox().args(build).arg(path));
        added
    }

    fn last(&self) -> &str {
        self.names.last().unwrap()
    }

    async fn output(&self, code: &str) -> String {
        let executor = Executor::start(&self.config);
        executor.run(snippet(self.last(), code)).await.ok()
    }
}

impl Drop for Added {
    fn drop(&mut self) {
        for name in self.names.iter().rev() {
            let tag = format!("glovebox/{name}");
            let _ = command("docker").args(["rmi", "--force", &tag]).output();
        }
    }
}

#[tokio::test]
async fn crates_have_their_versions_and_features() {
    let config = "[languages.NAME-1]\nextends = 'rust'\n\
                  recipe.crates = ['rand[small_rng]@0.8', 'cfg-if', 'paste@1']";
    // `gen_range` is of that version, `SmallRng` needs the feature, and `paste` is a procedural macro.
    let code = "use rand::{Rng, SeedableRng, rngs::SmallRng};\n\
                cfg_if::cfg_if! { if #[cfg(unix)] { paste::paste! { const [<A B>]: u8 = 41; } } }\n\
                fn main() { print!(\"{}\", AB + SmallRng::seed_from_u64(0).gen_range(1..2)); }";
    assert_eq!(Added::build("crates", 1, config).output(code).await, "42");
}

#[tokio::test]
async fn npm_packages_can_be_imported_and_required() {
    let config = r#"[languages.NAME-1]
        extends = 'javascript'
        recipe.npm = ['file:/opt/glovebox/answer']
        [languages.NAME-1.recipe.files]
        'npm/.npmrc' = 'offline=true'
        'answer/package.json' = '{"name": "@own/answer", "version": "1.0.0"}'
        'answer/index.js' = 'module.exports = 21'"#;
    let code =
        "import('@own/answer').then((it) => console.log(it.default + require('@own/answer')))";
    assert_eq!(Added::build("npm", 1, config).output(code).await, "42\n");
}

#[tokio::test]
async fn gems_can_be_required() {
    let config = r#"[languages.NAME-1]
        extends = 'ruby'
        recipe.setup = ['''mkdir lib && echo ANSWER = 42 >lib/answer.rb && echo 'install: --local' >/etc/gemrc &&
            echo 'Gem::Specification.new("answer", "1.0") { _1.summary = _1.author = "a"; _1.files = ["lib/answer.rb"] }' \
            >answer.gemspec && gem build answer.gemspec''']
        [languages.NAME-2]
        extends = 'NAME-1'
        recipe.gems = ['answer:1.0']"#;
    let code = "require 'answer'; p ANSWER, system('gcc --version')";
    let output = Added::build("gems", 2, config).output(code).await;
    assert_eq!(output, "42\nnil\n");
}

/// Kotlin's recipe has `conda` and `conda_without`.
#[tokio::test]
async fn conda_leaves_its_packages_programs_and_no_installer() {
    let script = "kotlinc -version 2>&1 | grep -o kotlinc-jvm; ls /opt/conda/conda-meta | grep json | cut -d- -f1\n\
                  command -v pip pip3; find /opt /usr/local /root -name host-ca.pem -o -iname '*rattler*' 2>/dev/null; true";
    let look =
        snippet("kotlin", "").with_program(|it| it.command = strings(&["bash", "-c", script]));
    let run = Executor::start("").run(look).await;
    assert_eq!(run.ok(), "kotlinc-jvm\nkotlin\n");
}
