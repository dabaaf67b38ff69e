//! Turns a run's events into a reply of bounded size.
//!
//! How the run ended is the first block, and each output is a block of its own, so that nothing a
//! program prints can pass for our own words.

use base64::{Engine, prelude::BASE64_STANDARD};
use glovebox_client::pb::{self, Outcome, execute_response::Event};
use glovebox_common::text::{printable, quote};
use rmcp::model::ContentBlock;

use super::trim::Trimmed;

/// Files, plots and values in one reply.
const MAX_ATTACHMENTS: usize = 10;
/// In base64 this is 4 MiB, which the usual models' APIs accept.
const MAX_IMAGE_BYTES: usize = 3 << 20;
/// Paths that a note names.
const MAX_NAMED: usize = 20;

pub struct Reply {
    limit: usize,
    compiler: Trimmed,
    stdout: Trimmed,
    stderr: Trimmed,
    /// The file or display whose last part has not come yet.
    arriving: Option<Attachment>,
    attached: Vec<ContentBlock>,
    attachments: usize,
    /// The first `MAX_NAMED` of what is not shown, and how many there are in all.
    left_out: (Vec<String>, usize),
    result: Option<pb::RunResult>,
}

struct Attachment {
    text: Trimmed,
    /// Up to one byte more than an image may have.
    start: Vec<u8>,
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
                let title = format!("file {}", quote(&chunk.path));
                self.attach(title, &chunk.data, chunk.last);
            }
            Event::Display(part) => match part.media_type.as_str() {
                "text/plain" => self.attach("value".into(), &part.data, part.last),
                "image/png" => self.attach("plot".into(), &part.data, part.last),
                // HTML and SVG only repeat the value, at length.
                _ => {}
            },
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

    pub fn finish(self) -> Vec<ContentBlock> {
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

    fn attach(&mut self, title: String, data: &[u8], last: bool) {
        if self.attachments == MAX_ATTACHMENTS {
            if last {
                self.leave_out(title);
            }
            return;
        }
        let mut attachment = self.arriving.take().unwrap_or_else(|| Attachment {
            text: Trimmed::new(self.limit),
            start: Vec::new(),
        });
        attachment.text.push(data);
        let room = MAX_IMAGE_BYTES + 1 - attachment.start.len();
        attachment.start.extend(&data[..data.len().min(room)]);
        if last {
            self.attachments += 1;
            self.attached.extend(attachment.blocks(&title));
        } else {
            self.arriving = Some(attachment);
        }
    }

    fn leave_out(&mut self, title: String) {
        let (named, count) = &mut self.left_out;
        *count += 1;
        if named.len() < MAX_NAMED {
            named.push(title);
        }
    }
}

impl Attachment {
    fn blocks(self, title: &str) -> Vec<ContentBlock> {
        let size = self.text.total();
        let text = match image_type(&self.start) {
            Some(media_type) if size <= MAX_IMAGE_BYTES => {
                let image = ContentBlock::image(BASE64_STANDARD.encode(self.start), media_type);
                return vec![ContentBlock::text(format!("{title}:")), image];
            }
            Some(_) => format!(
                "{title}: an image of {size} bytes, not shown; the most is {MAX_IMAGE_BYTES}"
            ),
            None if self.start.contains(&0) => format!("{title}: {size} binary bytes, not shown"),
            None => format!("{title}:\n{}", self.text.text()),
        };
        vec![ContentBlock::text(text)]
    }
}

/// Detects the type from the content, since a model's API rejects a whole conversation for one
/// mislabelled image.
fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        _ => None,
    }
}

fn ending(result: &pb::RunResult) -> String {
    let outcome = match result.outcome() {
        Outcome::Exited => format!("exit code {}", result.exit_code()),
        other => (other.as_str_name().trim_start_matches("OUTCOME_")).to_lowercase(),
    };
    match result.message.as_str() {
        "" => outcome,
        message => format!("{outcome}: {}", printable(message)),
    }
}
