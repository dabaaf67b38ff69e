//! The tools for a session's files. None of them runs anything.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use glovebox_client::pb::{self, execute_response::Event};
use glovebox_common::{text::quote, units::ByteSize};
use rmcp::{
    handler::server::wrapper::Parameters,
    model::{CallToolResult, ContentBlock},
    schemars::{self, JsonSchema},
    tool, tool_router,
};
use serde::Deserialize;

use super::shared::{Blocks, Call, Tools};
use crate::cli::mcp::{
    arguments::source_files,
    attachment::{Attachment, image_type},
    listing::Listing,
    reply::Reply,
    text_file::{Occurrences, TextFile},
    transfer,
    trim::Trimmed,
};

const MAX_READ: ByteSize = ByteSize::mebibytes(32);
const MAX_EDITED: ByteSize = ByteSize::mebibytes(4);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WriteFiles {
    session_id: String,
    /// Path to text, which is saved as UTF-8. A text that starts with `#!` becomes executable.
    #[serde(default)]
    files: BTreeMap<String, String>,
    /// Path to content in base64.
    #[serde(default)]
    base64_files: BTreeMap<String, String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EditFile {
    session_id: String,
    path: String,
    /// Exactly as in the file, with its indentation. It must be there only once.
    old_text: String,
    new_text: String,
    /// Replace every occurrence.
    #[serde(default)]
    replace_all: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadFile {
    session_id: String,
    path: String,
    /// Counted from 1. A negative number counts from the end: -20 gives the last 20 lines.
    first_line: Option<isize>,
    /// The default is as many as fit in a reply.
    line_count: Option<usize>,
    /// Return the exact bytes, in base64, in place of lines.
    #[serde(default)]
    base64: bool,
    /// With base64, the byte at which to start.
    offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadFiles {
    session_id: String,
    /// Relative to /work; `**` recurses.
    globs: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListFiles {
    session_id: String,
    /// A directory. The default is /work.
    #[serde(default)]
    path: String,
    /// How many levels to list. The default is 1.
    depth: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MoveFile {
    session_id: String,
    source: String,
    /// The new path, and not a directory to move into.
    destination: String,
    /// Replace a file that is at the destination.
    #[serde(default)]
    overwrite: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DeleteFiles {
    session_id: String,
    /// Paths, and not globs.
    paths: Vec<String>,
    /// Delete a directory with all that it holds.
    #[serde(default)]
    recursive: bool,
}

#[tool_router(router = file_tools, vis = "pub(super)")]
impl Tools {
    /// Creates or replaces text and binary files in a session, with the directories above them.
    /// Nothing is run.
    #[tool(annotations(title = "Write files", open_world_hint = false))]
    async fn write_files(
        &self,
        Parameters(write): Parameters<WriteFiles>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let session = self.sessions.get(&write.session_id).await?;
            Ok(self.text(&transfer::write(&session, &write.into_files()?).await?))
        };
        self.answer(call, work).await
    }

    /// Replaces an exact piece of a session's text file. The file keeps its encoding and line ends,
    /// so write every line end as \n.
    #[tool(annotations(title = "Edit a file", open_world_hint = false))]
    async fn edit_file(
        &self,
        Parameters(edit): Parameters<EditFile>,
        call: Call,
    ) -> CallToolResult {
        let occurrences = match edit.replace_all {
            true => Occurrences::All,
            false => Occurrences::ExactlyOne,
        };
        let change = move |file: &pb::SourceFile| {
            let text = TextFile::read(&file.path, &file.content)?;
            text.replace(&edit.old_text, &edit.new_text, occurrences)
        };
        let work = async {
            let session = self.sessions.get(&edit.session_id).await?;
            Ok(self.text(&transfer::rewrite(&session, &edit.path, MAX_EDITED, change).await?))
        };
        self.answer(call, work).await
    }

    /// Returns one file of a session: a range of its lines, a PNG or JPEG as an image, or on request
    /// its bytes. If it does not all fit, the reply says where to go on.
    #[tool(annotations(title = "Read a file", read_only_hint = true))]
    async fn read_file(
        &self,
        Parameters(read): Parameters<ReadFile>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            match read.base64 {
                true => ensure!(
                    read.first_line.is_none() && read.line_count.is_none(),
                    "base64: give an offset, and no lines"
                ),
                false => ensure!(read.offset.is_none(), "offset: it is only for base64"),
            }
            let session = self.sessions.get(&read.session_id).await?;
            let content = transfer::read(&session, &read.path, MAX_READ)
                .await?
                .content;
            let title = format!("file {}", quote(&read.path));
            if content.is_empty() {
                Ok(self.text(&format!("{title}: empty")))
            } else if read.base64 {
                self.show_bytes(&title, &content, read.offset.unwrap_or(0))
            } else if image_type(&content).is_some() {
                Ok(Attachment::of(self.limit, &content).blocks(&title))
            } else {
                self.show_lines(&title, &content, &read)
            }
        };
        self.answer(call, work).await
    }

    /// Returns the text files and images of a session that match globs, up to ten. The middle of a
    /// long file is left out; read_file can show it.
    #[tool(annotations(title = "Read matching files", read_only_hint = true))]
    async fn read_files(
        &self,
        Parameters(ReadFiles { session_id, globs }): Parameters<ReadFiles>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let session = self.sessions.get(&session_id).await?;
            let request = &pb::ReadFilesRequest {
                session_id,
                globs,
                ..Default::default()
            };
            let blocks = session.call(|mut executor| async move {
                let mut parts = executor.read_files(request.clone()).await?.into_inner();
                let mut reply = Reply::new(self.limit);
                while let Some(part) = parts.message().await? {
                    reply.omit(&part.omitted_paths);
                    if let Some(chunk) = part.chunk {
                        reply.add(Event::FileChunk(chunk));
                    }
                }
                Ok(reply.finish())
            });
            let blocks = blocks.await?;
            ensure!(!blocks.is_empty(), "no file matches");
            Ok(blocks)
        };
        self.answer(call, work).await
    }

    /// Lists a directory of a session, with each file's size. A directory's name ends in a slash.
    #[tool(annotations(title = "List files", read_only_hint = true))]
    async fn list_files(
        &self,
        Parameters(list): Parameters<ListFiles>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let session = self.sessions.get(&list.session_id).await?;
            let request = &pb::ListFilesRequest {
                session_id: list.session_id,
                path: list.path,
                depth: list.depth.unwrap_or_default(),
            };
            let listing = session.call(|mut executor| async move {
                let mut parts = executor.list_files(request.clone()).await?.into_inner();
                let mut listing = Listing::default();
                while let Some(part) = parts.message().await? {
                    listing.add(&part, self.limit);
                }
                Ok(listing)
            });
            listing.await?.finish()
        };
        self.answer(call, work).await
    }

    /// Moves or renames a file or a directory in a session.
    #[tool(annotations(title = "Move a file", open_world_hint = false))]
    async fn move_file(
        &self,
        Parameters(file): Parameters<MoveFile>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let session = self.sessions.get(&file.session_id).await?;
            let request = &pb::MoveFilesRequest {
                session_id: file.session_id,
                moves: vec![pb::FileMove {
                    source: file.source,
                    destination: file.destination,
                }],
                overwrite: file.overwrite,
            };
            let _lock = session.lock_files().await;
            let moved = session
                .call(|mut executor| async move { executor.move_files(request.clone()).await })
                .await?;
            transfer::check(&moved.get_ref().failures, 1, "moved")?;
            Ok(self.text("moved"))
        };
        self.answer(call, work).await
    }

    /// Deletes files and directories in a session.
    #[tool(annotations(title = "Delete files", open_world_hint = false))]
    async fn delete_files(
        &self,
        Parameters(delete): Parameters<DeleteFiles>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            ensure!(!delete.paths.is_empty(), "paths: there is none");
            let session = self.sessions.get(&delete.session_id).await?;
            let request = &pb::DeleteFilesRequest {
                session_id: delete.session_id,
                paths: delete.paths,
                recursive: delete.recursive,
            };
            let _lock = session.lock_files().await;
            let deleted = session
                .call(|mut executor| async move { executor.delete_files(request.clone()).await })
                .await?;
            transfer::check(&deleted.get_ref().failures, request.paths.len(), "deleted")?;
            Ok(self.text("deleted"))
        };
        self.answer(call, work).await
    }
}

