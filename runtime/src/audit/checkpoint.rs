//! A checkpoint: the signed number and digest of a trail's latest record, short enough for one log
//! line.

use std::{
    fs,
    io::{self, BufRead},
    path::Path,
};

use super::record::Head;
use crate::signing::{PublicKey, Purpose, SigningKey};

const PREFIX: &str = "glovebox-checkpoint-1:";
/// In a trail's directory, the file that holds its latest checkpoint.
pub(super) const FILE: &str = "checkpoint";

#[derive(Debug, Clone)]
pub struct Checkpoint {
    pub(super) trail: String,
    pub(super) head: Head,
    pub(super) key: PublicKey,
}

impl Checkpoint {
    /// Every checkpoint in a service's log, whatever its format and whatever else it holds.
    pub fn find_all(log: impl BufRead) -> io::Result<Vec<Self>> {
        let mut found = Vec::new();
        for (index, line) in log.split(b'\n').enumerate() {
            // Dropping NULs reads the UTF-16 that PowerShell makes of redirected output.
            let line = String::from_utf8_lossy(&line?).replace('\0', "");
            for (start, _) in line.match_indices(PREFIX) {
                let damaged = || format!("the checkpoint on line {} is damaged", index + 1);
                found.push(Self::parse(&line[start..]).ok_or_else(|| io::Error::other(damaged()))?);
            }
        }
        Ok(found)
    }

    /// The checkpoint that the service left beside the trail in `dir`, if it is there.
    pub(super) fn latest(dir: &Path) -> io::Result<Option<Self>> {
        let text = match fs::read(dir.join(FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let checkpoint = Self::parse(&String::from_utf8_lossy(&text));
        checkpoint
            .map(Some)
            .ok_or_else(|| io::Error::other("the file `checkpoint` is damaged"))
    }

    pub(super) fn sign(trail: &str, head: &Head, key: &SigningKey) -> String {
        let claim = format!(
            "{PREFIX}{trail}:{}:{}:{}",
            head.sequence,
            head.digest,
            key.public()
        );
        format!(
            "{claim}:{}",
            key.sign(Purpose::Checkpoint, claim.as_bytes())
        )
    }

    /// Reads the checkpoint at the start of `text`, if the key that it names signed it.
    fn parse(text: &str) -> Option<Self> {
        let token = text
            .split(|c: char| !c.is_ascii_alphanumeric() && !"-_:".contains(c))
            .next()?;
        let (claim, signature) = token.rsplit_once(':')?;
        let fields: Vec<&str> = claim.strip_prefix(PREFIX)?.split(':').collect();
        let [trail, sequence, digest, key] = fields[..] else {
            return None;
        };
        let key = PublicKey(key.to_owned());
        let head = Head {
            sequence: sequence.parse().ok()?,
            digest: serde_json::from_value(digest.into()).ok()?,
        };
        let genuine = key.signed(Purpose::Checkpoint, claim.as_bytes(), signature);
        genuine.then(|| Self {
            trail: trail.to_owned(),
            head,
            key,
        })
    }
}
