//! Listeners on the user's loopback interface that lead to a session's ports.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, SocketAddr},
};

use anyhow::{Context, Result, ensure};
use glovebox_client::pb::{self, forward_port_request::Action};
use tokio::{
    net::TcpListener,
    sync::Mutex,
    task::{AbortHandle, JoinSet},
};

use crate::cli::{
    execute::{connection::Executor, session::forward_connections},
    messages::report,
};

const MAX_PORTS: usize = 8;

/// One session's listeners. Dropping it closes them.
#[derive(Default)]
pub struct Forwards(Mutex<Listeners>);

#[derive(Default)]
struct Listeners {
    /// By the session's port.
    addresses: HashMap<u16, (SocketAddr, AbortHandle)>,
    tasks: JoinSet<()>,
}

impl Forwards {
    /// The local address that leads to `port`, on which something must be listening.
    pub async fn open(
        &self,
        executor: &Executor,
        session_id: &str,
        port: u16,
    ) -> Result<SocketAddr> {
        let start = pb::ForwardPortStart {
            session_id: session_id.into(),
            port: port.into(),
        };
        let mut executor = executor.clone();
        probe(&mut executor, start.clone()).await?;
        let Listeners { addresses, tasks } = &mut *self.0.lock().await;
        addresses.retain(|_, (_, task)| !task.is_finished());
        if let Some((address, _)) = addresses.get(&port) {
            return Ok(*address);
        }
        ensure!(
            addresses.len() < MAX_PORTS,
            "a session can have at most {MAX_PORTS} forwarded ports"
        );
        // The system chooses the port. A model could choose one at which the user's own programs
        // expect something else, such as a database.
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        let listener = listener.context("cannot listen on 127.0.0.1")?;
        let address = listener.local_addr()?;
        let task = tasks.spawn(async move {
            if let Err(error) = forward_connections(&executor, listener, start).await {
                report(&error);
            }
        });
        addresses.insert(port, (address, task));
        Ok(address)
    }
}

/// Connects once, so that the model hears of a failure before the user does.
async fn probe(executor: &mut Executor, start: pb::ForwardPortStart) -> Result<()> {
    let request = pb::ForwardPortRequest {
        action: Some(Action::Start(start)),
    };
    let responses = executor.forward_port(tokio_stream::once(request)).await?;
    responses.into_inner().message().await?;
    Ok(())
}
