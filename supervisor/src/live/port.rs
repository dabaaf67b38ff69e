//! A connection to a port on the container's loopback interface.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, TcpStream},
    time::Duration,
};

use glovebox_supervisor::message::{Command, Stream};

use crate::{buffers::Outbox, process::Process, pump::Pump};

/// Loopback answers at once, unless the server's queue is full. Everything else waits meanwhile.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(20);

pub struct Connection {
    socket: TcpStream,
    /// The socket, as if it were a program's stdin and stdout.
    pub ends: Process,
    pub pump: Pump,
}

impl Connection {
    pub fn open(port: u16) -> io::Result<Self> {
        let connect =
            |host: IpAddr| TcpStream::connect_timeout(&(host, port).into(), CONNECT_TIMEOUT);
        let socket = connect(Ipv4Addr::LOCALHOST.into())
            .or_else(|first| connect(Ipv6Addr::LOCALHOST.into()).or(Err(first)))?;
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        let mut ends = Process::default();
        ends.stdin = Some(socket.try_clone()?.into());
        ends.outputs = vec![(Stream::Stdout, socket.try_clone()?.into())];
        Ok(Self {
            socket,
            ends,
            pump: Pump::default(),
        })
    }

    pub fn handle(&mut self, command: &Command, data: &[u8]) {
        match command {
            Command::Input(port) => self.pump.push(*port, data),
            Command::CloseStdin => self.pump.close_stdin(&self.ends),
            _ => {}
        }
    }

    pub fn feed(&mut self, outbox: &mut Outbox) {
        let was_open = self.ends.stdin.is_some();
        self.pump.feed(&mut self.ends, outbox);
        if was_open && self.ends.stdin.is_none() {
            // It fails only if the server has closed the connection already.
            let _ = self.socket.shutdown(Shutdown::Write);
        }
    }
}
