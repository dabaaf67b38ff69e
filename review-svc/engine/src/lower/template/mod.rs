//! Templates and pages. `docs/templates.md` explains the design.
//!
//! Each engine has a front end that reads a template into a [`page::Page`]. The page tracks the
//! HTML context, and writes an equivalent program in a language that can already be lowered. In
//! that program, each output is a call that the rules treat as a sink. After lowering, positions
//! are mapped back to the template.

mod angular;
mod blade;
mod engines;
mod erb_ejs;
mod expression;
mod freemarker;
mod generate;
mod go;
mod haml;
mod handlebars;
mod indented;
mod jinja;
mod jsp;
mod lowering;
mod macros;
mod name_resolution;
mod page;
mod pipelines;
mod program;
mod pug;
mod razor;
mod razor_syntax;
mod scripts;
mod slices;
mod slim;
mod svelte;
mod tags;
mod thymeleaf;
mod tokens;
mod vue;

use std::time::Instant;

pub use self::lowering::LoweredTemplate;
use self::lowering::first_error;
use self::page::Page;
use self::program::Program;
use crate::{Language, ParseError, RuleSet};

/// A template or a page that has been translated. Translating does not run tree-sitter.
#[derive(Debug)]
pub struct Template {
    program: Program,
    scripts: Option<String>,
    fault: Option<usize>,
}

impl Template {
    /// `None` if the file neither is nor holds a page.
    pub fn read(path: &str, text: &str) -> Option<Self> {
        let front_end = engines::front_end(path, text)?;
        let mut page = Page::new(path, text);
        front_end(&mut page);
        let (program, scripts, fault) = page.finish();
        Some(Self {
            program,
            scripts,
            fault,
        })
    }

    /// Whether the file is ordinary source code that may also contain a page, as `.php` and `.ts`
    /// files are.
    pub fn is_inside_code(path: &str) -> bool {
        let extensions = [".ts", ".php", ".phtml"];
        extensions.iter().any(|it| path.ends_with(it)) && !path.ends_with(".blade.php")
    }

    /// The language that most likely renders it. `None` for a page with only scripts to read.
    pub fn language(&self) -> Option<Language> {
        self.program.hosts.first().copied()
    }

    /// The code of its `<script>` elements at the file's own offsets, with spaces for the rest.
    pub fn scripts(&self) -> Option<&str> {
        self.scripts.as_deref()
    }

    /// Whether [`Self::lower`] includes the scripts, as it does for a component.
    pub fn holds_scripts(&self) -> bool {
        self.program.is_component
    }

    /// Like [`Self::lower`], but also lowers the scripts, for a caller that does not need their
    /// syntax tree.
    pub fn lower_with_scripts(
        &self,
        path: &str,
        rules: &RuleSet,
        deadline: Instant,
    ) -> Result<LoweredTemplate, ParseError> {
        let mut lowered = self.lower(path, rules, deadline)?;
        if let Some(code) = self.scripts().filter(|_| !self.holds_scripts()) {
            let tree = crate::parse(Language::JavaScript, path, code, deadline)?;
            let scripts = crate::lower(Language::JavaScript, path, code, &tree, rules);
            lowered.files.push(scripts);
            lowered.fault = lowered.fault.or(first_error(&tree));
        }
        Ok(lowered)
    }

    /// Like [`crate::parse`], it needs a process that can be killed.
    pub fn lower(
        &self,
        path: &str,
        rules: &RuleSet,
        deadline: Instant,
    ) -> Result<LoweredTemplate, ParseError> {
        let mut lowered = self.program.lower(path, rules, deadline)?;
        lowered.fault = lowered.fault.into_iter().chain(self.fault).min();
        Ok(lowered)
    }
}
