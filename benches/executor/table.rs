//! Timings, and the Markdown table that shows them.

use std::{fmt, time::Duration};

#[derive(Default)]
pub struct Samples(pub Vec<Duration>);

impl Samples {
    pub fn add(&mut self, time: Duration) {
        self.0.push(time);
    }

    /// In seconds.
    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted[(sorted.len() * percent).div_ceil(100) - 1].as_secs_f64()
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (median, tail) = (self.median() * 1e3, self.percentile(99) * 1e3);
        let digits = usize::from(median < 100.0);
        write!(out, "{median:.digits$} ms ({tail:.digits$})")
    }
}

pub fn print_head() {
    println!("| Case | Glovebox: median (p99) | Against | Peer | Ratio |\n|---|---|---|---|---|");
}

pub fn alone(case: &str, ours: impl fmt::Display) {
    println!("| {case} | {ours} | | | |");
}

pub fn times(case: &str, ours: &Samples, peer: &str, theirs: &Samples) {
    let ratio = match ours.median() / theirs.median() {
        ratio if ratio < 1.0 => format!("{:.2} times faster", 1.0 / ratio),
        ratio => format!("{ratio:.2} times the time"),
    };
    println!("| {case} | {ours} | {peer} | {theirs} | {ratio} |");
}

pub fn rates(case: &str, unit: &str, ours: f64, peer: &str, theirs: f64) {
    let ratio = ours / theirs;
    println!(
        "| {case} | {ours:.1} {unit} | {peer} | {theirs:.1} {unit} | {ratio:.2} times the rate |"
    );
}