impl Tools {
    fn show_lines(&self, title: &str, content: &[u8], read: &ReadFile) -> Result<Blocks> {
        let size = content.len();
        let file = TextFile::read(&read.path, content)
            .with_context(|| format!("{title} is not text; set base64 to get its {size} bytes"))?;
        let total = file.line_count();
        if total == 0 {
            return Ok(self.text(&format!("{title}: no text in its {size} bytes")));
        }
        let count = read.line_count.unwrap_or(usize::MAX);
        let page = file.page(read.first_line.unwrap_or(1), count, self.limit)?;
        let (first, last) = page.lines.into_inner();
        let remark = file.remark().map_or(String::new(), |it| format!(" ({it})"));
        let shown = Trimmed::of(self.limit, page.text.as_bytes()).text();
        let mut texts = vec![format!(
            "{title}{remark}, lines {first} to {last} of {total}:\n{shown}"
        )];
        if last < total && last - first + 1 < count {
            let next = last + 1;
            texts.push(format!(
                "[glovebox: no more fits; go on with first_line {next}]"
            ));
        }
        Ok(texts.into_iter().map(ContentBlock::text).collect())
    }

    fn show_bytes(&self, title: &str, content: &[u8], offset: usize) -> Result<Blocks> {
        let size = content.len();
        ensure!(offset < size, "offset: the file has only {size} bytes");
        // In whole groups of three bytes, so that the pages can be joined before they are decoded.
        let end = size.min(offset + self.limit / 4 * 3);
        let encoded = BASE64_STANDARD.encode(&content[offset..end]);
        let mut texts = vec![format!(
            "{title}, bytes {offset} to {end} of {size} in base64:\n{encoded}"
        )];
        if end < size {
            texts.push(format!("[glovebox: no more fits; go on with offset {end}]"));
        }
        Ok(texts.into_iter().map(ContentBlock::text).collect())
    }
}

impl WriteFiles {
    fn into_files(self) -> Result<Vec<pb::SourceFile>> {
        let mut paths = self.base64_files.keys();
        if let Some(path) = paths.find(|path| self.files.contains_key(*path)) {
            bail!("{} is in both files and base64_files", quote(path));
        }
        let mut files = source_files(self.files);
        for (path, mut encoded) in self.base64_files {
            encoded.retain(|character| !character.is_ascii_whitespace());
            let content = BASE64_STANDARD.decode(encoded).with_context(|| {
                format!(
                    "nothing was written, because {} is not base64",
                    quote(&path)
                )
            })?;
            files.push(pb::SourceFile {
                path,
                executable: content.starts_with(b"#!"),
                content: content.into(),
            });
        }
        ensure!(
            !files.is_empty(),
            "there is nothing to write: give files or base64_files"
        );
        Ok(files)
    }
}
