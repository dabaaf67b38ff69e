//! A Dockerfile and its files, with a description of each slow step.

use serde_json::json;

use crate::engine::tar_archive;

pub struct Context {
    /// Each instruction, with the description that is shown while it runs.
    steps: Vec<(String, Option<String>)>,
    files: Vec<(String, Vec<u8>)>,
}

impl Context {
    pub fn on(parent: &str) -> Self {
        Self {
            steps: vec![(format!("FROM {parent}"), None)],
            files: Vec::new(),
        }
    }

    pub fn add_file(&mut self, name: impl Into<String>, content: impl Into<Vec<u8>>) {
        self.files.push((name.into(), content.into()));
    }

    pub fn add_step(&mut self, instruction: impl Into<String>) {
        self.steps.push((instruction.into(), None));
    }

    /// A shell script. No shell reads its `arguments`.
    pub fn add_script(
        &mut self,
        description: impl Into<String>,
        script: &str,
        arguments: &[String],
    ) {
        let argv: Vec<&str> = ["sh", "-c", script, "sh"]
            .into_iter()
            .chain(arguments.iter().map(String::as_str))
            .collect();
        self.steps
            .push((format!("RUN {}", json!(argv)), Some(description.into())));
    }

    /// The description of a step, if it has one. Steps count from 1.
    pub fn description(&self, step: usize) -> Option<&str> {
        self.steps.get(step.checked_sub(1)?)?.1.as_deref()
    }

    pub fn archive(&self) -> Vec<u8> {
        let lines: Vec<&str> = self.steps.iter().map(|(line, _)| line.as_str()).collect();
        let dockerfile = lines.join("\n");
        let files = self
            .files
            .iter()
            .map(|(name, content)| (name.as_str(), content.as_slice()));
        tar_archive(files.chain([("Dockerfile", dockerfile.as_bytes())]))
    }
}
