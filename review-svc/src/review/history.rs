//! Secrets in earlier commits. Each is reported once, with the commit that added it.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use glovebox_common::text::quote;
use glovebox_engine::Severity;
use glovebox_project::secrets::redact;

use super::Side;
use super::finding::Finding;

/// A message gives this much of a commit's id.
const SHORT_ID_CHARS: usize = 12;

#[derive(Default)]
pub(super) struct History {
    /// For each secret's hash, its most severe occurrence. Among equals, the first.
    secrets: HashMap<u64, Finding>,
    /// Each secret's weight before the change.
    earlier: HashMap<u64, Weight>,
    unsearched: usize,
    first_failure: String,
    pub was_searched: bool,
}

/// Whether a secret is unsuppressed, and its severity. A key that moves out of a test folder, or
/// loses its suppression, weighs more than before and is reported again.
type Weight = (bool, Severity);

fn weight(finding: &Finding) -> Weight {
    (finding.suppression.is_none(), finding.severity)
}

impl History {
    pub fn len(&self) -> usize {
        self.secrets.len() + self.earlier.len()
    }

    pub fn add(&mut self, side: Side, commit: &str, findings: Vec<Finding>) {
        self.was_searched = true;
        if side == Side::Earlier {
            return self.add_earlier(&findings);
        }
        for mut finding in findings {
            let Some(secret) = finding.identity.secret else {
                continue;
            };
            if (self.secrets.get(&secret)).is_none_or(|known| weight(known) < weight(&finding)) {
                commit.clone_into(&mut finding.commit);
                self.secrets.insert(secret, finding);
            }
        }
    }

    /// Notes that these were there before the change.
    pub fn add_earlier(&mut self, findings: &[Finding]) {
        for finding in findings {
            if let Some(secret) = finding.identity.secret {
                let known = self.earlier.entry(secret).or_default();
                *known = weight(finding).max(*known);
            }
        }
    }

    pub fn fail(&mut self, path: &str, commit: &str, reason: &str) {
        if self.unsearched == 0 {
            let file = format!("{} in commit {}", quote(path), short(commit));
            self.first_failure = redact(&format!("{file}: {reason}"));
        }
        self.unsearched += 1;
    }

    pub fn failure(&self) -> Option<String> {
        let (count, first) = (self.unsearched, &self.first_failure);
        (count > 0)
            .then(|| format!("{count} of the earlier files could not be searched, such as {first}"))
    }

    /// Sets the commit of each secret in `head`, and returns the secrets that exist only in
    /// history.
    pub fn attach_commits(&mut self, head: &mut [Finding]) -> Vec<Finding> {
        let earlier = &self.earlier;
        self.secrets
            .retain(|secret, it| earlier.get(secret).is_none_or(|then| *then < weight(it)));
        let mut still_there = HashSet::default();
        for finding in head {
            let secret = finding.identity.secret;
            if let Some(first) = secret.and_then(|it| self.secrets.get(&it)) {
                finding.commit.clone_from(&first.commit);
                finding.message += &format!(" It was added in commit {}.", short(&first.commit));
                still_there.extend(secret.filter(|_| finding.severity >= first.severity));
            }
        }
        let removed = self
            .secrets
            .drain()
            .filter(|(secret, _)| !still_there.contains(secret));
        let mut removed: Vec<Finding> = removed.map(|(_, finding)| finding).collect();
        removed.sort_by_cached_key(|it| {
            let region = &it.region;
            (
                region.path.clone(),
                region.start,
                it.commit.clone(),
                Reverse(region.end),
            )
        });
        // An excerpt that ends in the middle of a key reports the key's first part as a second key.
        removed.dedup_by(|a, b| {
            (&a.region.path, a.region.start, &a.commit)
                == (&b.region.path, b.region.start, &b.commit)
        });
        for finding in &mut removed {
            let commit = short(&finding.commit);
            finding.only_in_history = true;
            finding.fingerprint += &format!("-{commit}");
            finding.message += &format!(
                " It was added in commit {commit}, where it can still be read, so revoke it."
            );
        }
        removed
    }
}

fn short(commit: &str) -> &str {
    &commit[..commit.floor_char_boundary(SHORT_ID_CHARS)]
}
