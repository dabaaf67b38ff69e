//! The verdict as a thread, which is open unless the review passed.
//!
//! "All threads must be resolved" is the one setting that blocks every merge request on every tier.
//! The thread's first line also records the verdict, so that it can be restored without a review.

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{merge_request::MergeRequest, model::Note};
use crate::{error::Error, hosts::State};

const MARKER: &str = "<!-- glovebox:verdict:";
const DOES_NOT_BLOCK: &str = "This project does not have \"All threads must be resolved\" on, so \
    this thread does not block the merge. \"Pipelines must succeed\" alone does not cover a fork, or \
    a protected source branch that Glovebox may not merge to.";

#[derive(Deserialize)]
struct Thread {
    id: String,
    notes: Vec<Note>,
}

impl Thread {
    fn is_open(&self) -> bool {
        self.notes.iter().any(|note| note.resolved == Some(false))
    }

    fn verdict(&self) -> Option<&Note> {
        self.notes.first().filter(|it| it.body.starts_with(MARKER))
    }
}

impl MergeRequest {
    /// The state that the thread gives for this commit and target branch.
    pub(super) async fn state_in_thread(&self) -> Result<Option<State>, Error> {
        let threads = self.own_threads().await?;
        let note = threads.iter().find_map(Thread::verdict);
        let states = [State::Pending, State::Success, State::Failure, State::Error];
        Ok(states
            .into_iter()
            .find(|state| note.is_some_and(|note| self.records(note, *state))))
    }

    pub(super) async fn set_thread(&self, state: State) -> Result<(), Error> {
        let threads = self.own_threads().await?;
        let existing = threads.iter().find_map(|it| Some((it, it.verdict()?)));
        let is_recorded = existing.is_some_and(|(_, note)| self.records(note, state));
        let must_block = state != State::Success;
        if !must_block && !is_recorded {
            // Resolve the threads of findings, which would go on blocking. Leave those in which a
            // person has replied.
            let is_all_ours = |it: &Thread| {
                (it.notes.iter()).all(|note| note.author == self.account || note.resolved.is_none())
            };
            for thread in threads.iter().filter(|it| it.verdict().is_none()) {
                if is_all_ours(thread) {
                    self.set_open(thread, false).await?;
                }
            }
        }

        let mut text = self.thread_text(state);
        let has_failed = matches!(state, State::Failure | State::Error);
        if has_failed && !is_recorded && self.threads_are_optional().await {
            text = format!("{text}\n\n{DOES_NOT_BLOCK}");
        }
        let body = json!({"body": text});
        let discussions = format!("{}/discussions", self.request);
        let Some((thread, note)) = existing else {
            let thread = self.session.send(Method::POST, &discussions, &body).await?;
            return self.set_open(&thread, must_block).await;
        };
        if must_block {
            self.set_open(thread, true).await?;
        }
        if !is_recorded {
            let path = format!("{discussions}/{}/notes/{}", thread.id, note.id);
            self.session.edit(Method::PUT, &path, &body).await?;
        }
        if !must_block {
            self.set_open(thread, false).await?;
        }
        Ok(())
    }

    /// The threads that our account started. Nobody else's first note counts.
    async fn own_threads(&self) -> Result<Vec<Thread>, Error> {
        let path = format!("{}/discussions?per_page=100", self.request);
        let mut threads: Vec<Thread> = self.session.list(&path).await?;
        threads.retain(|it| (it.notes.first()).is_some_and(|note| note.author == self.account));
        Ok(threads)
    }

    /// Whether the project allows a merge with open threads. This only adds a remark to the thread,
    /// so an error is logged and ignored.
    async fn threads_are_optional(&self) -> bool {
        #[derive(Deserialize)]
        struct Project {
            only_allow_merge_if_all_discussions_are_resolved: Option<bool>,
        }

        let project = self.session.get::<Project>(&self.project).await;
        project
            .inspect_err(|error| tracing::warn!(%error, "cannot read the merge settings"))
            .is_ok_and(|it| it.only_allow_merge_if_all_discussions_are_resolved != Some(true))
    }

    async fn set_open(&self, thread: &Thread, is_open: bool) -> Result<(), Error> {
        if thread.is_open() == is_open {
            return Ok(());
        }
        let path = format!("{}/discussions/{}", self.request, thread.id);
        let body = json!({"resolved": !is_open});
        self.session.edit(Method::PUT, &path, &body).await
    }

    fn records(&self, note: &Note, state: State) -> bool {
        note.body.lines().next() == self.thread_text(state).lines().next()
    }

    fn thread_text(&self, state: State) -> String {
        const STAYS_OPEN: &str = "Glovebox resolves this thread when a review passes, and until \
                                  then reopens it if anyone else does.";
        let (name, news, note) = match state {
            State::Pending | State::Superseded => ("pending", "is reviewing", STAYS_OPEN),
            State::Success => ("passed", "passed", "The summary has the details."),
            State::Failure => ("failed", "failed", STAYS_OPEN),
            State::Error => ("error", "could not review", STAYS_OPEN),
        };
        let commit = self
            .details
            .sha
            .replace(|it: char| !it.is_ascii_hexdigit(), "");
        // A branch's name could end the marker.
        let target = BASE64_STANDARD.encode(&self.details.target_branch);
        format!("{MARKER}{name}:{commit}:{target} -->\n**Glovebox {news} `{commit}`.** {note}")
    }
}
