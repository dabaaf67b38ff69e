//! A session, with each of its calls in the plainest form.
//!
//! A test binary includes this beside `support` and `executor`.

#![allow(dead_code, reason = "each test binary uses a part")]

use glovebox_client::pb::{self, attach_process_response::Event, forward_port_request::Action};
use tokio::sync::mpsc;
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};
use tonic::{Status, Streaming};

use crate::executor::{Run, Stub, With, program, run, snippet, strings};

#[derive(Clone, Debug)]
pub struct Session {
    pub stub: Stub,
    pub id: String,
}

/// All that an `AttachProcess` call gave.
#[derive(Debug, Default)]
pub struct Attached {
    /// With what came from stderr in brackets.
    pub output: String,
    pub dropped: u64,
    pub next_offset: u64,
    pub process: pb::ProcessInfo,
}

#[derive(Debug)]
pub struct Connection {
    /// Taking it closes the sending side.
    pub sender: Option<mpsc::UnboundedSender<Action>>,
    pub responses: Streaming<pb::ForwardPortResponse>,
}

pub fn live(language: &str) -> pb::CreateSessionRequest {
    pb::CreateSessionRequest {
        language: language.into(),
        live: true,
        ..Default::default()
    }
}

pub fn live_with(language: &str, change: impl FnOnce(&mut pb::Limits)) -> pb::CreateSessionRequest {
    let mut request = live(language);
    change(request.limits.get_or_insert_default());
    request
}

/// A session that is not live.
pub fn plain(language: &str) -> pb::CreateSessionRequest {
    pb::CreateSessionRequest {
        live: false,
        ..live(language)
    }
}

/// With no time limit.
pub fn detached(code: &str) -> pb::StartProcessRequest {
    let request = pb::ExecuteRequest {
        program: Some(program("bash", code)),
        ..Default::default()
    };
    pb::StartProcessRequest {
        request: Some(request),
        ..Default::default()
    }
}

/// Each failure as "path: ERROR".
pub fn failed(failures: &[pb::FileFailure]) -> Vec<String> {
    let describe = |it: &pb::FileFailure| format!("{}: {:?}", it.path, it.error());
    failures.iter().map(describe).collect()
}

impl Session {
    pub async fn create(stub: &Stub, request: pb::CreateSessionRequest) -> Result<Self, Status> {
        let mut stub = stub.clone();
        let id = stub.create_session(request).await?.into_inner().session_id;
        Ok(Self { stub, id })
    }

    pub async fn open(stub: &Stub, language: &str) -> Self {
        Self::create(stub, live(language)).await.unwrap()
    }

    pub async fn send(&self, request: pb::ExecuteRequest) -> Result<Run, Status> {
        run(&mut self.stub.clone(), request.in_session(&self.id)).await
    }

    pub async fn bash(&self, code: &str) -> Run {
        self.send(snippet("bash", code)).await.unwrap()
    }

    /// The stdout of `code`, which must succeed.
    pub async fn sh(&self, code: &str) -> String {
        self.bash(code).await.ok()
    }

    /// Starts a run, and reads until it has printed `up`. Dropping the events cancels it.
    pub async fn hold(&self, request: pb::ExecuteRequest) -> (Run, Streaming<pb::ExecuteResponse>) {
        let started = self
            .stub
            .clone()
            .execute(request.in_session(&self.id))
            .await;
        let (mut run, mut events) = (Run::default(), started.unwrap().into_inner());
        run.read_until(&mut events, "up").await;
        (run, events)
    }

    pub async fn get(&self) -> Result<pb::Session, Status> {
        let request = pb::GetSessionRequest {
            session_id: self.id.clone(),
        };
        Ok(self
            .stub
            .clone()
            .get_session(request)
            .await?
            .into_inner()
            .session
            .unwrap())
    }

    pub async fn extend(
        &self,
        idle_timeout: Option<prost_types::Duration>,
    ) -> Result<pb::Session, Status> {
        let request = pb::ExtendSessionRequest {
            session_id: self.id.clone(),
            idle_timeout,
        };
        Ok(self
            .stub
            .clone()
            .extend_session(request)
            .await?
            .into_inner()
            .session
            .unwrap())
    }

