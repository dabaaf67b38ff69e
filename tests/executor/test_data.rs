//! `Judge`: test data that is sent when the executor asks for it, and kept for later calls.

use std::{
    io::Read,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use glovebox_client::{Judging, TestDataSet, reason};
use pb::{Verdict::*, judge_request::Action};
use tonic::Status;

use super::prelude::*;
use crate::batches::{self, Judged, batch};

/// Files that each repeat one byte, and a count of how often one was sent.
#[derive(Default)]
struct Files {
    set: TestDataSet,
    sent: Arc<AtomicUsize>,
}

impl Files {
    fn add(&mut self, byte: u8, size: u64) -> Option<pb::TestData> {
        let sent = self.sent.clone();
        let named = self.set.add(move || {
            sent.fetch_add(1, Ordering::Relaxed);
            Ok(std::io::repeat(byte).take(size))
        });
        self.take_sent();
        Some(named.unwrap())
    }

    fn take_sent(&self) -> usize {
        self.sent.swap(0, Ordering::Relaxed)
    }

    async fn judge(
        &self,
        mut stub: Stub,
        request: &pb::ExecuteBatchRequest,
    ) -> Result<Judged, Status> {
        let mut responses =
            Judging::start(&mut stub, request.clone(), self.set.clone().into()).await?;
        let mut judged = Judged::default();
        while let Some(response) = responses.message().await? {
            judged.add(response);
        }
        Ok(judged)
    }
}

fn reading(stdin_data: Option<pb::TestData>) -> pb::Case {
    pb::Case {
        stdin_data,
        ..Default::default()
    }
}

fn in_cells(script: &str, cases: Vec<pb::Case>) -> pb::ExecuteBatchRequest {
    pb::ExecuteBatchRequest {
        isolation: pb::Isolation::Cell.into(),
        ..batch(program("bash", script), cases)
    }
}

#[tokio::test]
async fn test_data_is_sent_once_for_each_caller() {
    let (executor, mut files) = (Executor::start(""), Files::default());
    let case = pb::Case {
        expected_stdout_data: files.add(b'x', 5),
        data_files: vec![pb::TestDataFile {
            path: "more/data".into(),
            data: files.add(b'x', 2),
            executable: false,
        }],
        ..reading(files.add(b'x', 3))
    };
    let request = in_cells("cat - more/data", vec![case, reading(files.add(b'x', 0))]);
    let (first, second) = tokio::join!(
        files.judge(executor.stub().await, &request),
        files.judge(executor.stub().await, &request)
    );
    let later = files.judge(executor.stub().await, &request).await;
    for judged in [first, second, later] {
        assert_eq!(judged.unwrap().verdicts(), [Accepted, RuntimeError]);
    }
    assert_eq!(files.take_sent(), 3);
    files
        .judge(executor.stub_as("other").await, &request)
        .await
        .unwrap();
    assert_eq!(files.take_sent(), 3);
}

#[tokio::test]
async fn an_input_far_above_every_memory_limit_is_streamed() {
    let (executor, mut files) = (Executor::start("test_data.size = '1MiB'"), Files::default());
    let case = pb::Case {
        expected_stdout: Some("268435456".into()),
        ..reading(files.add(b'1', 256 * MIB))
    };
    let mut request = in_cells("cat | wc -c", vec![case]);
    request.limits.as_mut().unwrap().memory_bytes = Some(32 * MIB);
    let judged = files.judge(executor.stub().await, &request).await.unwrap();
    assert_eq!(judged.verdicts(), [Accepted], "{judged:?}");
    assert!(executor.memory_bytes("VmHWM") < 128 * MIB);
}

#[tokio::test]
async fn what_the_store_has_dropped_is_asked_for_again() {
    let (executor, mut files) = (Executor::start("test_data.size = '1MiB'"), Files::default());
    let cases = (1..=4)
        .map(|byte| reading(files.add(byte, 600 * KIB)))
        .collect();
    let request = in_cells("wc -c", cases);
    for _ in 0..2 {
        let judged = files.judge(executor.stub().await, &request).await.unwrap();
        assert_eq!((judged.total.passed, files.take_sent()), (4, 4));
    }
}

#[tokio::test]
async fn data_that_is_not_what_was_named_is_refused_and_not_kept() {
    let (executor, mut files) = (Executor::start(""), Files::default());
    let request = in_cells("cat", vec![reading(files.add(b'x', 3))]);
    for (parts, words) in [
        (&["xyz"][..], "is not the test data"),
        (&["xx", "xx"], "is not the test data"),
        (&["xx"], "the stream ended"),
        (&[""], "must have some"),
    ] {
        let parts = parts
            .iter()
            .map(|part| Action::Data(part.to_string().into()));
        let actions = [Action::Batch(request.clone())].into_iter().chain(parts);
        let messages: Vec<_> = actions
            .map(|it| pb::JudgeRequest { action: Some(it) })
            .collect();
        let mut stub = executor.stub().await;
        let mut responses = stub
            .judge(tokio_stream::iter(messages))
            .await
            .unwrap()
            .into_inner();
        let status = loop {
            match responses.message().await {
                Ok(response) => assert!(response.is_some(), "{words}"),
                Err(status) => break status,
            }
        };
        expect_status(&status, Code::InvalidArgument, words);
    }
    let judged = files.judge(executor.stub().await, &request).await.unwrap();
    assert_eq!(judged.cases[0].stdout, "xxx");
}

#[tokio::test]
async fn test_data_that_cannot_be_taken_is_refused_with_the_cause() {
    let executor = Executor::start("test_data.directory = '/nonexistent'");
    let mut files = Files::default();
    let good = in_cells("cat", vec![reading(files.add(b'x', 3))]);
    let refusal = batches::judge(&executor, good.clone()).await.unwrap_err();
    expect_status(&refusal, Code::InvalidArgument, "only the Judge call");
    type Change = fn(&mut pb::Case, &mut pb::TestData);
    let changes: [(Change, &str); 4] = [
        (|_, data| data.sha256 = "abc".into(), "stdin_data.sha256"),
        (
            |_, data| data.size_bytes = u64::MAX,
            "ceiling on disk of 2 GiB",
        ),
        (|case, _| case.stdin = "too".into(), "give only one"),
        (
            |case, data| {
                data.size_bytes = 65 * MIB;
                case.expected_stdout_data = Some(data.clone());
            },
            "ceiling on output of 64 MiB",
        ),
    ];
    for (change, words) in changes {
        let mut request = good.clone();
        let case = &mut request.cases[0];
        let mut data = case.stdin_data.take().unwrap();
        change(case, &mut data);
        case.stdin_data = Some(data);
        let refusal = files
            .judge(executor.stub().await, &request)
            .await
            .unwrap_err();
        expect_status(&refusal, Code::InvalidArgument, words);
    }
    let failure = files.judge(executor.stub().await, &good).await.unwrap_err();
    expect_status(&failure, Code::FailedPrecondition, "test_data.directory");
    assert_eq!(reason(&failure).unwrap(), "TEST_DATA_FAILED");
}
