//! What every tool works with, and how its work becomes a result.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use glovebox_client::{Code, Status, reason};
use glovebox_report::TextOptions;
use rmcp::{
    RoleServer,
    handler::server::router::tool::ToolRouter,
    model::{CallToolResult, ContentBlock},
    service::RequestContext,
};

use crate::cli::{
    mcp::{progress, services::Services, sessions::Sessions, trim::Trimmed},
    messages::explain,
};

pub const REPORT: TextOptions = TextOptions {
    color: false,
    verbose: true,
};

pub type Call = RequestContext<RoleServer>;
pub type Blocks = Vec<ContentBlock>;

/// What the user's flags let the model do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    /// No sessions, because a session keeps files and variables that no review has seen.
    ReviewedRuns,
    Sessions,
    SessionsAndPorts,
}

pub struct Tools {
    pub(super) services: Arc<Services>,
    pub(super) sessions: Arc<Sessions>,
    /// The most bytes that a reply shows of each output.
    pub(super) limit: usize,
    pub(super) offer: Offer,
    pub(super) router: ToolRouter<Self>,
}

impl Tools {
    /// A failure is a result too, which the model can read. Cancelling the call drops `work`, and
    /// so kills its program.
    pub(super) async fn answer(
        &self,
        call: Call,
        work: impl Future<Output = Result<Blocks>>,
    ) -> CallToolResult {
        let work = progress::during(&call, Box::pin(work));
        let outcome = call.ct.run_until_cancelled(work).await;
        match outcome.unwrap_or_else(|| Err(anyhow!("cancelled"))) {
            Ok(blocks) => CallToolResult::success(blocks),
            Err(error) => {
                let advice = error.downcast_ref().map_or("", advice);
                CallToolResult::error(self.text(&(explain(&error) + advice)))
            }
        }
    }

    pub(super) fn text(&self, text: &str) -> Blocks {
        let text = Trimmed::of(self.limit, text.as_bytes()).text();
        vec![ContentBlock::text(text)]
    }
}

/// What the model can do about a refusal, in terms of these tools.
fn advice(status: &Status) -> &'static str {
    match reason(status).as_deref() {
        Some("SESSION_NOT_FOUND") => {
            "\nA session ends after its idle_seconds without a call. Open another with create_session."
        }
        Some("TOO_MANY_SESSIONS") => "\nSee list_sessions and delete_session.",
        Some("SNAPSHOTS_FULL") => "\nSee list_sessions and delete_snapshot.",
        _ if status.code() == Code::Unimplemented => {
            "\nThe executor is too old for this tool. A command in run may do the same."
        }
        _ => "",
    }
}
