//! A clearance: the reviewer's signed statement that one caller's program passed review.
//!
//! A clearance is a signature, a full stop, and the JSON that was signed. The executor checks it
//! with a public key alone, so the two services need no connection.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use glovebox_common::identity::Caller;
use serde::{Deserialize, Serialize};

use crate::{
    digest::Digest,
    signing::{PublicKey, Purpose, SigningKey},
};

const VERSION: u32 = 1;
const MAX_BYTES: usize = 16 << 10;
/// No executor honours a clearance for longer, whatever its reviewer says.
pub const MAX_LIFETIME: Duration = Duration::from_secs(3600);
/// How far the reviewer's clock may run ahead of the executor's.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clearance {
    version: u32,
    caller: String,
    program: Digest,
    /// The language that the entrypoint was analysed as.
    pub language: String,
    pub review_id: String,
    /// In milliseconds since the Unix epoch.
    expires: u128,
}

/// Why a clearance is not valid.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ClearanceError {
    #[error("it is damaged, or was not signed by a reviewer that this executor trusts")]
    Untrusted,
    #[error("it is in a format that this executor does not know")]
    UnknownFormat,
    #[error("it was issued to another caller")]
    OtherCaller,
    #[error("it was issued for another program; send exactly what was reviewed")]
    OtherProgram,
    #[error("it has expired; have the program reviewed again")]
    Expired,
    #[error("it expires too far ahead; the reviewer's clock or the executor's is wrong")]
    TooLong,
}

impl Clearance {
    pub fn new(
        caller: &Caller,
        program: Digest,
        language: &str,
        review_id: &str,
        expires: SystemTime,
    ) -> Self {
        Self {
            version: VERSION,
            caller: caller.to_string(),
            program,
            language: language.to_owned(),
            review_id: review_id.to_owned(),
            expires: milliseconds(expires),
        }
    }

    pub fn sign(&self, key: &SigningKey) -> Vec<u8> {
        let claims = serde_json::to_vec(self).expect("strings and numbers serialise");
        let signature = key.sign(Purpose::Clearance, &claims);
        [signature.as_bytes(), b".", &claims].concat()
    }

    /// Parses `signed` if a key in `trusted` issued it to `caller` for `program`, and it is valid
    /// at `now`.
    pub fn check(
        signed: &[u8],
        trusted: &[PublicKey],
        caller: &Caller,
        program: &Digest,
        now: SystemTime,
    ) -> Result<Self, ClearanceError> {
        let text = str::from_utf8(signed)
            .ok()
            .filter(|text| text.len() <= MAX_BYTES);
        let (signature, claims) = text
            .and_then(|text| text.split_once('.'))
            .ok_or(ClearanceError::Untrusted)?;
        let issued = |key: &PublicKey| key.signed(Purpose::Clearance, claims.as_bytes(), signature);
        if !trusted.iter().any(issued) {
            return Err(ClearanceError::Untrusted);
        }
        let clearance: Self =
            serde_json::from_str(claims).map_err(|_| ClearanceError::UnknownFormat)?;
        if clearance.version != VERSION {
            Err(ClearanceError::UnknownFormat)
        } else if clearance.caller != caller.as_str() {
            Err(ClearanceError::OtherCaller)
        } else if clearance.program != *program {
            Err(ClearanceError::OtherProgram)
        } else if clearance.expires <= milliseconds(now) {
            Err(ClearanceError::Expired)
        } else if clearance.expires > milliseconds(now + MAX_LIFETIME + CLOCK_SKEW) {
            Err(ClearanceError::TooLong)
        } else {
            Ok(clearance)
        }
    }
}

fn milliseconds(time: SystemTime) -> u128 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis()
}

#[cfg(test)]
mod tests {
    use glovebox_common::pb;

    use super::*;

    #[test]
    fn a_clearance_holds_for_its_own_key_caller_program_and_time_alone() {
        let (key, other_key) = (
            SigningKey::ephemeral().unwrap(),
            SigningKey::ephemeral().unwrap(),
        );
        let (ann, program, now) = (Caller::named("ann"), Digest::of(b"a"), SystemTime::now());
        let expires = now + Duration::from_secs(300);
        let clearance = Clearance::new(&ann, program.clone(), "python", "id", expires);
        let signed = clearance.sign(&key);
        let trusted = [other_key.public(), key.public()];

        let check =
            |keys, caller, program, at| Clearance::check(&signed, keys, caller, program, at);
        let (bob, other_program) = (Caller::named("bob"), Digest::of(b"b"));
        assert_eq!(check(&trusted, &ann, &program, now), Ok(clearance));
        assert_eq!(
            check(&trusted[..1], &ann, &program, now),
            Err(ClearanceError::Untrusted)
        );
        assert_eq!(
            check(&trusted, &bob, &program, now),
            Err(ClearanceError::OtherCaller)
        );
        assert_eq!(
            check(&trusted, &ann, &other_program, now),
            Err(ClearanceError::OtherProgram)
        );
        assert_eq!(
            check(&trusted, &ann, &program, expires),
            Err(ClearanceError::Expired)
        );
        assert_eq!(
            check(&trusted, &ann, &program, now - MAX_LIFETIME),
            Err(ClearanceError::TooLong)
        );

        for index in 0..signed.len() {
            let mut damaged = signed.clone();
            damaged[index] ^= 1;
            let checked = Clearance::check(&damaged, &trusted[1..], &ann, &program, now);
            assert_eq!(checked, Err(ClearanceError::Untrusted), "byte {index}");
        }
    }

    #[test]
    fn moving_text_from_one_field_to_the_next_changes_the_digest() {
        let words = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
        let file = |path: &str, content: &'static str, executable| pb::SourceFile {
            path: path.into(),
            content: content.into(),
            executable,
        };
        let empty = pb::Program::default;
        let programs = [
            empty(),
            pb::Program {
                language: "ab".into(),
                ..empty()
            },
            pb::Program {
                language: "a".into(),
                code: "b".into(),
                ..empty()
            },
            pb::Program {
                entrypoint: "ab".into(),
                ..empty()
            },
            pb::Program {
                files: vec![file("a", "b", false)],
                ..empty()
            },
            pb::Program {
                files: vec![file("a", "b", true)],
                ..empty()
            },
            pb::Program {
                files: vec![file("ab", "", false)],
                ..empty()
            },
            pb::Program {
                env: [("a".into(), "b".into())].into(),
                ..empty()
            },
            pb::Program {
                command: words(&["a", "b"]),
                ..empty()
            },
            pb::Program {
                command: words(&["ab"]),
                ..empty()
            },
            pb::Program {
                command: words(&["a"]),
                compile_args: words(&["b"]),
                ..empty()
            },
            pb::Program {
                compile_args: words(&["a", "b"]),
                ..empty()
            },
            pb::Program {
                compile_entrypoint_only: true,
                ..empty()
            },
        ];
        let digests = programs
            .each_ref()
            .map(|program| Digest::of_program(program).to_string());
        assert_eq!(
            std::collections::BTreeSet::from(digests).len(),
            programs.len()
        );
    }
}
