//! Turns a run's events into a reply of bounded size.
//!
//! How the run ended is the first block, and each output is a block of its own, so that nothing a
//! program prints can pass for our own words.

use glovebox_client::pb::{self, Outcome, execute_response::Event};
use glovebox_common::text::{printable, quote};
use rmcp::model::ContentBlock;

use super::{attachment::Attachment, displays::Displays, trim::Trimmed};

/// Files, plots and values in one reply.
const MAX_ATTACHMENTS: usize = 10;
/// Paths that a note names.
const MAX_NAMED: usize = 20;

pub struct Reply {
    limit: usize,
    compiler: Trimmed,
    stdout: Trimmed,
    stderr: Trimmed,
    /// The file or display whose last part has not come yet.
    arriving: Option<Attachment>,
    displays: Displays,
    attached: Vec<ContentBlock>,
    attachments: usize,
    /// The first `MAX_NAMED` of what is not shown, and how many there are in all.
    left_out: (Vec<String>, usize),
    result: Option<pb::RunResult>,
}

impl Reply {
    /// `limit` is the most bytes that are shown of each output.
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            compiler: Trimmed::new(limit),
            stdout: Trimmed::new(limit),
            stderr: Trimmed::new(limit),
            arriving: None,
            displays: Displays::default(),
            attached: Vec::new(),
            attachments: 0,
            left_out: Default::default(),
            result: None,
        }
    }

    pub fn add(&mut self, event: Event) {
        match event {
            Event::Started(_) | Event::TestResult(_) => {}
            Event::CompileOutput(bytes) => self.compiler.push(&bytes),
            Event::Stdout(bytes) => self.stdout.push(&bytes),
            Event::Stderr(bytes) => self.stderr.push(&bytes),
            Event::FileChunk(chunk) => {
                self.end_displays();
                if let Some(file) = self.assemble(&chunk.data, chunk.last) {
                    self.attach(format!("file {}", quote(&chunk.path)), file);
                }
            }
            Event::Display(part) => {
                if let Some(form) = self.assemble(&part.data, part.last) {
                    self.displays.add(&part.media_type, form);
                    self.attach_displays();
                }
            }
            Event::Result(result) => {
                self.omit(&result.omitted_paths);
                self.result = Some(result);
            }
        }
    }

    /// Notes files that matched, and that the executor did not send.
    pub fn omit(&mut self, paths: &[String]) {
        for path in paths {
            self.leave_out(format!("file {}", quote(path)));
        }
    }

    pub fn output_bytes(&self) -> usize {
        self.compiler.total() + self.stdout.total() + self.stderr.total()
    }

    pub fn finish(mut self) -> Vec<ContentBlock> {
        self.end_displays();
        let mut texts = Vec::from_iter(self.result.as_ref().map(ending));
        for (title, output) in [
            ("compiler", self.compiler),
            ("stdout", self.stdout),
            ("stderr", self.stderr),
        ] {
            if output.total() > 0 {
                texts.push(format!("{title}:\n{}", output.text()));
            }
        }
        let mut blocks = Vec::from_iter(texts.into_iter().map(ContentBlock::text));
        blocks.extend(self.attached);
        let (named, count) = self.left_out;
        if count > 0 {
            let more = if count > named.len() { ", ..." } else { "" };
            blocks.push(ContentBlock::text(format!(
                "[glovebox: {count} more not shown; a reply holds {MAX_ATTACHMENTS} regular files, \
                 plots and values: {}{more}]",
                named.join(", ")
            )));
        }
        blocks
    }

    /// Adds a part to the file or display that is arriving, and gives the whole after its last.
    fn assemble(&mut self, data: &[u8], last: bool) -> Option<Attachment> {
        let new = || Attachment::new(self.limit);
        self.arriving.get_or_insert_with(new).push(data);
        self.arriving.take_if(|_| last)
    }

    fn attach_displays(&mut self) {
        for (title, display) in self.displays.take_chosen() {
            self.attach(title.into(), display);
        }
    }

    fn end_displays(&mut self) {
        self.displays.end_value();
        self.attach_displays();
    }

    fn attach(&mut self, title: String, attachment: Attachment) {
        if self.attachments == MAX_ATTACHMENTS {
            return self.leave_out(title);
        }
        self.attachments += 1;
        self.attached.extend(attachment.blocks(&title));
    }

    fn leave_out(&mut self, title: String) {
        let (named, count) = &mut self.left_out;
        *count += 1;
        if named.len() < MAX_NAMED {
            named.push(title);
        }
    }
}

/// How a run ended, in a line.
pub fn ending(result: &pb::RunResult) -> String {
    let outcome = match result.outcome() {
        Outcome::Exited => format!("exit code {}", result.exit_code()),
        other => (other.as_str_name().trim_start_matches("OUTCOME_")).to_lowercase(),
    };
    match result.message.as_str() {
        "" => outcome,
        message => format!("{outcome}: {}", printable(message)),
    }
}
