//! A live session's container, whose one link carries many channels. Each channel is a [`Sandbox`]
//! of its own, so a job uses it as it would any other. Dropping it ends that channel's run alone.

use std::{collections::HashMap, net::SocketAddrV4, sync::Arc};

use bytes::Bytes;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use glovebox_supervisor::{
    frame::MAX_DATA_BYTES,
    message::{CHANNEL_WINDOW_BYTES, ChannelId, Command, Event},
};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::{io::ReaderStream, task::AbortOnDropHandle};

use super::{
    Sandbox, SandboxError, Shape,
    link::{Link, Outgoing},
};
use crate::engine::{Container, Resources};

/// Each run, transfer and connection has one.
const MAX_CHANNELS: usize = 512;
/// Less is not worth a command.
const MIN_CREDIT_BYTES: usize = CHANNEL_WINDOW_BYTES / 4;
const COMMANDS_IN_A_WRITE: usize = 16;

type Commands = BoxStream<'static, (Command, Bytes)>;

pub struct Channels {
    // Before `container`, so that the supervisor's stdin closes before the removal begins.
    relay: AbortOnDropHandle<()>,
    container: Arc<Container>,
    shape: Shape,
    proxy: Option<SocketAddrV4>,
    routes: Arc<Mutex<Routes>>,
    /// Everything that is sent comes from one of these streams.
    sources: mpsc::UnboundedSender<Commands>,
    /// What the container uses while no call waits for a run, in millicores, by its own account.
    pub background_load: watch::Receiver<u32>,
}

#[derive(Default)]
struct Routes {
    open: HashMap<ChannelId, Route>,
    last_id: ChannelId,
}

struct Route {
    events: mpsc::UnboundedSender<Bytes>,
    /// How much more the supervisor may send. This is what bounds `events`.
    credit: usize,
}

/// The receiving end of a route. Dropping it removes the route.
struct Inlet {
    id: ChannelId,
    routes: Arc<Mutex<Routes>>,
    sources: mpsc::UnboundedSender<Commands>,
    /// Bytes that have been taken, and not yet credited.
    taken: usize,
}

impl Sandbox {
    /// For a sandbox with a live session's shape, which has had no other use.
    pub fn into_channels(mut self) -> Channels {
        let disk_bytes = self.shape.disk_bytes;
        self.queue(&Command::ServeChannels { disk_bytes }, &[]);
        let (mut link, routes) = (self.link, Arc::<Mutex<Routes>>::default());
        let (sources, all_sources) = mpsc::unbounded_channel();
        let (load, background_load) = watch::channel(0);
        let relayed = routes.clone();
        let relay = async move {
            let sending = send(link.take_outgoing(), all_sources);
            tokio::select! {
                () = sending => {}
                error = receive(&mut link, &relayed, &load) => {
                    tracing::warn!(%error, "a live session was lost");
                }
            }
            relayed.lock().open.clear();
        };
        Channels {
            relay: AbortOnDropHandle::new(tokio::spawn(relay)),
            container: self.container,
            shape: self.shape,
            proxy: self.proxy,
            routes,
            sources,
            background_load,
        }
    }
}

impl Channels {
    pub fn open(&self) -> Result<(ChannelId, Sandbox), SandboxError> {
        let (events, received) = mpsc::unbounded_channel();
        let (input, written) = tokio::io::duplex(MAX_DATA_BYTES);
        let mut routes = self.routes.lock();
        if routes.open.len() >= MAX_CHANNELS {
            return Err(SandboxError::TooManyChannels(MAX_CHANNELS));
        }
        routes.last_id += 1;
        let id = routes.last_id;
        let parts = ReaderStream::with_capacity(written, MAX_DATA_BYTES);
        let commands = parts
            .map(move |part| (Command::Channel(id), part.unwrap_or_default()))
            .chain(stream::iter([(Command::Close(id), Bytes::new())]));
        if self.sources.send(commands.boxed()).is_err() {
            return Err(SandboxError::Closed(String::new()));
        }
        let credit = CHANNEL_WINDOW_BYTES;
        routes.open.insert(id, Route { events, credit });
        drop(routes);
        let mut inlet = Inlet {
            id,
            routes: self.routes.clone(),
            sources: self.sources.clone(),
            taken: 0,
        };
        let output = UnboundedReceiverStream::new(received).map(move |bytes: Bytes| {
            inlet.note_taken(bytes.len());
            Ok(bytes)
        });
        let link = Link::new((Box::pin(input), output.boxed()));
        let mut sandbox = Sandbox::new(link, self.container.clone(), self.shape.clone());
        sandbox.proxy = self.proxy;
        Ok((id, sandbox))
    }

    pub fn is_alive(&self) -> bool {
        !self.relay.is_finished()
    }

    /// Holds the whole container to `cpu_millicores`.
    pub async fn set_cpu(&self, cpu_millicores: u32) -> Result<(), SandboxError> {
        let resources = Resources {
            cpu_millicores,
            ..self.shape.resources
        };
        Ok(self.container.set_resources(resources).await?)
    }
}

impl Inlet {
    fn note_taken(&mut self, bytes: usize) {
        self.taken += bytes;
        if self.taken < MIN_CREDIT_BYTES {
            return;
        }
        let taken = std::mem::take(&mut self.taken);
        if let Some(route) = self.routes.lock().open.get_mut(&self.id) {
            route.credit += taken;
        }
        let credit = Command::Credit(self.id, taken.try_into().unwrap_or(u32::MAX));
        // If the link has gone, the end of the events says so.
        let _ = self
            .sources
            .send(stream::iter([(credit, Bytes::new())]).boxed());
    }
}

impl Drop for Inlet {
    fn drop(&mut self) {
        self.routes.lock().open.remove(&self.id);
    }
}

/// Takes commands from the sources in turn, until the link fails.
async fn send(mut outgoing: Outgoing, sources: mpsc::UnboundedReceiver<Commands>) {
    let commands = UnboundedReceiverStream::new(sources).flatten_unordered(None);
    let mut batches = commands.ready_chunks(COMMANDS_IN_A_WRITE);
    while outgoing.send().await.is_ok()
        && let Some(batch) = batches.next().await
    {
        batch
            .iter()
            .for_each(|(command, data)| outgoing.queue(command, data));
    }
}

/// Hands each event to its channel, and never waits for one. Gives the reason why the link is over.
async fn receive(
    link: &mut Link,
    routes: &Mutex<Routes>,
    load: &watch::Sender<u32>,
) -> SandboxError {
    loop {
        match link.receive().await {
            Ok((Event::Channel(id), data)) if !data.is_empty() => {
                // Events may cross the command that closes their channel.
                let mut routes = routes.lock();
                let Some(route) = routes.open.get_mut(&id) else {
                    continue;
                };
                let Some(credit) = route.credit.checked_sub(data.len()) else {
                    return SandboxError::Unexpected;
                };
                route.credit = credit;
                // Copied, so that a few bytes do not keep the link's whole buffer alive.
                let _ = route.events.send(Bytes::copy_from_slice(&data));
            }
            Ok((Event::BackgroundLoad { millicores }, _)) => drop(load.send_replace(millicores)),
            Ok(_) => return SandboxError::Unexpected,
            Err(error) => return error,
        }
    }
}
