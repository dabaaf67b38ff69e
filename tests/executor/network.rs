//! Named networks, against listeners that the tests start.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use crate::prelude::*;

const FETCH: &str = r#"
import socket, sys, urllib.error, urllib.request
def fetch(url):
    try:
        return urllib.request.urlopen(url, timeout=60).read().decode()
    except urllib.error.HTTPError as error:
        return error.code
def reaches(address, port):
    try:
        return bool(socket.create_connection((address, port), 2))
    except OSError:
        return False
"#;

/// The address that containers on the default bridge know the host by.
pub fn host_address() -> String {
    let template = "{{range .IPAM.Config}}{{.Subnet}} {{end}}";
    let subnet = docker(&["network", "inspect", "bridge", "--format", template]);
    let first: std::net::Ipv4Addr = subnet.split('/').next().unwrap().parse().unwrap();
    std::net::Ipv4Addr::from_bits(first.to_bits() + 1).to_string()
}

/// A web server on the host.
struct Site {
    host: String,
    port: u16,
    visits: Arc<AtomicUsize>,
}

impl Site {
    fn start() -> Self {
        need_images(&["proxy"]);
        let host = host_address();
        let listener = TcpListener::bind("0.0.0.0:0").unwrap();
        let (port, visits) = (
            listener.local_addr().unwrap().port(),
            Arc::<AtomicUsize>::default(),
        );
        let count = visits.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                count.fetch_add(1, Ordering::SeqCst);
                BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .find(String::is_empty);
                let _ = stream.write_all(b"HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\nhello");
            }
        });
        Self { host, port, visits }
    }

    fn visits(&self) -> usize {
        self.visits.load(Ordering::SeqCst)
    }
}

fn online(network: &str, code: &str) -> pb::ExecuteRequest {
    python(&format!("{FETCH}\n{code}")).with(|request| request.network = network.into())
}

#[tokio::test]
async fn the_proxy_passes_only_listed_hosts_and_ports() {
    let (site, other) = (Site::start(), Site::start());
    let Site { host, port, .. } = &site;
    let executor = Executor::start(&format!(
        "[networks.site]\ncallers = ['spiffe://glovebox/client/client']\nallow = ['{host}']\n\
         allow_private = ['{host}/32']\nports = [{port}]"
    ));
    let code = format!(
        "print(fetch('http://{host}:{port}/'), fetch('http://{host}:{}/'), fetch('http://example.invalid:{port}/'))",
        other.port
    );
    assert_eq!(
        executor.run(online("site", &code)).await.ok(),
        "hello 403 403\n"
    );
    assert_eq!((site.visits(), other.visits()), (1, 0));

    let denied = run(&mut executor.stub_as("stranger").await, online("site", "")).await;
    expect_status(&denied.unwrap_err(), Code::PermissionDenied, "may not use");
    executor.expect_no_containers().await;
    eventually("no network is left", async || {
        executor.networks().is_empty()
    })
    .await;
}

#[tokio::test]
async fn private_and_loopback_addresses_are_refused_even_when_any_host_is_allowed() {
    let site = Site::start();
    let Site { host, port, .. } = &site;
    let executor = Executor::start(&format!(
        "[networks.any]\ncallers = ['*']\nallow = ['*']\nports = [{port}]"
    ));
    let code = format!(
        "import os; del os.environ['no_proxy']\n\
         print(*(fetch(f'http://{{h}}:{port}/') for h in ['{host}', '[::ffff:{host}]', '127.0.0.1', 'localhost']))"
    );
    assert_eq!(
        executor.run(online("any", &code)).await.ok(),
        "403 403 403 403\n"
    );
    assert_eq!(site.visits(), 0);
}

#[tokio::test]
async fn a_sandbox_reaches_neither_another_nor_the_host() {
    let site = Site::start();
    let Site { host, port, .. } = &site;
    let executor = Executor::start("[networks.any]\ncallers = ['*']\nallow = ['*']");
    let own_address = "import os, ipaddress\nproxy = os.environ['http_proxy'][7:].split(':')\n\
                       own = socket.create_connection(proxy).getsockname()[0]";
    let serve = format!(
        "{own_address}\ns = socket.create_server(('', 4000)); assert reaches(own, 4000)\nprint(own, 'up'); s.accept(); s.accept()"
    );
    let mut events = executor
        .stub()
        .await
        .execute(online("any", &serve))
        .await
        .unwrap()
        .into_inner();
    let mut server = Run::default();
    server.read_until(&mut events, " up").await;
    let neighbour = server.out().split(' ').next().unwrap().to_owned();

    let code = format!(
        "{own_address}\ngateway = str(ipaddress.ip_network(own + '/29', False)[1])\n\
         print(reaches('{neighbour}', 4000), reaches('{host}', {port}), reaches(gateway, {port}))"
    );
    assert_eq!(
        executor.run(online("any", &code)).await.ok(),
        "False False False\n"
    );
    assert_eq!(site.visits(), 0);
}
