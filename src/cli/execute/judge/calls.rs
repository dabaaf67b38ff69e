//! Makes `Judge` calls, with the isolation that is fastest on this host.

use std::{cell::Cell, collections::BTreeMap, ops::ControlFlow, sync::Arc};

use anyhow::{Result, bail};
use glovebox_client::{
    Judging, TestDataSet,
    pb::{self, execute_batch_response::Event},
};

use crate::cli::execute::{
    connection::{self, Executor},
    options::warn_of_fallback,
};

pub struct Caller {
    executor: Executor,
    labels: BTreeMap<String, String>,
    /// What the user asked for.
    asked: pb::Isolation,
    isolation: Cell<pb::Isolation>,
}

impl Caller {
    pub fn new(
        executor: Executor,
        asked: pb::Isolation,
        labels: BTreeMap<String, String>,
    ) -> Result<Self> {
        let isolation = match asked {
            // In a cell, a program that is killed costs no new container.
            pb::Isolation::Unspecified if connection::remote()?.is_none() => pb::Isolation::Cell,
            asked => asked,
        };
        Ok(Self {
            executor,
            labels,
            asked,
            isolation: Cell::new(isolation),
        })
    }

    /// Gives each event of `batch` to `take`, until the result has come or `take` breaks.
    pub async fn call(
        &self,
        mut batch: pb::ExecuteBatchRequest,
        files: Arc<TestDataSet>,
        mut take: impl FnMut(Event) -> ControlFlow<()>,
    ) -> Result<()> {
        batch.set_isolation(self.isolation.get());
        batch.labels.clone_from(&self.labels);
        let mut call = Judging::start(&mut self.executor.clone(), batch, files).await?;
        while let Some(response) = call.message().await? {
            let Some(event) = response.event else {
                continue;
            };
            if let Event::CaseResult(pb::CaseResult {
                result: Some(run), ..
            }) = &event
            {
                self.notice_fallback(run);
            }
            let is_last = matches!(event, Event::Result(_));
            if take(event).is_break() || is_last {
                return Ok(());
            }
        }
        bail!("the executor ended the stream without a result")
    }

    /// In place of a cell, each case gets a new container. Asking for a container is faster than
    /// that, because it is wiped between the cases.
    fn notice_fallback(&self, run: &pb::RunResult) {
        if self.isolation.get() == pb::Isolation::Cell
            && run.isolation() == pb::Isolation::Container
        {
            warn_of_fallback(self.asked, run);
            self.isolation.set(pb::Isolation::Container);
        }
    }
}