    pub async fn delete(&self) -> Result<(), Status> {
        let request = pb::DeleteSessionRequest {
            session_id: self.id.clone(),
        };
        self.stub.clone().delete_session(request).await.map(drop)
    }

    pub async fn write(
        &self,
        files: &[(&str, &[u8])],
        report_failures: bool,
    ) -> Result<Vec<String>, Status> {
        let mut requests = Vec::new();
        for (path, content) in files {
            let parts = content.chunks(1 << 20).map(|part| (part, false));
            requests.extend(parts.chain([(&[][..], true)]).map(|(data, last)| {
                pb::WriteFilesRequest {
                    session_id: self.id.clone(),
                    chunk: Some(pb::FileChunk {
                        path: (*path).into(),
                        data: data.to_vec().into(),
                        last,
                        executable: false,
                    }),
                    report_failures,
                }
            }));
        }
        let written = self
            .stub
            .clone()
            .write_files(tokio_stream::iter(requests))
            .await?;
        Ok(failed(&written.get_ref().failures))
    }

    /// For each path, its content or its failure.
    pub async fn read(
        &self,
        paths: &[&str],
        max_file_bytes: Option<u64>,
    ) -> Result<Vec<String>, Status> {
        let request = pb::ReadFilesRequest {
            session_id: self.id.clone(),
            paths: strings(paths),
            max_file_bytes,
            ..Default::default()
        };
        let mut responses = self.stub.clone().read_files(request).await?.into_inner();
        let (mut answers, mut content) = (Vec::new(), Vec::new());
        while let Some(response) = responses.message().await? {
            answers.extend(failed(response.failure.as_slice()));
            if let Some(chunk) = response.chunk {
                content.extend(chunk.data);
                answers.extend(
                    chunk
                        .last
                        .then(|| String::from_utf8(std::mem::take(&mut content)).unwrap()),
                );
            }
        }
        Ok(answers)
    }

    pub async fn stat(
        &self,
        paths: &[&str],
        follow_links: bool,
    ) -> Result<pb::StatFilesResponse, Status> {
        let request = pb::StatFilesRequest {
            session_id: self.id.clone(),
            paths: strings(paths),
            follow_links,
        };
        Ok(self.stub.clone().stat_files(request).await?.into_inner())
    }

    /// The paths, and then the failures.
    pub async fn list(&self, path: &str, depth: u32) -> Result<Vec<String>, Status> {
        let request = pb::ListFilesRequest {
            session_id: self.id.clone(),
            path: path.into(),
            depth,
        };
        let mut responses = self.stub.clone().list_files(request).await?.into_inner();
        let (mut paths, mut failures) = (Vec::new(), Vec::new());
        while let Some(response) = responses.message().await? {
            paths.extend(response.files.into_iter().map(|file| file.path));
            failures.extend(failed(&response.failures));
        }
        Ok([paths, failures].concat())
    }

    pub async fn make_directories(&self, paths: &[&str]) -> Result<Vec<String>, Status> {
        let request = pb::MakeDirectoriesRequest {
            session_id: self.id.clone(),
            paths: strings(paths),
        };
        Ok(failed(
            &self
                .stub
                .clone()
                .make_directories(request)
                .await?
                .get_ref()
                .failures,
        ))
    }

    pub async fn rename(
        &self,
        moves: &[(&str, &str)],
        overwrite: bool,
    ) -> Result<Vec<String>, Status> {
        let moves = moves.iter().map(|(source, destination)| pb::FileMove {
            source: (*source).into(),
            destination: (*destination).into(),
        });
        let request = pb::MoveFilesRequest {
            session_id: self.id.clone(),
            moves: moves.collect(),
            overwrite,
        };
        Ok(failed(
            &self
                .stub
                .clone()
                .move_files(request)
                .await?
                .get_ref()
                .failures,
        ))
    }

    pub async fn remove(&self, paths: &[&str], recursive: bool) -> Result<Vec<String>, Status> {
        let request = pb::DeleteFilesRequest {
            session_id: self.id.clone(),
            paths: strings(paths),
            recursive,
        };
        Ok(failed(
            &self
                .stub
                .clone()
                .delete_files(request)
                .await?
                .get_ref()
                .failures,
        ))
    }

