//! Reads a detached process's output a page at a time, and waits for it.

use anyhow::{Context, Result};
use glovebox_client::pb::{self, attach_process_response::Event};
use glovebox_common::text::printable;
use rmcp::model::ContentBlock;

use super::{progress, reply::ending, trim::Trimmed};
use crate::cli::execute::connection::Executor;

/// The output from one offset on, as far as it fits in a reply.
struct Page {
    /// Stdout and stderr.
    streams: [Vec<u8>; 2],
    /// The index of the stream that was added to last.
    latest: usize,
    room: usize,
    dropped_bytes: u64,
    next_offset: u64,
}

/// Returns when the process has ended, or has written `text` if that is not empty.
pub async fn wait(
    mut executor: Executor,
    mut request: pb::AttachProcessRequest,
    text: &str,
) -> Result<()> {
    request.follow = true;
    progress::report("waiting for the process");
    let mut events = executor.attach_process(request).await?.into_inner();
    // The end of each stream, since the text may be split between two messages.
    let mut recent = [Vec::new(), Vec::new()];
    while let Some(response) = events.message().await? {
        let written = response.next_offset;
        progress::report(format!("the process has written {written} bytes"));
        let (recent, bytes) = match response.event {
            Some(Event::Stdout(bytes)) => (&mut recent[0], bytes),
            Some(Event::Stderr(bytes)) => (&mut recent[1], bytes),
            _ => continue,
        };
        recent.extend(bytes);
        if !text.is_empty() && String::from_utf8_lossy(recent).contains(text) {
            break;
        }
        recent.drain(..recent.len().saturating_sub(text.len()));
    }
    Ok(())
}

/// The process's state and where to read on, and then up to `limit` bytes of its output.
pub async fn read(
    mut executor: Executor,
    request: pb::AttachProcessRequest,
    limit: usize,
) -> Result<Vec<ContentBlock>> {
    let mut page = Page::new(request.offset, limit);
    let mut events = executor.attach_process(request).await?.into_inner();
    let mut process = None;
    while let Some(response) = events.message().await? {
        match response.event {
            Some(Event::Stdout(bytes)) => page.add(0, &bytes),
            Some(Event::Stderr(bytes)) => page.add(1, &bytes),
            Some(Event::DroppedBytes(count)) => page.skip(count),
            Some(Event::Process(info)) => process = Some(info),
            None => {}
        }
    }
    let process = process.context("the executor did not describe the process")?;
    let texts = page.finish(&process).into_iter();
    Ok(texts.map(ContentBlock::text).collect())
}

/// `running`, or how it ended.
pub fn state(process: &pb::ProcessInfo) -> String {
    match &process.result {
        _ if process.running => "running".into(),
        Some(result) => ending(result),
        None => format!("failed: {}", printable(&process.failure)),
    }
}

impl Page {
    fn new(offset: u64, limit: usize) -> Self {
        Self {
            streams: Default::default(),
            latest: 0,
            room: limit,
            dropped_bytes: 0,
            next_offset: offset,
        }
    }

    fn add(&mut self, stream: usize, bytes: &[u8]) {
        let taken = bytes.len().min(self.room);
        if taken > 0 {
            self.streams[stream].extend(&bytes[..taken]);
            self.latest = stream;
            self.room -= taken;
            self.next_offset += taken as u64;
        }
    }

    /// A gap after some output ends the page, so that the next page reports it.
    fn skip(&mut self, count: u64) {
        if self.streams.iter().all(Vec::is_empty) {
            self.dropped_bytes += count;
            self.next_offset += count;
        } else {
            self.room = 0;
        }
    }

    fn finish(mut self, process: &pb::ProcessInfo) -> Vec<String> {
        if self.next_offset < process.end_offset {
            self.end_between_characters();
        }
        let mut summary = format!("{}\nnext offset: {}", state(process), self.next_offset);
        let unread = process.end_offset.saturating_sub(self.next_offset);
        if unread > 0 {
            summary += &format!("\n{unread} more bytes are there to read");
        }
        if self.dropped_bytes > 0 {
            let count = self.dropped_bytes;
            summary += &format!("\n{count} bytes before this output are no longer kept");
        }
        let streams = ["stdout", "stderr"].into_iter().zip(self.streams);
        let outputs = streams
            .filter(|(_, bytes)| !bytes.is_empty())
            .map(|(title, bytes)| format!("{title}:\n{}", Trimmed::of(bytes.len(), &bytes).text()));
        [summary].into_iter().chain(outputs).collect()
    }

    /// Leaves the start of a character, or the CR of a line end, to the next page.
    fn end_between_characters(&mut self) {
        let bytes = &mut self.streams[self.latest];
        let broken = bytes.utf8_chunks().last();
        let broken = broken.map_or(0, |chunk| chunk.invalid().len());
        let left = broken.max(bytes.ends_with(b"\r").into());
        if left < bytes.len() {
            bytes.truncate(bytes.len() - left);
            self.next_offset -= left as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_ends_between_characters_and_counts_what_it_lacks() {
        let mut page = Page::new(10, 6);
        page.skip(5);
        page.add(1, b"e");
        page.add(0, "€€€".as_bytes());
        page.add(1, b"later");
        let process = pb::ProcessInfo {
            running: true,
            end_offset: 30,
            ..Default::default()
        };
        let summary = "running\nnext offset: 19\n11 more bytes are there to read\n\
            5 bytes before this output are no longer kept";
        assert_eq!(page.finish(&process), [summary, "stdout:\n€", "stderr:\ne"]);
    }
}
