//! A test project of a few files, written as one text, and its review.

use std::time::{Duration, Instant};

use glovebox_engine::{Budget, Language, Location, LoweredFile, RuleSet, Solution, Template};

pub struct Project {
    pub files: Vec<(String, String)>,
}

impl Project {
    /// Each line `--- PATH` begins a file.
    pub fn new(text: &str) -> Self {
        let text = format!("\n{text}\n");
        let files = text.split("\n--- ").skip(1).map(|file| {
            let (path, code) = file.split_once('\n').unwrap_or((file, ""));
            (path.to_owned(), format!("{code}\n"))
        });
        Self {
            files: files.collect(),
        }
    }

    pub fn review(&self) -> Solution {
        self.review_with(&RuleSet::builtin(), Budget::default())
    }

    pub fn review_with(&self, rules: &RuleSet, budget: Budget) -> Solution {
        with_stack(|| {
            let lowered = self.lower(rules);
            glovebox_engine::solve(&lowered.iter().collect::<Vec<_>>(), rules, budget)
        })
    }

    pub fn lower(&self, rules: &RuleSet) -> Vec<LoweredFile> {
        let deadline = Instant::now() + Duration::from_secs(600);
        let mut lowered = Vec::new();
        for (path, text) in &self.files {
            if let Some(template) = Template::read(path, text) {
                let read = template.lower_with_scripts(path, rules, deadline).unwrap();
                assert_eq!(read.fault.map(|at| &text[at..]), None, "{path}");
                lowered.extend(read.files);
                if !Template::is_inside_code(path) {
                    continue;
                }
            }
            let extension = path.rsplit('.').next().unwrap().replace("sx", "s");
            let mut languages = Language::ALL.into_iter();
            lowered.push(match languages.find(|it| it.extension() == extension) {
                Some(language) => {
                    let tree = glovebox_engine::parse(language, path, text, deadline).unwrap();
                    glovebox_engine::lower(language, path, text, &tree, rules)
                }
                None => glovebox_engine::lower_auxiliary(path, text, rules, deadline),
            });
        }
        lowered
    }

    fn text(&self, path: &str) -> &str {
        &self.files.iter().find(|file| file.0 == path).unwrap().1
    }

    pub fn code(&self, location: &Location) -> &str {
        &self.text(&location.path)[location.span.range()]
    }

    /// The index of the line on which a location starts.
    pub fn line(&self, location: &Location) -> usize {
        let before = &self.text(&location.path)[..location.span.range().start];
        before.matches('\n').count()
    }
}

/// Runs `work` on a stack of the size that the engine asks for.
pub fn with_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(glovebox_engine::STACK_BYTES);
        thread.spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}
