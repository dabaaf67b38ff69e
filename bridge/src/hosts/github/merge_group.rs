//! The events of a merge queue, which waits for each required status on a commit of its own.

use serde::Deserialize;

use crate::{
    hosts::{Event, Repository},
    queue::Task,
};

/// A group's branch is `gh-readonly-queue/BASE/pr-NUMBER-COMMIT`.
const BRANCH_PREFIX: &str = "refs/heads/gh-readonly-queue/";

/// Reads a `merge_group` event, for which an App needs the permission to read merge queues.
pub fn requested(body: &[u8]) -> serde_json::Result<Option<Event>> {
    #[derive(Deserialize)]
    struct Payload {
        action: String,
        repository: Repository,
        merge_group: Group,
    }
    #[derive(Deserialize)]
    struct Group {
        head_sha: String,
        head_ref: String,
        base_ref: String,
    }

    let payload: Payload = serde_json::from_slice(body)?;
    let group = payload.merge_group;
    let task = task(&group.head_ref, branch_name(&group.base_ref));
    let event = Event::new(payload.repository.full_name, task, group.head_sha);
    Ok((payload.action == "checks_requested").then_some(event))
}

/// Reads a `push` event. A push to a merge queue's branch also announces a group, and every kind of
/// webhook can receive pushes.
pub fn pushed(body: &[u8]) -> serde_json::Result<Option<Event>> {
    #[derive(Deserialize)]
    struct Payload {
        #[serde(rename = "ref")]
        git_ref: String,
        after: String,
        deleted: bool,
        repository: Repository,
    }

    let push: Payload = serde_json::from_slice(body)?;
    let in_queue = push.git_ref.strip_prefix(BRANCH_PREFIX);
    let base = in_queue
        .and_then(|it| it.rsplit_once('/'))
        .filter(|_| !push.deleted);
    Ok(base.map(|(base, _)| {
        Event::new(
            push.repository.full_name,
            task(&push.git_ref, base),
            push.after,
        )
    }))
}

fn task(group_ref: &str, base: &str) -> Task {
    Task::MergeGroup {
        branch: branch_name(group_ref).to_owned(),
        base: base.to_owned(),
    }
}

fn branch_name(git_ref: &str) -> &str {
    git_ref.strip_prefix("refs/heads/").unwrap_or(git_ref)
}
