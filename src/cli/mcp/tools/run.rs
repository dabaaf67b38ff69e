//! The tools that run a program to its end, and list the languages.

use anyhow::{Result, bail, ensure};
use glovebox_client::{Status, pb};
use glovebox_common::text::printable;
use rmcp::{handler::server::wrapper::Parameters, model::CallToolResult, tool, tool_router};

use super::shared::{Blocks, Call, Offer, REPORT, Tools};
use crate::cli::{
    execute::{clearance, connection::Executor},
    mcp::{arguments, progress, reply::Reply, transfer},
};

#[tool_router(router = run_tools, vis = "pub(super)")]
impl Tools {
    /// Runs a program in a sandbox, and returns how it ended, its output and the files asked for.
    /// Images come back as images: save a plot as a PNG, or draw it in a session. In a session the
    /// value of the last expression comes back too, and `language: "bash"` runs shell commands. The
    /// middle of long output is left out.
    #[tool(annotations(title = "Run code"))]
    async fn run(&self, Parameters(run): Parameters<arguments::Run>, call: Call) -> CallToolResult {
        let work = async {
            match run.session_id.is_empty() {
                true => self.run_alone(run.into_request()?).await,
                false => self.run_in_session(run).await,
            }
        };
        self.answer(call, work).await
    }

    /// Lists the languages that are ready to run, with their versions.
    #[tool(annotations(title = "List languages", read_only_hint = true))]
    async fn list_languages(&self, call: Call) -> CallToolResult {
        let work = async {
            let mut executor = self.services.executor().await?;
            let listed = executor.list_languages(pb::ListLanguagesRequest {}).await?;
            let line = |it: &pb::Language| printable(&format!("{}: {}", it.name, it.version));
            let mut lines = Vec::from_iter(listed.get_ref().languages.iter().map(line));
            if !self.services.executor_is_remote() {
                lines.push("Any other that run names is made ready at its first use.".into());
            }
            Ok(self.text(&lines.join("\n")))
        };
        self.answer(call, work).await
    }
}

impl Tools {
    async fn run_alone(&self, mut request: pb::ExecuteRequest) -> Result<Blocks> {
        if self.offer == Offer::ReviewedRuns {
            progress::report("reviewing the program");
            let mut reviewer = self.services.reviewer().await?;
            if let Some(report) = clearance::objection(&mut reviewer, &mut request, REPORT).await? {
                bail!("{}\n\n{report}", clearance::NOT_RUN);
            }
        }
        request.network = self.services.network();
        let program = request.program.get_or_insert_default();
        let executor = self.services.executor_for(&program.language).await?;
        Ok(self.execute(executor, request).await?)
    }

    async fn run_in_session(&self, run: arguments::Run) -> Result<Blocks> {
        ensure!(
            self.offer != Offer::ReviewedRuns,
            "session_id: this server offers no sessions"
        );
        let session = self.sessions.get(&run.session_id).await?;
        if run.has_only_files() {
            let written = transfer::write(&session, &arguments::source_files(run.files)).await?;
            return Ok(self.text(&format!(
                "{written}; nothing was run, since there is no code, entrypoint or command"
            )));
        }
        let request = run.into_request()?;
        if !request.working_directory.is_empty() {
            session.require_live("working_directory").await?;
        }
        let reply = session.call(|executor| self.execute(executor, request.clone()));
        Ok(reply.await?)
    }

    async fn execute(
        &self,
        mut executor: Executor,
        request: pb::ExecuteRequest,
    ) -> Result<Blocks, Status> {
        let mut events = executor.execute(request).await?.into_inner();
        let mut reply = Reply::new(self.limit);
        while let Some(response) = events.message().await? {
            if let Some(event) = response.event {
                reply.add(event);
            }
            let size = reply.output_bytes();
            progress::report(format!("running, with {size} bytes of output so far"));
        }
        Ok(reply.finish())
    }
}
