//! The executor's other calls in their plainest form, for tests that are about something else.
//!
//! A test binary includes this beside `support` and `executor`.

#![allow(dead_code, reason = "each test binary uses a part")]

use glovebox_client::pb::{self, execute_batch_response::Event, interact_request::Action};
use tokio::sync::mpsc;
use tokio_stream::{StreamExt, wrappers::ReceiverStream};
use tonic::{Status, Streaming};

use crate::executor::{Run, Stub, patient, run, snippet};

pub fn bash(code: &str) -> pb::ExecuteRequest {
    snippet("bash", code)
}

pub async fn execute(stub: &Stub, request: pb::ExecuteRequest) -> Result<Run, Status> {
    run(&mut stub.clone(), request).await
}

/// A program that goes on until its stdin is closed, and echoes it.
pub fn waiting() -> pb::ExecuteRequest {
    bash("echo up; cat")
}

/// An `Interact` call whose program has printed `up`. Dropping it cancels the call.
#[derive(Debug)]
pub struct Held {
    actions: mpsc::Sender<Action>,
    responses: Streaming<pb::InteractResponse>,
    pub run: Run,
}

impl Held {
    pub async fn start(mut stub: Stub, request: pb::ExecuteRequest) -> Result<Self, Status> {
        let (actions, queued) = mpsc::channel(2);
        let start = Action::Start(pb::InteractStart {
            request: Some(request),
            terminal: None,
        });
        let requests = tokio_stream::once(start).chain(ReceiverStream::new(queued));
        let requests = requests.map(|action| pb::InteractRequest {
            action: Some(action),
        });
        let mut held = Self {
            actions,
            responses: stub.interact(requests).await?.into_inner(),
            run: Run::default(),
        };
        while !held.run.out().contains("up\n") {
            assert!(held.read().await?, "it ended early: {:?}", held.run);
        }
        Ok(held)
    }

    /// Sends `stdin` and closes it. If the call has already ended, the result says how.
    pub async fn finish(self, stdin: &str) -> Result<Run, Status> {
        for action in [
            Action::Stdin(stdin.to_owned().into()),
            Action::CloseStdin(true),
        ] {
            let _ = self.actions.send(action).await;
        }
        self.outcome().await
    }

    /// Waits for the call to end by itself.
    pub async fn outcome(mut self) -> Result<Run, Status> {
        while self.read().await? {}
        Ok(self.run)
    }

    async fn read(&mut self) -> Result<bool, Status> {
        let response = self.responses.message().await?;
        let response = response.map(|it| self.run.add(it.response.unwrap()));
        Ok(response.is_some())
    }
}

/// A batch whose cases each expect their own input back.
pub fn echo_batch(program: pb::Program, inputs: &[&str]) -> pb::ExecuteBatchRequest {
    let case = |text: &&str| pb::Case {
        stdin: text.to_string().into(),
        expected_stdout: Some(text.to_string().into()),
        ..Default::default()
    };
    pb::ExecuteBatchRequest {
        program: Some(program),
        cases: inputs.iter().map(case).collect(),
        limits: Some(patient()),
        ..Default::default()
    }
}

/// A batch's id and its totals.
pub async fn judge(
    stub: &Stub,
    request: pb::ExecuteBatchRequest,
) -> Result<(String, pb::BatchResult), Status> {
    let mut events = stub.clone().execute_batch(request).await?.into_inner();
    let mut judged = <(String, pb::BatchResult)>::default();
    while let Some(response) = events.message().await? {
        match response.event.unwrap() {
            Event::Started(started) => judged.0 = started.execution_id,
            Event::Result(total) => judged.1 = total,
            Event::CaseResult(_) | Event::GroupResult(_) | Event::CompileOutput(_) => {}
        }
    }
    Ok(judged)
}

/// The new session's id.
pub async fn open_session(stub: &Stub, language: &str) -> Result<String, Status> {
    let request = pb::CreateSessionRequest {
        language: language.into(),
        ..Default::default()
    };
    let created = stub.clone().create_session(request).await?;
    Ok(created.into_inner().session_id)
}

pub async fn delete_session(stub: &Stub, id: &str) -> Result<(), Status> {
    let session_id = id.into();
    let request = pb::DeleteSessionRequest { session_id };
    stub.clone().delete_session(request).await.map(drop)
}

pub async fn upload(stub: &Stub, session: &str, path: &str, text: &str) -> Result<(), Status> {
    let request = pb::WriteFilesRequest {
        session_id: session.into(),
        chunk: Some(pb::FileChunk {
            path: path.into(),
            data: text.to_owned().into(),
            last: true,
            executable: false,
        }),
        ..Default::default()
    };
    let requests = tokio_stream::once(request);
    stub.clone().write_files(requests).await.map(drop)
}

/// The contents of all the session's files, one after another.
pub async fn download(stub: &Stub, session: &str) -> Result<Vec<u8>, Status> {
    let request = pb::ReadFilesRequest {
        session_id: session.into(),
        globs: vec!["**".into()],
        ..Default::default()
    };
    let mut responses = stub.clone().read_files(request).await?.into_inner();
    let mut bytes = Vec::new();
    while let Some(response) = responses.message().await? {
        bytes.extend(response.chunk.unwrap_or_default().data);
    }
    Ok(bytes)
}

pub async fn languages(stub: &Stub) -> Result<Vec<pb::Language>, Status> {
    let request = pb::ListLanguagesRequest {};
    let listed = stub.clone().list_languages(request).await?;
    Ok(listed.into_inner().languages)
}
