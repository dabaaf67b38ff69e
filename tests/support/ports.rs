//! Loopback ports: finding a free one, and asking a service's plain HTTP port.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    sync::atomic::{AtomicU32, Ordering},
};

use super::HANG_TIMEOUT;

/// A port for a server that cannot choose its own, or that must come back on the same one. It is
/// below the range from which the kernel gives ports out, so nobody takes it in between.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || std::process::id() * 97 + TAKEN.fetch_add(1, Ordering::Relaxed);
    std::iter::repeat_with(next)
        .map(|number| 20_000 + u16::try_from(number % 10_000).unwrap())
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// The status and the body of a GET on loopback. The status is 0 if nothing answers.
pub fn get(port: u16, path: &str) -> (u16, String) {
    exchange(port, &format!("GET {path} HTTP/1.0\r\n\r\n"))
}

pub fn exchange(port: u16, request: &str) -> (u16, String) {
    let answer = || {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).ok()?;
        socket.set_read_timeout(Some(HANG_TIMEOUT)).ok()?;
        socket.write_all(request.as_bytes()).ok()?;
        let mut text = String::new();
        socket.read_to_string(&mut text).ok()?;
        let (head, body) = text.split_once("\r\n\r\n")?;
        Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
    };
    answer().unwrap_or_default()
}

/// The present value of one series, written as on the metrics page.
pub fn sample(port: u16, series: &str) -> Option<f64> {
    let (status, page) = get(port, "/metrics");
    assert_eq!(status, 200, "no metrics on port {port}");
    page.lines().find_map(|line| {
        let (name, value) = line.rsplit_once(' ')?;
        (name.trim_end_matches("{}") == series).then(|| value.parse().unwrap())
    })
}

/// As [`sample`], and 0 for a series that is not there yet.
pub fn metric(port: u16, series: &str) -> f64 {
    sample(port, series).unwrap_or(0.0)
}