    /// The new process's id.
    pub async fn start(&self, mut request: pb::StartProcessRequest) -> Result<String, Status> {
        request.request = request.request.map(|it| it.in_session(&self.id));
        Ok(self
            .stub
            .clone()
            .start_process(request)
            .await?
            .into_inner()
            .process
            .unwrap()
            .process_id)
    }

    pub async fn processes(&self) -> Result<Vec<pb::ProcessInfo>, Status> {
        let request = pb::ListProcessesRequest {
            session_id: self.id.clone(),
        };
        Ok(self
            .stub
            .clone()
            .list_processes(request)
            .await?
            .into_inner()
            .processes)
    }

    pub async fn attach(
        &self,
        process: &str,
        offset: u64,
        follow: bool,
    ) -> Result<Streaming<pb::AttachProcessResponse>, Status> {
        let request = pb::AttachProcessRequest {
            session_id: self.id.clone(),
            process_id: process.into(),
            offset,
            follow,
        };
        Ok(self
            .stub
            .clone()
            .attach_process(request)
            .await?
            .into_inner())
    }

    pub async fn output(
        &self,
        process: &str,
        offset: u64,
        follow: bool,
    ) -> Result<Attached, Status> {
        let (mut responses, mut all) = (
            self.attach(process, offset, follow).await?,
            Attached::default(),
        );
        while let Some(response) = responses.message().await? {
            all.next_offset = response.next_offset;
            match response.event.unwrap() {
                Event::Stdout(bytes) => all.output += &String::from_utf8_lossy(&bytes),
                Event::Stderr(bytes) => {
                    all.output += &format!("[{}]", String::from_utf8_lossy(&bytes))
                }
                Event::DroppedBytes(count) => all.dropped += count,
                Event::Process(process) => all.process = process,
            }
        }
        Ok(all)
    }

    pub async fn signal(&self, process: &str, signal: i32) -> Result<(), Status> {
        let request = pb::SignalProcessRequest {
            session_id: self.id.clone(),
            process_id: process.into(),
            signal,
        };
        self.stub.clone().signal_process(request).await.map(drop)
    }

    pub async fn input(
        &self,
        process: &str,
        stdin: impl AsRef<[u8]>,
        close_stdin: bool,
    ) -> Result<(), Status> {
        let request = pb::SendInputRequest {
            session_id: self.id.clone(),
            process_id: process.into(),
            stdin: stdin.as_ref().to_vec().into(),
            close_stdin,
        };
        self.stub.clone().send_input(request).await.map(drop)
    }

    pub async fn connect(&self, port: u32) -> Result<Connection, Status> {
        let (sender, actions) = mpsc::unbounded_channel();
        let start = Action::Start(pb::ForwardPortStart {
            session_id: self.id.clone(),
            port,
        });
        let actions = tokio_stream::once(start).chain(UnboundedReceiverStream::new(actions));
        let requests = actions.map(|action| pb::ForwardPortRequest {
            action: Some(action),
        });
        let mut responses = self.stub.clone().forward_port(requests).await?.into_inner();
        assert!(responses.message().await?.unwrap().data.is_empty());
        Ok(Connection {
            sender: Some(sender),
            responses,
        })
    }

    pub async fn snapshot(
        &self,
        lifetime: Option<prost_types::Duration>,
    ) -> Result<pb::Snapshot, Status> {
        let request = pb::CreateSnapshotRequest {
            session_id: self.id.clone(),
            lifetime,
            ..Default::default()
        };
        Ok(self
            .stub
            .clone()
            .create_snapshot(request)
            .await?
            .into_inner()
            .snapshot
            .unwrap())
    }

