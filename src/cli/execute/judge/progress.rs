//! Shows on stderr how far judging has come: a bar on a terminal, and a line for each submission.

use glovebox_common::text::printable;
use glovebox_package::{Package, Program};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(package: &Package) -> Self {
        let all = package.submissions.iter().chain(&package.references);
        let count = all
            .filter(|it| matches!(it.program, Program::Runnable(_)))
            .count();
        let cases = package.case_names().count();
        eprintln!(
            "Judging {} on {}",
            counted(count, "submission"),
            counted(cases, "case")
        );
        let style = ProgressStyle::with_template("{bar:20} {pos}/{len} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(count as u64)
            .with_style(style.unwrap_or(ProgressStyle::default_bar()))
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(std::time::Duration::from_millis(500));
        Self(bar)
    }

    pub fn working_on(&self, submission: &str, step: &str) {
        self.0
            .set_message(printable(&format!("{submission}: {step}")));
    }

    pub fn finished(&self, submission: &str, outcome: &str) {
        self.0.inc(1);
        let (done, all) = (self.0.position(), self.0.length().unwrap_or_default());
        let line = printable(&format!("[{done}/{all}] {submission}: {outcome}"));
        self.0.suspend(|| eprintln!("{line}"));
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
