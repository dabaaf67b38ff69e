//! Small things that several modules need.

use std::{
    fmt::Write,
    sync::{Mutex, MutexGuard, PoisonError},
};

use ring::rand::{SystemRandom, generate};

/// Locks `mutex`. Our critical sections leave their data whole, even if one were to panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn random_bytes() -> [u8; 16] {
    generate(&SystemRandom::new())
        .expect("the kernel supplies random bytes")
        .expose()
}

/// 128 random bits, in hex.
pub fn random_id() -> String {
    hex(&random_bytes())
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

pub fn host_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A tar archive of files that everyone may read and run, in the order given.
pub fn tar_archive<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        archive
            .append_data(&mut header, name, content)
            .expect("the name is a checked relative path");
    }
    archive.into_inner().expect("a Vec takes every write")
}
