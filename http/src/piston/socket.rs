//! Piston's WebSocket: one run, with live input and output.

use std::{sync::Arc, time::Duration};

use axum::extract::ws::{CloseFrame, Message, WebSocket};
use encoding_rs::{Decoder, UTF_8};
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use glovebox_client::pb::{execute_response::Event, interact_request::Action};
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::timeout};
use tokio_stream::wrappers::ReceiverStream;

use super::{
    request::{self, Request},
    runtimes::Runtimes,
    signals,
    stage::code_and_signal,
};
use crate::{
    access::Caller,
    json::{self, Object},
    run::{Ending, Finished, RunError, Runner},
};

pub const MAX_MESSAGE_BYTES: usize = 2 << 20;
const INIT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the client may take to read one message.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Session {
    pub runtimes: Arc<Runtimes>,
    pub runner: Arc<Runner>,
    pub caller: Caller,
}

/// Why the conversation ends.
enum End {
    /// With Piston's close code and reason.
    Close(u16, &'static str),
    Error(String),
    Disconnected,
}

struct Incoming(SplitStream<WebSocket>);
struct Outgoing(SplitSink<WebSocket, Message>);

impl Session {
    pub async fn serve(self, socket: WebSocket) {
        let (outgoing, incoming) = socket.split();
        let (mut outgoing, mut incoming) = (Outgoing(outgoing), Incoming(incoming));
        let (Ok(end) | Err(end)) = self.converse(&mut incoming, &mut outgoing).await;
        let (code, reason) = match end {
            End::Disconnected => return drop(timeout(CLOSE_TIMEOUT, outgoing.0.close()).await),
            End::Close(code, reason) => (code, reason),
            End::Error(message) => {
                let _ = outgoing
                    .send(json!({ "type": "error", "message": message }))
                    .await;
                (4002, "Notified Error")
            }
        };
        // To drop the socket with input unread would reset it, and could lose the last messages.
        let close = async {
            let _ = outgoing
                .0
                .send(Message::Close(Some(CloseFrame {
                    code,
                    reason: reason.into(),
                })))
                .await;
            while let Some(Ok(_)) = incoming.0.next().await {}
        };
        let _ = timeout(CLOSE_TIMEOUT, close).await;
    }

    async fn converse(&self, incoming: &mut Incoming, outgoing: &mut Outgoing) -> Result<End, End> {
        let init = timeout(INIT_TIMEOUT, incoming.init()).await;
        let init = init.map_err(|_| End::Close(4001, "Initialization Timeout"))??;
        let request =
            request::read(init, &self.runtimes, &self.caller.account).map_err(End::Error)?;
        self.caller
            .account
            .spend(1, Duration::ZERO)
            .map_err(End::Error)?;
        let (language, version) = (request.language, &request.mapping.version);
        outgoing
            .send(json!({ "type": "runtime", "language": language, "version": version }))
            .await?;
        let (actions, receiver) = mpsc::channel(1);
        tokio::select! {
            end = incoming.forward(actions) => end,
            end = self.run(&request, receiver, outgoing) => end,
        }
    }

