//! Simulates a crash or an alteration at every offset. The end-to-end tests cover the rest.

use std::{fs, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;
use tempfile::TempDir;

use super::{
    Kind, checkpoint,
    log::Log,
    read::Trail,
    record::Event,
    verify::{Evidence, Fault, verify},
};
use crate::signing::SigningKey;

fn key(seed: u8) -> SigningKey {
    let der = [
        b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20",
        &[seed; 32][..],
    ]
    .concat();
    let label = "PRIVATE KEY-----";
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        format!(
            "-----BEGIN {label}\n{}\n-----END {label}\n",
            STANDARD.encode(der)
        ),
    )
    .unwrap();
    SigningKey::load(file.path()).unwrap()
}

/// Two files, in which `a` starts in the first and never ends, and `b` starts and ends.
fn crashed_trail() -> TempDir {
    let dir = TempDir::new().unwrap();
    let mut log = Log::open(dir.path(), key(1), "test").unwrap();
    log.push(Event::new(Kind::Started, json!({})).of("ann", Some("a")));
    log.sync().unwrap();
    log.rotate().unwrap();
    log.push(Event::new(Kind::Started, json!({})).of("ann", Some("b")));
    log.push(Event::new(Kind::Ended, json!({})).of("ann", Some("b")));
    log.sync().unwrap();
    dir
}

fn fault(dir: &Path) -> Option<Fault> {
    let evidence = Evidence {
        keys: vec![key(1).public()],
        ..Evidence::default()
    };
    verify(dir, &evidence).unwrap().pop().unwrap().fault
}

fn ids(dir: &Path, kinds: &[Kind]) -> Vec<String> {
    let trail = Trail::at(dir).unwrap();
    let records = trail.lines().map(|line| line.unwrap().record().unwrap());
    let mut ids: Vec<_> = records
        .filter(|it| kinds.contains(&it.event))
        .filter_map(|it| it.id)
        .collect();
    ids.sort();
    ids
}

#[test]
fn wherever_a_crash_cuts_the_file_everything_that_started_gets_one_end() {
    let last = |dir: &TempDir| Trail::at(dir.path()).unwrap().files.pop().unwrap();
    let bytes = fs::read(last(&crashed_trail())).unwrap();
    let line_ends = (0..bytes.len()).filter(|index| bytes[*index] == b'\n');
    for length in line_ends
        .flat_map(|end| [end - 100, end, end + 1])
        .chain([0])
    {
        let dir = crashed_trail();
        let file = fs::File::options().write(true).open(last(&dir)).unwrap();
        file.set_len(length as u64).unwrap();
        assert!(fault(dir.path()).is_none(), "cut at {length}");
        drop(Log::open(dir.path(), key(1), "test").unwrap());
        assert!(
            fault(dir.path()).is_none(),
            "cut at {length}, then restarted"
        );
        assert_eq!(
            ids(dir.path(), &[Kind::Started]),
            ids(dir.path(), &[Kind::Ended, Kind::Interrupted])
        );
        assert!(ids(dir.path(), &[Kind::Interrupted]).contains(&"a".into()));
    }
}

#[test]
fn whichever_byte_is_changed_its_own_record_is_named() {
    let dir = crashed_trail();
    let path = Trail::at(dir.path()).unwrap().files.remove(0);
    let bytes = fs::read(&path).unwrap();
    for index in (0..bytes.len()).step_by(3) {
        let mut changed = bytes.clone();
        changed[index] ^= 1;
        fs::write(&path, changed).unwrap();
        let line = bytes[..index].iter().filter(|byte| **byte == b'\n').count() + 1;
        assert_eq!(
            fault(dir.path()).map(|it| it.sequence),
            Some(line as u64),
            "byte {index}"
        );
    }
}

#[test]
fn a_restart_does_not_hide_that_the_trail_was_cut_short() {
    let dir = crashed_trail();
    drop(Log::open(dir.path(), key(1), "test").unwrap());
    fs::remove_file(Trail::at(dir.path()).unwrap().files.pop().unwrap()).unwrap();
    assert_eq!(fault(dir.path()).unwrap().sequence, 7);
    drop(Log::open(dir.path(), key(1), "test").unwrap());
    fs::remove_file(dir.path().join(checkpoint::FILE)).unwrap();
    assert_eq!(fault(dir.path()).unwrap().sequence, 7);
}

#[test]
fn records_go_to_a_new_file_if_theirs_is_deleted() {
    let dir = TempDir::new().unwrap();
    let mut log = Log::open(dir.path(), key(1), "test").unwrap();
    fs::remove_file(&Trail::at(dir.path()).unwrap().files[0]).unwrap();
    log.push(Event::new(Kind::Started, json!({})).of("ann", Some("a")));
    log.sync().unwrap();
    assert_eq!(ids(dir.path(), &[Kind::Started]), ["a"]);
}

#[test]
fn two_services_cannot_share_a_directory() {
    let dir = TempDir::new().unwrap();
    let _first = Log::open(dir.path(), key(1), "test").unwrap();
    let error = Log::open(dir.path(), key(2), "test").err().unwrap();
    assert!(error.to_string().contains("another service"));
}
