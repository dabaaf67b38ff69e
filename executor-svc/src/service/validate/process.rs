//! What `StartProcess` adds to a run, and what `SendInput` may send.

use bytes::Bytes;
use glovebox_common::{
    pb::{self, execute_request::Placement},
    units::ByteSize,
};
use glovebox_runtime::status::invalid;
use glovebox_supervisor::message::TerminalSize;
use tonic::Status;

use super::interact::terminal_size;

const KEPT_OUTPUT: ByteSize = ByteSize::mebibytes(1);
const MIN_KEPT_OUTPUT: ByteSize = ByteSize(4 << 10);
const MAX_KEPT_OUTPUT: ByteSize = ByteSize::mebibytes(64);
const MAX_INPUT: ByteSize = ByteSize::mebibytes(1);
const MAX_DESCRIPTION_CHARS: usize = 200;

pub struct Detachment {
    pub request: pb::ExecuteRequest,
    pub session_id: String,
    pub description: String,
    pub keep_stdin_open: bool,
    pub terminal: Option<TerminalSize>,
    pub kept_output: ByteSize,
}

impl Detachment {
    pub fn new(message: pb::StartProcessRequest) -> Result<Self, Status> {
        let request = message
            .request
            .ok_or_else(|| invalid("request", "it is missing"))?;
        let Some(Placement::SessionId(session_id)) = request.placement.clone() else {
            return Err(invalid("request.session_id", "it is missing"));
        };
        if !request.collect.is_empty() {
            return Err(invalid(
                "request.collect",
                "a detached process returns no files; use ReadFiles",
            ));
        }
        let kept_output = message.kept_output_bytes.map_or(KEPT_OUTPUT, ByteSize);
        if !(MIN_KEPT_OUTPUT..=MAX_KEPT_OUTPUT).contains(&kept_output) {
            let cause = format!("it must be from {MIN_KEPT_OUTPUT} to {MAX_KEPT_OUTPUT}");
            return Err(invalid("kept_output_bytes", cause));
        }
        Ok(Self {
            description: request.program.as_ref().map(describe).unwrap_or_default(),
            request,
            session_id,
            keep_stdin_open: message.keep_stdin_open,
            terminal: message
                .terminal
                .map(|size| terminal_size("terminal", size))
                .transpose()?,
            kept_output,
        })
    }
}

pub fn input(stdin: &Bytes) -> Result<(), Status> {
    match stdin.len() > MAX_INPUT.as_usize() {
        true => Err(invalid(
            "stdin",
            format!("it is larger than {MAX_INPUT}; send it in parts"),
        )),
        false => Ok(()),
    }
}

fn describe(program: &pb::Program) -> String {
    let first_file = program.files.first().map(|file| &file.path);
    let names = [&program.entrypoint, &program.code]
        .into_iter()
        .chain(first_file);
    let name = names
        .filter(|name| !name.is_empty() && program.command.is_empty())
        .take(1);
    let words = program.command.iter().chain(name).chain(&program.args);
    let mut chars = words
        .flat_map(|word| " ".chars().chain(word.trim().chars()))
        .skip(1);
    let start: String = chars.by_ref().take(MAX_DESCRIPTION_CHARS).collect();
    start + chars.next().map_or("", |_| "...")
}
