//! Parses and lowers a template's program, and maps its positions back to the template.

use std::time::Instant;

use tree_sitter::Tree;

use super::name_resolution;
use super::program::Program;
use crate::lower::builder::Builder;
use crate::lower::javascript;
use crate::{Language, LoweredFile, ParseError, RuleSet, Span};

#[derive(Debug, Default)]
pub struct LoweredTemplate {
    /// One for each language that may render the template.
    pub files: Vec<LoweredFile>,
    /// The offset of the first thing that was not understood.
    pub fault: Option<usize>,
}

impl Program {
    pub fn lower(
        &self,
        path: &str,
        rules: &RuleSet,
        deadline: Instant,
    ) -> Result<LoweredTemplate, ParseError> {
        let Some(&host) = self.hosts.first() else {
            return Ok(LoweredTemplate::default());
        };
        let (tree, mut file) = self.lower_text(host, path, rules, deadline)?;
        let fault = first_error(&tree).map(|at| self.original(Span::new(at..at)).range().start);
        name_resolution::resolve(&mut file, self, &self.text);
        self.map_spans(&mut file);
        // The fixes that lowering found have the program's offsets, so the template's own replace
        // them.
        file.fixes.clone_from(&self.fixes);
        if !self.is_component && !file.module.is_empty() {
            // `views/user.ejs` is not what `require("./user")` means.
            file.module = path.to_owned();
        }
        let mut files = Vec::new();
        for &other in &self.hosts[1..] {
            files.push(name_resolution::for_unlikely_host(file.clone(), other));
        }
        file.language = Some(host);
        files.insert(0, file);
        Ok(LoweredTemplate { files, fault })
    }

    fn lower_text(
        &self,
        host: Language,
        path: &str,
        rules: &RuleSet,
        deadline: Instant,
    ) -> Result<(Tree, LoweredFile), ParseError> {
        let (language, text) = match self.is_translated {
            true => (Language::JavaScript, &self.text),
            false => (host, &self.text),
        };
        let tree = crate::parse(language, path, text, deadline)?;
        let file = match self.is_translated {
            // Code patterns are written for real source code, so they are not matched against a
            // translation.
            true => javascript::lower(Builder::new(host, path, text, rules), tree.root_node()),
            false => crate::lower(language, path, text, &tree, rules),
        };
        Ok((tree, file))
    }
}

pub fn first_error(tree: &Tree) -> Option<usize> {
    let mut node = Some(tree.root_node()).filter(|it| it.has_error())?;
    let mut cursor = tree.walk();
    while let Some(inner) = node.children(&mut cursor).find(|it| it.has_error()) {
        node = inner;
    }
    Some(node.start_byte())
}
