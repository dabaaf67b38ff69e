//! The tool that reviews code.

use glovebox_client::pb;
use glovebox_report::TextOptions;
use rmcp::{handler::server::wrapper::Parameters, model::CallToolResult, tool, tool_router};

use super::shared::{Call, REPORT, Tools};
use crate::cli::{execute::clearance, mcp::arguments};

#[tool_router(router = review_tools, vis = "pub(super)")]
impl Tools {
    /// Finds vulnerabilities, malicious code and secrets in source files, without running them.
    /// The report's last lines say whether the review passed. A pass is no proof of safety.
    #[tool(annotations(title = "Review code", read_only_hint = true, open_world_hint = false))]
    async fn review(
        &self,
        Parameters(review): Parameters<arguments::Review>,
        call: Call,
    ) -> CallToolResult {
        let work = async {
            let request = review.into_request();
            let reviewed = pb::Program {
                files: request.files.clone(),
                ..Default::default()
            };
            let response = self.services.reviewer().await?.review(request).await?;
            let report = |options| clearance::report(response.get_ref(), &reviewed, options);
            // If the verbose report is too long, use the brief one, so that one cause's long lists
            // do not displace the other findings.
            let whole = Some(report(REPORT)).filter(|it| it.len() <= self.limit);
            Ok(self.text(&whole.unwrap_or_else(|| report(TextOptions::PLAIN))))
        };
        self.answer(call, work).await
    }
}
