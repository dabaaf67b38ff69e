//! Which session or snapshot a call needs, and which one it made.

use bytes::Bytes;

use super::{framing::decode, replay::ReplayableBody};
use crate::pb;

/// Something that only one executor holds, by its id.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Resource {
    Session(String),
    Snapshot(String),
}

/// The name of the executor's RPC at `path`.
pub(super) fn executor_rpc(path: &str) -> Option<&str> {
    path.strip_prefix("/glovebox.v1.ExecutorService/")
}

/// The resource that a call's first message names.
pub(super) async fn needed_by(rpc: &str, request: &ReplayableBody) -> Option<Resource> {
    reader_of(rpc)?(&request.first_frame().await?)
}

/// The resource that a call made, from its response's first frame, with its executor's address.
pub(super) fn made_by(rpc: &str, frame: &Bytes) -> Option<(Resource, String)> {
    match rpc {
        "CreateSession" => {
            let made: pb::CreateSessionResponse = decode(frame)?;
            Some((Resource::Session(made.session_id), made.executor_address))
        }
        "CreateSnapshot" => {
            let made = decode::<pb::CreateSnapshotResponse>(frame)?.snapshot?;
            Some((Resource::Snapshot(made.snapshot_id), made.executor_address))
        }
        _ => None,
    }
}

type Reader = fn(&Bytes) -> Option<Resource>;

fn reader_of(rpc: &str) -> Option<Reader> {
    Some(match rpc {
        "Execute" => |frame| of_run(decode(frame)?),
        "StartProcess" => |frame| of_run(decode::<pb::StartProcessRequest>(frame)?.request?),
        "Interact" => |frame| match decode::<pb::InteractRequest>(frame)?.action? {
            pb::interact_request::Action::Start(start) => of_run(start.request?),
            _ => None,
        },
        "ForwardPort" => |frame| match decode::<pb::ForwardPortRequest>(frame)?.action? {
            pb::forward_port_request::Action::Start(start) => {
                Some(Resource::Session(start.session_id))
            }
            pb::forward_port_request::Action::Data(_) => None,
        },
        "CreateSession" => {
            |frame| of_snapshot(decode::<pb::CreateSessionRequest>(frame)?.snapshot_id)
        }
        "DeleteSnapshot" => {
            |frame| of_snapshot(decode::<pb::DeleteSnapshotRequest>(frame)?.snapshot_id)
        }
        _ => return session_id_reader_of(rpc),
    })
}

/// For the RPCs whose requests have a `session_id` of their own.
fn session_id_reader_of(rpc: &str) -> Option<Reader> {
    macro_rules! session_of {
        ($request:ident) => {
            |frame| Some(Resource::Session(decode::<pb::$request>(frame)?.session_id))
        };
    }
    Some(match rpc {
        "AttachProcess" => session_of!(AttachProcessRequest),
        "CreateSnapshot" => session_of!(CreateSnapshotRequest),
        "DeleteFiles" => session_of!(DeleteFilesRequest),
        "DeleteSession" => session_of!(DeleteSessionRequest),
        "ExtendSession" => session_of!(ExtendSessionRequest),
        "GetSession" => session_of!(GetSessionRequest),
        "ListFiles" => session_of!(ListFilesRequest),
        "ListProcesses" => session_of!(ListProcessesRequest),
        "MakeDirectories" => session_of!(MakeDirectoriesRequest),
        "MoveFiles" => session_of!(MoveFilesRequest),
        "ReadFiles" => session_of!(ReadFilesRequest),
        "SendInput" => session_of!(SendInputRequest),
        "SignalProcess" => session_of!(SignalProcessRequest),
        "StatFiles" => session_of!(StatFilesRequest),
        "WriteFiles" => session_of!(WriteFilesRequest),
        _ => return None,
    })
}

fn of_run(request: pb::ExecuteRequest) -> Option<Resource> {
    match request.placement? {
        pb::execute_request::Placement::SessionId(id) => Some(Resource::Session(id)),
        pb::execute_request::Placement::ReuseKey(_) => None,
    }
}

fn of_snapshot(id: String) -> Option<Resource> {
    (!id.is_empty()).then_some(Resource::Snapshot(id))
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    /// An RPC that is added to the contract fails this until it is routed, or listed here.
    #[test]
    fn every_rpc_is_routed_or_needs_no_particular_executor() {
        let contract = prost_types::FileDescriptorSet::decode(pb::DESCRIPTORS).unwrap();
        let services = contract.file.iter().flat_map(|file| &file.service);
        let unrouted: Vec<_> = services
            .filter(|service| service.name() == "ExecutorService")
            .flat_map(|service| service.method.iter().map(|method| method.name()))
            .filter(|rpc| reader_of(rpc).is_none())
            .collect();
        let anywhere = ["ExecuteBatch", "Judge", "ListLanguages"];
        let everywhere = ["ListSessions", "ListSnapshots"];
        assert_eq!(unrouted, [&anywhere[..], &everywhere].concat());
    }
}
