//! One line of the trail.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use time::OffsetDateTime;

use crate::{
    digest::Digest,
    signing::{PublicKey, Purpose, SigningKey},
};

pub(super) const VERSION: u32 = 1;
/// The signature is a record's last member, and covers every byte before this text.
const SIGNATURE_MEMBER: &str = ",\"signature\":\"";

/// What a record is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The first record of a file, when the service starts.
    Opened,
    /// The first record of any other file.
    Rotated,
    Closed,
    Checkpoint,
    Policy,
    Started,
    Ended,
    Interrupted,
    Reviewed,
    Refused,
    Counts,
    /// From a later release. It is chained and signed like any other.
    #[serde(other)]
    Unknown,
}

/// The members that every record has, and those of a file's first record.
#[derive(Debug, Deserialize)]
pub struct Record {
    pub version: u32,
    pub sequence: u64,
    pub time: String,
    pub event: Kind,
    pub caller: Option<String>,
    pub id: Option<String>,
    pub session_id: Option<String>,
    pub(super) previous: Digest,
    pub(super) trail: Option<String>,
    pub(super) public_key: Option<PublicKey>,
    /// The caller of everything that had started and not ended when this file was begun.
    #[serde(default)]
    pub(super) running: Running,
    pub(super) source_sha256: Option<Digest>,
    pub(super) checker_source_sha256: Option<Digest>,
}

/// A record that has not been numbered, chained or signed yet.
#[derive(Debug, Serialize)]
pub(super) struct Event {
    time: String,
    pub event: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(flatten)]
    details: serde_json::Map<String, Value>,
}

/// The last record of a chain. An empty chain ends at 0, with an empty digest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Head {
    pub sequence: u64,
    /// The digest of the record's line, including its line feed.
    pub digest: Digest,
}

#[derive(Serialize)]
struct Chained<'a> {
    version: u32,
    sequence: u64,
    #[serde(flatten)]
    event: &'a Event,
    previous: &'a Digest,
}

impl Event {
    /// `details` is an object. Its members that are null are left out.
    pub fn new(event: Kind, details: Value) -> Self {
        let blank = Self {
            time: String::new(),
            event,
            caller: None,
            id: None,
            details: serde_json::Map::new(),
        };
        blank.now_with(details)
    }

    pub fn of(mut self, caller: &str, id: Option<&str>) -> Self {
        self.caller = Some(caller.to_owned());
        self.id = id.map(str::to_owned);
        self
    }

    pub fn now_with(mut self, details: Value) -> Self {
        self.time = timestamp(OffsetDateTime::now_utc());
        if let Value::Object(details) = details {
            self.details = details;
            self.details.retain(|_, value| !value.is_null());
        }
        self
    }
}

impl Head {
    /// Appends `event` to `lines` as the next record, and moves on to it.
    pub fn extend(&mut self, event: &Event, key: &SigningKey, lines: &mut Vec<u8>) {
        let chained = Chained {
            version: VERSION,
            sequence: self.sequence + 1,
            event,
            previous: &self.digest,
        };
        let json = serde_json::to_string(&chained).expect("JSON values serialise");
        let body = &json[..json.len() - "}".len()];
        let signature = key.sign(Purpose::AuditRecord, body.as_bytes());
        let line = format!("{body}{SIGNATURE_MEMBER}{signature}\"}}\n");
        lines.extend_from_slice(line.as_bytes());
        self.sequence += 1;
        self.digest = Digest::of(line.as_bytes());
    }
}

/// Whether `key` signed `line`, which includes its line feed.
pub(super) fn is_signed(line: &[u8], key: &PublicKey) -> bool {
    let parts = || {
        str::from_utf8(line)
            .ok()?
            .strip_suffix("\"}\n")?
            .rsplit_once(SIGNATURE_MEMBER)
    };
    parts().is_some_and(|(body, signature)| {
        key.signed(Purpose::AuditRecord, body.as_bytes(), signature)
    })
}

/// RFC 3339 in UTC, always of one width, so that times sort as text.
pub fn timestamp(time: OffsetDateTime) -> String {
    let time = time.to_offset(time::UtcOffset::UTC);
    let (hour, minute, second, micro) = time.to_hms_micro();
    format!(
        "{}T{hour:02}:{minute:02}:{second:02}.{micro:06}Z",
        time.date()
    )
}

/// The caller of everything that has started and not ended, by id.
pub(super) type Running = BTreeMap<String, String>;