    async fn run(
        &self,
        request: &Request<'_>,
        actions: mpsc::Receiver<Action>,
        outgoing: &mut Outgoing,
    ) -> Result<End, End> {
        let started = self.runner.interact(
            &self.caller.account,
            &request.job,
            ReceiverStream::new(actions),
        );
        let (_slot, mut events) = started.await?;
        let mut stage = if request.mapping.compiled {
            "compile"
        } else {
            "run"
        };
        outgoing
            .send(json!({ "type": "stage", "stage": stage }))
            .await?;
        let (mut stdout, mut stderr) = (Text::new("stdout"), Text::new("stderr"));
        loop {
            let response = events
                .message()
                .await
                .map_err(RunError::from)?
                .ok_or_else(RunError::no_result)?;
            match response.response.and_then(|response| response.event) {
                Some(Event::CompileOutput(bytes)) if bytes.is_empty() && stage == "compile" => {
                    outgoing.exit(stage, Ending::Exited(0)).await?;
                    stage = "run";
                    outgoing
                        .send(json!({ "type": "stage", "stage": stage }))
                        .await?;
                }
                Some(Event::Stdout(bytes)) => stdout.send(Some(&bytes), outgoing).await?,
                Some(Event::Stderr(bytes) | Event::CompileOutput(bytes)) => {
                    stderr.send(Some(&bytes), outgoing).await?
                }
                Some(Event::Result(result)) => {
                    let finished = Finished::default()
                        .end(result)
                        .without_compile_stage()
                        .with_note_printed();
                    stdout.send(None, outgoing).await?;
                    stderr.send(Some(&finished.stderr), outgoing).await?;
                    stderr.send(None, outgoing).await?;
                    outgoing.exit(stage, finished.ending).await?;
                    return Ok(End::Close(4999, "Job Completed"));
                }
                _ => {}
            }
        }
    }
}

impl Incoming {
    async fn init(&mut self) -> Result<Object, End> {
        loop {
            let message = self.next().await?;
            match message.get("type").and_then(Value::as_str) {
                Some("init") => return Ok(message),
                Some("data" | "signal") => return Err(End::Close(4003, "Not yet initialized")),
                _ => {}
            }
        }
    }

    async fn forward(&mut self, actions: mpsc::Sender<Action>) -> Result<End, End> {
        loop {
            let message = self.next().await?;
            let text = |key: &str| message.get(key).and_then(Value::as_str);
            let action = match text("type") {
                Some("init") => return Err(End::Close(4000, "Already Initialized")),
                Some("data") if text("stream") != Some("stdin") => {
                    return Err(End::Close(4004, "Can only write to stdin"));
                }
                Some("data") => {
                    let data =
                        text("data").ok_or(End::Error("data is required as a string".into()))?;
                    Action::Stdin(data.to_owned().into())
                }
                Some("signal") => Action::Signal(
                    text("signal")
                        .and_then(signals::number)
                        .ok_or(End::Close(4005, "Invalid signal"))?,
                ),
                _ => continue,
            };
            // This fails once the run has ended, and its last output may still be on its way.
            let _ = actions.send(action).await;
        }
    }

    async fn next(&mut self) -> Result<Object, End> {
        loop {
            match self.0.next().await {
                None | Some(Ok(Message::Close(_))) => return Err(End::Disconnected),
                Some(Err(cause)) => {
                    return Err(End::Error(format!("cannot read a message: {cause}")));
                }
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
                Some(Ok(message)) => return json::object(&message.into_data()).map_err(End::Error),
            }
        }
    }
}

impl Outgoing {
    async fn send(&mut self, message: Value) -> Result<(), End> {
        let sent = timeout(SEND_TIMEOUT, self.0.send(message.to_string().into())).await;
        sent.ok().and_then(Result::ok).ok_or(End::Disconnected)
    }

    async fn exit(&mut self, stage: &str, ending: Ending) -> Result<(), End> {
        let (code, signal) = code_and_signal(ending);
        self.send(json!({ "type": "exit", "stage": stage, "code": code, "signal": signal }))
            .await
    }
}

/// One stream of output. A chunk may end in the middle of a character.
struct Text {
    stream: &'static str,
    decoder: Decoder,
}

impl Text {
    fn new(stream: &'static str) -> Self {
        Self {
            stream,
            decoder: UTF_8.new_decoder_without_bom_handling(),
        }
    }

    /// `chunk` is absent at the stream's end.
    async fn send(&mut self, chunk: Option<&[u8]>, outgoing: &mut Outgoing) -> Result<(), End> {
        let bytes = chunk.unwrap_or_default();
        let mut data = String::with_capacity(
            self.decoder
                .max_utf8_buffer_length(bytes.len())
                .unwrap_or_default(),
        );
        let _ = self
            .decoder
            .decode_to_string(bytes, &mut data, chunk.is_none());
        if data.is_empty() {
            return Ok(());
        }
        outgoing
            .send(json!({ "type": "data", "stream": self.stream, "data": data }))
            .await
    }
}

impl From<RunError> for End {
    fn from(error: RunError) -> Self {
        Self::Error(error.to_string())
    }
}
