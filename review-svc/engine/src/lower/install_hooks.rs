//! Scripts that a package manager or an interpreter runs unasked: the install scripts of
//! `package.json` and `composer.json`, and the `import` lines of a `.pth` file.

use std::ops::Range;

use serde_json::Value as Json;

use crate::ir::{Argument, Function, Identifier, Node, NodeId, Op, RUNS_AT_INSTALL};
use crate::{Language, LoweredFile, Span};

/// The scripts that npm runs when it installs, packs or removes a package, and Composer's.
const EVENTS: [&str; 18] = [
    "preinstall",
    "install",
    "postinstall",
    "preprepare",
    "prepare",
    "postprepare",
    "prepublish",
    "prepack",
    "postpack",
    "preuninstall",
    "uninstall",
    "postuninstall",
    "dependencies",
    "pre-install-cmd",
    "post-install-cmd",
    "pre-update-cmd",
    "post-update-cmd",
    "post-autoload-dump",
];

/// The most scripts that installing may run. A file with more is reported as incomplete.
const MAXIMUM_SCRIPTS: usize = 200;

/// Builds the intermediate form of a file that only contains scripts, as a shell script that runs
/// each of them.
pub struct ScriptFile {
    pub file: LoweredFile,
    calls: Vec<NodeId>,
}

impl ScriptFile {
    pub fn new(path: &str) -> Self {
        let file = LoweredFile {
            path: path.to_owned(),
            module: path.to_owned(),
            language: Some(Language::Bash),
            identifiers: ["", "<script>.bash", "<script>.python"]
                .map(Into::into)
                .into(),
            ..LoweredFile::default()
        };
        let calls = Vec::new();
        Self { file, calls }
    }

    pub fn shell(&mut self, script: &str, at: Range<usize>) {
        self.call(Identifier(1), script, at);
    }

    fn python(&mut self, script: &str, at: Range<usize>) {
        self.call(Identifier(2), script, at);
    }

    fn call(&mut self, runner: Identifier, script: &str, at: Range<usize>) {
        let callee = self.add(Op::Global(runner), at.clone());
        let script = Argument::positional(self.add(Op::Text(script.into()), at.clone()));
        let call = self.add(Op::Call(callee, [script].into()), at);
        self.calls.push(call);
    }

    fn add(&mut self, op: Op, at: Range<usize>) -> NodeId {
        let span = Span::new(at);
        self.file.nodes.push(Node { op, span });
        NodeId::new(self.file.nodes.len() - 1)
    }

    fn runs_at_install(&mut self, path: &str) {
        (self.file.settings).push((RUNS_AT_INSTALL.into(), path.into()));
    }

    pub fn finish(mut self) -> LoweredFile {
        let calls = std::mem::take(&mut self.calls);
        let body = Some(self.add(Op::Block(calls.into()), 0..0));
        self.file.functions.push(Function {
            body,
            ..Function::default()
        });
        self.file
    }
}

pub fn has_hooks(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    matches!(name.as_str(), "package.json" | "composer.json") || is_path_file(&name)
}

fn is_path_file(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with(".pth")
}

pub fn lower(path: &str, text: &str) -> LoweredFile {
    let mut scripts = ScriptFile::new(path);
    scripts.runs_at_install(path);
    if is_path_file(path) {
        let mut start = 0;
        for line in text.split('\n') {
            if line.starts_with("import ") || line.starts_with("import\t") {
                scripts.python(line, start..start + line.len());
            }
            start += line.len() + 1;
        }
        return scripts.finish();
    }
    match serde_json::from_str::<Json>(text) {
        Ok(manifest) => install_scripts(&mut scripts, &manifest["scripts"], text),
        // A package manager's parser may accept what this one does not, such as deeper nesting.
        Err(error)
            if text.contains("\\u")
                || EVENTS.iter().any(|it| {
                    text.contains(&format!("\"{it}\"")) && text.contains("\"scripts\"")
                }) =>
        {
            scripts.file.incomplete = Some(format!("its install scripts cannot be read: {error}"));
        }
        Err(_) => {}
    }
    scripts.finish()
}

fn install_scripts(scripts: &mut ScriptFile, table: &Json, text: &str) {
    let mut names: Vec<String> = EVENTS.map(String::from).into();
    let mut next = 0;
    while let Some(name) = names.get(next).cloned() {
        next += 1;
        let commands = match &table[&name] {
            Json::Array(commands) => commands.iter().filter_map(Json::as_str).collect(),
            other => Vec::from_iter(other.as_str()),
        };
        let (script, at) = (commands.join("\n"), entry_of(&name, text));
        scripts.shell(&script, at);
        let words = script.split(|it: char| it.is_whitespace() || "\"';&|()".contains(it));
        for word in words.filter(|it| !it.is_empty()) {
            // Any word that names a script counts, which covers every package manager's `run`.
            let word = word.trim_start_matches('@');
            for called in ["", "pre", "post"].map(|stage| [stage, word].concat()) {
                if table.get(&called).is_some() && !names.contains(&called) {
                    names.push(called);
                }
            }
            let directory = scripts
                .file
                .path
                .rsplit_once('/')
                .map(|it| format!("{}/", it.0));
            let path = directory.unwrap_or_default() + word.trim_start_matches("./");
            scripts.runs_at_install(&path);
            scripts.runs_at_install(&(path + ".js"));
            if names.len() > MAXIMUM_SCRIPTS {
                let reason = format!("installing it runs more than {MAXIMUM_SCRIPTS} scripts");
                return scripts.file.incomplete = Some(reason);
            }
        }
    }
}

/// The range of a script's key in the JSON, or the start of the file if the key is written with
/// escapes.
fn entry_of(name: &str, text: &str) -> Range<usize> {
    let (table, key) = (text.find("\"scripts\"").unwrap_or(0), format!("\"{name}\""));
    let mut places = text[table..].match_indices(&key).map(|it| table + it.0);
    let start = places.find(|at| text[at + key.len()..].trim_start().starts_with(':'));
    start.map_or(0..0, |start| start..start + key.len())
}