    /// Every call that needs a session of the caller's, except those that only describe or delete
    /// it. Each is named, and is valid if the session is live, has a process `p1` and serves port 8000.
    pub async fn use_in_every_way(&self) -> Vec<(&'static str, Result<(), Status>)> {
        vec![
            ("Execute", self.send(snippet("bash", ":")).await.map(drop)),
            ("ExtendSession", self.extend(None).await.map(drop)),
            (
                "WriteFiles",
                self.write(&[("~/private-name", b"private-content")], true)
                    .await
                    .map(drop),
            ),
            (
                "StatFiles",
                self.stat(&["~/private-name"], false).await.map(drop),
            ),
            ("ListFiles", self.list("private-folder", 1).await.map(drop)),
            (
                "MakeDirectories",
                self.make_directories(&["private-folder"]).await.map(drop),
            ),
            (
                "MoveFiles",
                self.rename(&[("~/private-name", "private-name")], true)
                    .await
                    .map(drop),
            ),
            (
                "DeleteFiles",
                self.remove(&["private-name"], false).await.map(drop),
            ),
            (
                "StartProcess",
                self.start(detached("echo private-code")).await.map(drop),
            ),
            ("ListProcesses", self.processes().await.map(drop)),
            ("AttachProcess", self.output("p1", 0, false).await.map(drop)),
            ("SendInput", self.input("p1", "private-input", false).await),
            ("SignalProcess", self.signal("p1", libc::SIGCONT).await),
            (
                "ForwardPort",
                async {
                    self.connect(8000)
                        .await?
                        .finish(b"private-data")
                        .await
                        .map(drop)
                }
                .await,
            ),
            ("CreateSnapshot", self.snapshot(None).await.map(drop)),
        ]
    }

    /// Starts a Python server on `host` that sends back what it gets, and waits until it listens.
    pub async fn serve_echo(&self, host: &str, port: u16) -> String {
        let server = format!(
            "exec python3 -c '
import socket, threading
server = socket.create_server((\"{host}\", {port}), family=socket.AF_INET6 if \":\" in \"{host}\" else socket.AF_INET)
print(\"up\")
def echo(peer):
    with peer:
        while data := peer.recv(65536):
            peer.sendall(data)
while True:
    threading.Thread(target=echo, args=server.accept()[:1]).start()'"
        );
        let id = self
            .start(pb::StartProcessRequest {
                keep_stdin_open: true,
                ..detached(&server)
            })
            .await
            .unwrap();
        let first = self
            .attach(&id, 0, true)
            .await
            .unwrap()
            .message()
            .await
            .unwrap();
        assert!(
            matches!(first.clone().unwrap().event, Some(Event::Stdout(_))),
            "{first:?}"
        );
        id
    }
}

impl Connection {
    pub fn send(&self, data: &[u8]) {
        for part in data.chunks(1 << 20) {
            self.sender
                .as_ref()
                .unwrap()
                .send(Action::Data(part.to_vec().into()))
                .unwrap();
        }
    }

    /// Sends `data`, closes the sending side, and reads to the end.
    pub async fn finish(mut self, data: &[u8]) -> Result<Vec<u8>, Status> {
        self.send(data);
        self.sender = None;
        let mut received = Vec::new();
        while let Some(response) = self.responses.message().await? {
            received.extend(response.data);
        }
        Ok(received)
    }
}

/// The ids of the caller's sessions.
pub async fn session_ids(stub: &Stub) -> Result<Vec<String>, Status> {
    let listed = stub
        .clone()
        .list_sessions(pb::ListSessionsRequest {})
        .await?
        .into_inner();
    listed
        .map(|it| Ok(it?.session.unwrap().session_id))
        .collect()
        .await
}

/// The ids of the caller's snapshots.
pub async fn snapshot_ids(stub: &Stub) -> Result<Vec<String>, Status> {
    let listed = stub
        .clone()
        .list_snapshots(pb::ListSnapshotsRequest {})
        .await?
        .into_inner();
    listed
        .map(|it| Ok(it?.snapshot.unwrap().snapshot_id))
        .collect()
        .await
}

pub async fn delete_snapshot(stub: &Stub, id: &str) -> Result<(), Status> {
    let request = pb::DeleteSnapshotRequest {
        snapshot_id: id.into(),
    };
    stub.clone().delete_snapshot(request).await.map(drop)
}

pub fn from_snapshot(id: &str) -> pb::CreateSessionRequest {
    pb::CreateSessionRequest {
        snapshot_id: id.into(),
        ..Default::default()
    }
}
