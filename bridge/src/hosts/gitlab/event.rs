//! Turns GitLab's webhook deliveries into tasks.

use serde::Deserialize;
use serde_json::Value;

use super::model::Identified;
use crate::{hosts::Event, queue::Task};

/// The event's kind is read from the body, because an external status check's request has no header
/// for it.
#[derive(Deserialize)]
#[serde(tag = "object_kind", rename_all = "snake_case")]
enum Payload {
    MergeRequest {
        project: Project,
        object_attributes: Request,
        #[serde(default)]
        changes: Value,
        external_approval_rule: Option<Value>,
    },
    Pipeline {
        project: Project,
        object_attributes: Pipeline,
        merge_request: Option<Reference>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Project {
    id: Option<u64>,
    path_with_namespace: String,
}

#[derive(Deserialize)]
struct Request {
    iid: u32,
    /// The test button's event has none.
    action: Option<String>,
    /// Present when the update is a push.
    oldrev: Option<String>,
    last_commit: Option<Identified<String>>,
}

#[derive(Deserialize)]
struct Pipeline {
    #[serde(rename = "ref")]
    branch: String,
    tag: bool,
}

#[derive(Deserialize)]
struct Reference {
    iid: u32,
    target_project_id: u64,
}

pub fn parse(body: &[u8]) -> serde_json::Result<Option<Event>> {
    let payload: Value = serde_json::from_slice(body)?;
    // A group's membership events have no kind. Accept them, because GitLab disables a webhook that
    // returns errors.
    if payload["object_kind"].is_null() {
        return Ok(None);
    }
    Ok(match serde_json::from_value(payload)? {
        Payload::MergeRequest {
            project,
            object_attributes: request,
            changes,
            external_approval_rule,
        } => {
            let is_changed = request.oldrev.is_some() || !changes["target_branch"].is_null();
            let task = match request.action.as_deref() {
                _ if external_approval_rule.is_some() => Task::Restore(request.iid),
                Some("open" | "reopen") => Task::Review(request.iid),
                Some("update") if is_changed => Task::Review(request.iid),
                // Resolving the last open thread is an update with no changes.
                Some("update") => Task::Restore(request.iid),
                _ => return Ok(None),
            };
            request.last_commit.map(|commit| Event {
                afresh: request.action.as_deref() == Some("reopen"),
                ..Event::new(project.path_with_namespace, task, commit.id)
            })
        }
        Payload::Pipeline {
            project,
            object_attributes: pipeline,
            merge_request,
        } => {
            let task = match merge_request {
                Some(it) if Some(it.target_project_id) == project.id => Task::Restore(it.iid),
                None if !pipeline.tag => Task::RestoreBranch(pipeline.branch),
                // A fork's pipeline has the number of a merge request in another project.
                _ => return Ok(None),
            };
            Some(Event::new(project.path_with_namespace, task, String::new()))
        }
        Payload::Other => None,
    })
}
