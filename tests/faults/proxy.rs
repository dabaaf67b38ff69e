//! A socket in front of the engine, which a test can stop, hang or speak through.

use std::{
    io,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use serde_json::Value;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    runtime::{Builder, Runtime},
    sync::watch,
    task::JoinSet,
};

pub struct Proxy {
    dir: TempDir,
    faults: Arc<Faults>,
    /// Its own, since a test blocks while an executor starts and stops.
    runtime: Option<Runtime>,
}

#[derive(Default)]
struct Faults {
    hung: watch::Sender<bool>,
    starts_wait: watch::Sender<bool>,
    edit: Mutex<Option<Edit>>,
    impostors: Mutex<Vec<Impostor>>,
}

/// A change to the JSON of the calls whose request line holds `path`.
#[derive(Clone, Copy)]
pub struct Edit {
    pub path: &'static str,
    pub request: fn(&mut Value),
    pub response: fn(&mut Value),
}

/// Takes a supervisor's place on its container's stream.
#[derive(Clone)]
pub struct Impostor {
    /// It takes over when the executor sends this. Empty: from the start.
    pub cue: String,
    /// 1 for stdout, 2 for stderr.
    pub stream: u8,
    pub bytes: Vec<u8>,
    pub then: Then,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    Wait,
    Repeat,
    Close,
}

type Socket = BufReader<UnixStream>;

impl Proxy {
    pub fn new() -> Self {
        let mut proxy = Self {
            dir: TempDir::new().unwrap(),
            faults: Arc::default(),
            runtime: None,
        };
        proxy.start();
        proxy
    }

    /// The line of an executor's configuration that points it here.
    pub fn config(&self) -> String {
        format!("engine.host = 'unix://{}'\n", self.socket().display())
    }

    pub fn start(&mut self) {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_io().build().unwrap();
        let entered = runtime.enter();
        let listener = UnixListener::bind(self.socket()).unwrap();
        let faults = self.faults.clone();
        runtime.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(serve(BufReader::new(client), faults.clone()));
            }
        });
        drop(entered);
        self.runtime = Some(runtime);
    }

    /// Removes the socket and closes every connection, which ends every container, as an engine
    /// does when it stops.
    pub fn stop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            std::fs::remove_file(self.socket()).unwrap();
            runtime.shutdown_background();
        }
    }

    /// While it is hung, it takes connections and passes nothing on, not even their end.
    pub fn set_hung(&self, hung: bool) {
        self.faults.hung.send_replace(hung);
    }

    /// While this is set, containers are made and do not start. All other calls pass.
    pub fn set_starts_wait(&self, wait: bool) {
        self.faults.starts_wait.send_replace(wait);
    }

    pub fn edit(&self, edit: Edit) {
        *self.faults.edit.lock().unwrap() = Some(edit);
    }

    /// For containers that start from now on.
    pub fn impersonate(&self, impostors: Vec<Impostor>) {
        *self.faults.impostors.lock().unwrap() = impostors;
    }

    fn socket(&self) -> PathBuf {
        self.dir.path().join("engine.sock")
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Faults {
    async fn awake(&self) {
        let _ = self.hung.subscribe().wait_for(|hung| !hung).await;
    }
}

/// The executor makes one call on each connection.
async fn serve(mut client: Socket, faults: Arc<Faults>) -> io::Result<()> {
    let head = read_head(&mut client).await?;
    let line = head.lines().next().unwrap_or_default();
    faults.awake().await;
    if line.contains("/start") {
        let _ = faults.starts_wait.subscribe().wait_for(|wait| !wait).await;
    }
    let host = std::env::var("DOCKER_HOST").unwrap_or_default();
    let path = host.strip_prefix("unix://");
    let engine = UnixStream::connect(path.unwrap_or("/var/run/docker.sock")).await?;
    let mut engine = BufReader::new(engine);
    let edit = *faults.edit.lock().unwrap();
    if let Some(edit) = edit.filter(|edit| line.contains(edit.path)) {
        return relay_edited(&head, client, engine, edit).await;
    }

    engine.write_all(head.as_bytes()).await?;
    let mut impostors = Vec::new();
    if line.contains("/attach") {
        let answer = read_head(&mut engine).await?;
        client.write_all(answer.as_bytes()).await?;
        impostors.clone_from(&faults.impostors.lock().unwrap());
    }
    let (mut from_client, mut to_client) = tokio::io::split(client);
    let (mut from_engine, mut to_engine) = tokio::io::split(engine);
    let impostor = match impostors.iter().find(|impostor| impostor.cue.is_empty()) {
        None => tokio::select! {
            cued = pump(&mut from_client, &mut to_engine, &faults, &impostors) => cued?,
            ended = pump(&mut from_engine, &mut to_client, &faults, &[]) => ended?,
        },
        at_once => at_once,
    };
    let Some(impostor) = impostor else {
        return Ok(());
    };
    let mut nowhere = tokio::io::sink();
    tokio::select! {
        spoken = speak(impostor, &mut to_client) => spoken,
        closed = tokio::io::copy(&mut from_client, &mut nowhere) => closed.map(drop),
    }
}

/// Copies until the end, or until an impostor's cue comes.
async fn pump<'a>(
    from: &mut (impl AsyncRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
    faults: &Faults,
    impostors: &'a [Impostor],
) -> io::Result<Option<&'a Impostor>> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = from.read(&mut buffer).await;
        faults.awake().await;
        let bytes = &buffer[..count?];
        let is_cued = |it: &&Impostor| String::from_utf8_lossy(bytes).contains(&it.cue);
        let cued = impostors.iter().find(is_cued);
        if bytes.is_empty() || cued.is_some() {
            return Ok(cued);
        }
        to.write_all(bytes).await?;
    }
}

async fn speak(impostor: &Impostor, to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
    let mut framed = Vec::new();
    for chunk in impostor.bytes.chunks(32 << 10) {
        let length = u32::try_from(chunk.len()).unwrap().to_be_bytes();
        framed.extend([&[impostor.stream, 0, 0, 0], &length, chunk].concat());
    }
    loop {
        to.write_all(&framed).await?;
        match impostor.then {
            Then::Wait => std::future::pending().await,
            Then::Repeat => {}
            Then::Close => return Ok(()),
        }
    }
}

async fn relay_edited(
    head: &str,
    mut client: Socket,
    mut engine: Socket,
    edit: Edit,
) -> io::Result<()> {
    let message = |line: &str, body: &[u8], change: fn(&mut Value)| {
        let body = serde_json::from_slice(body).map_or(String::new(), |mut json| {
            change(&mut json);
            json.to_string()
        });
        let length = body.len();
        format!(
            "{line}\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
        )
    };
    let first_line = |head: &str| head.lines().next().unwrap().replace("HTTP/1.1", "HTTP/1.0");
    let lower = head.to_lowercase();
    let length = lower
        .lines()
        .find_map(|it| it.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    client.read_exact(&mut body).await?;
    // In HTTP/1.0 the answer is not cut into chunks, and ends with the connection.
    let request = message(&first_line(head), &body, edit.request);
    engine.write_all(request.as_bytes()).await?;

    let head = read_head(&mut engine).await?;
    body.clear();
    engine.read_to_end(&mut body).await?;
    let response = message(&first_line(&head), &body, edit.response);
    client.write_all(response.as_bytes()).await
}

async fn read_head(socket: &mut Socket) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if socket.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}
