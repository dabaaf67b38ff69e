//! Where reports go, and in which formats.

use std::{
    env, fs,
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use anyhow::Context;
use clap::{
    ColorChoice,
    builder::{PossibleValuesParser, TypedValueParser},
};
use glovebox_client::pb::{ReviewResponse, Rule};
use glovebox_report::{Format, Sources, TextOptions, render};

#[derive(clap::Args)]
#[group(id = "reporting")]
#[command(next_help_heading = "Reports")]
pub struct Args {
    /// The report's format
    #[arg(long, default_value = "text", ignore_case = true, value_parser = format_names())]
    format: Format,
    /// Write the report to FILE, not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write another report as well, such as sarif=review.sarif
    #[arg(long, value_name = "FORMAT=FILE", value_parser = further_report)]
    also: Vec<(Format, PathBuf)>,
    /// In the text report, show every list whole, and name each file that was not fully analysed
    #[arg(long, short)]
    verbose: bool,
    /// When to colour text
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

impl Args {
    /// Whether a report shows the rules' help.
    pub fn needs_rules(&self) -> bool {
        self.reports()
            .any(|(format, _)| matches!(format, Format::Sarif | Format::SarifLegacy | Format::Html))
    }

    pub fn write(
        &self,
        response: &ReviewResponse,
        rules: &[Rule],
        sources: &dyn Sources,
    ) -> anyhow::Result<()> {
        for (mut format, file) in self.reports() {
            if let Format::Text(options) = &mut format {
                let color = file.is_none() && self.colors_stdout();
                *options = TextOptions {
                    color,
                    verbose: self.verbose,
                };
            }
            let report = render(format, response, rules, sources);
            match file {
                Some(file) => {
                    fs::write(file, report).with_context(|| file.display().to_string())?
                }
                None => print(&report).context("cannot write the report")?,
            }
        }
        Ok(())
    }

    fn reports(&self) -> impl Iterator<Item = (Format, Option<&PathBuf>)> {
        let further = self.also.iter().map(|(format, file)| (*format, Some(file)));
        [(self.format, self.output.as_ref())]
            .into_iter()
            .chain(further)
    }

    fn colors_stdout(&self) -> bool {
        match self.color {
            ColorChoice::Auto => io::stdout().is_terminal() && !color_is_declined(),
            choice => choice == ColorChoice::Always,
        }
    }
}

pub fn color_is_declined() -> bool {
    env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
}

/// A reader that stops early, as `head` does, changes nothing about the review's result.
fn print(report: &str) -> io::Result<()> {
    match io::stdout().lock().write_all(report.as_bytes()) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

fn format_names() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::NAMED.map(|(name, _)| name)).try_map(|name| name.parse())
}

fn further_report(text: &str) -> anyhow::Result<(Format, PathBuf)> {
    let (format, file) = text.split_once('=').context("expected FORMAT=FILE")?;
    Ok((format.parse()?, file.into()))
}
