//! `ReviewStream`, admission and cancelling.

use glovebox_common::pb::{ReportFormat, ReviewStreamRequest, ReviewStreamResponse};
use prost::Message;
use rustix::process::{Pid, Signal, kill_process};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Streaming};
use tonic_types::StatusExt;

use crate::*;

struct Call {
    requests: mpsc::UnboundedSender<ReviewStreamRequest>,
    responses: Streaming<ReviewStreamResponse>,
}

impl Call {
    async fn open(reviewer: &Reviewer) -> Self {
        let (requests, receiver) = mpsc::unbounded_channel();
        let mut client = glovebox_client::reviewer(reviewer.0.channel().await);
        let responses = client
            .review_stream(UnboundedReceiverStream::new(receiver))
            .await;
        Self {
            requests,
            responses: responses.unwrap().into_inner(),
        }
    }

    fn send(&self, part: ReviewRequest) {
        self.requests
            .send(ReviewStreamRequest { part: Some(part) })
            .unwrap();
    }

    async fn finish(mut self) -> Result<Vec<ReviewResponse>, Status> {
        drop(self.requests);
        let mut parts = Vec::new();
        while let Some(message) = self.responses.message().await? {
            assert!(message.encoded_len() < 1 << 20);
            parts.push(message.part.unwrap());
        }
        Ok(parts)
    }
}

#[tokio::test]
async fn the_parts_add_up_to_the_unary_response() {
    let reviewer = Reviewer::start();
    // Long paths make a response of several megabytes out of little work.
    let folder = format!("{}/", "d".repeat(200)).repeat(4);
    let functions: String = (0..1500)
        .map(|n| format!("def f{n}():\n    return\n    x = {n}\n"))
        .collect();
    let paths = [format!("{folder}a.py"), format!("{folder}b.py")];
    let files = [
        (
            "view.py",
            "from flask import request\nfrom run import go\ndef v():\n    go(request.args['a'])\n",
        ),
        (&paths[0], &functions[..functions.find("def f900").unwrap()]),
        (&paths[1], &functions[functions.find("def f900").unwrap()..]),
        (
            "run.py",
            "import os\ndef go(command):\n    os.system(command)\n",
        ),
    ];
    let with_options = |files| ReviewRequest {
        report_format: ReportFormat::GitlabCodeQuality.into(),
        include_metrics: true,
        ..request(files)
    };
    let call = Call::open(&reviewer).await;
    call.send(with_options(&files[..2]));
    call.send(request(&files[2..]));
    let parts = call.finish().await.unwrap();
    assert!(parts.len() > 5);
    assert_eq!(
        parts.iter().position(|part| part.summary.is_some()),
        Some(parts.len() - 1)
    );

    let mut sum = ReviewResponse::default();
    parts
        .iter()
        .for_each(|part| sum.merge(&*part.encode_to_vec()).unwrap());
    sum.report = parts.iter().flat_map(|part| part.report.clone()).collect();
    let whole = reviewer.call(with_options(&files)).await.unwrap();
    assert!(
        sum == ReviewResponse {
            review_id: sum.review_id.clone(),
            ..whole
        }
    );
    assert_eq!(
        sum.findings.last().unwrap().trace[0]
            .location
            .as_ref()
            .unwrap()
            .path,
        "view.py"
    );
}

#[tokio::test]
async fn a_file_with_too_many_functions_for_one_part_says_so() {
    let path = format!("{}a.py", format!("{}/", "d".repeat(200)).repeat(4));
    let functions: String = (0..1500).map(|n| format!("def f{n}(): pass\n")).collect();
    let reviewer = Reviewer::start();
    let call = Call::open(&reviewer).await;
    call.send(ReviewRequest {
        include_metrics: true,
        ..request(&[(&path, functions)])
    });
    assert!(
        call.finish().await.unwrap()[0].files[0]
            .reason
            .ends_with("most complex of 1500 functions")
    );
}

#[tokio::test]
async fn a_stream_is_validated_across_its_parts() {
    let reviewer = Reviewer::start();
    let late_option = ReviewRequest {
        config: "exclude = ['*']".into(),
        ..Default::default()
    };
    for (second, message) in [
        (late_option, "config: options belong in the first part"),
        (request(&[("a.py", "")]), "files[1].path: duplicate"),
    ] {
        let call = Call::open(&reviewer).await;
        call.send(request(&[("a.py", "")]));
        call.send(second);
        assert!(
            call.finish()
                .await
                .unwrap_err()
                .message()
                .starts_with(message)
        );
    }
    assert_eq!(
        Call::open(&reviewer)
            .await
            .finish()
            .await
            .unwrap_err()
            .code(),
        Code::InvalidArgument
    );
}

#[tokio::test]
async fn past_the_queue_a_call_is_refused_at_once_and_may_retry() {
    let reviewer = Reviewer::with("[limits]\nactive_reviews = 1\nqueued_reviews = 1");
    let (first, second) = (Call::open(&reviewer).await, Call::open(&reviewer).await);
    let status = reviewer.call(request(&[("a.py", "")])).await.unwrap_err();
    assert_eq!(status.code(), Code::ResourceExhausted);
    assert!(status.get_details_retry_info().is_some());

    first.send(request(&[("a.py", "")]));
    second.send(request(&[("a.py", "")]));
    let (first, second) = tokio::join!(first.finish(), second.finish());
    assert!(first.is_ok() && second.is_ok());
    assert!(summary(&reviewer.review(&[("a.py", "")]).await).passed);
}

#[tokio::test]
async fn a_stalled_or_overlong_stream_ends() {
    for (limit, reason) in [
        ("stream_idle_time", "STREAM_IDLE"),
        ("review_time", "REVIEW_TIME"),
    ] {
        let reviewer = Reviewer::with(&format!("limits.{limit} = '100ms'"));
        let mut call = Call::open(&reviewer).await;
        let status = call.responses.message().await.unwrap_err();
        assert_eq!(status.code(), Code::DeadlineExceeded);
        assert_eq!(glovebox_client::reason(&status).unwrap(), reason);
    }
}

#[tokio::test]
async fn cancelling_ends_the_busy_worker() {
    let reviewer = Reviewer::with("workers.file_time = '1h'");
    let call = Call::open(&reviewer).await;
    call.send(request(&[("a.js", "f(a,b);g[c]=d;\n".repeat(1_000_000))]));
    support::eventually("a worker started", async || !reviewer.workers().is_empty()).await;
    // Frozen, it can neither finish nor run out of memory, so only the cancellation can end it.
    let worker = Pid::from_raw(reviewer.workers()[0].cast_signed());
    kill_process(worker.unwrap(), Signal::STOP).unwrap();
    drop(call);
    support::eventually("the worker ended", async || reviewer.workers().is_empty()).await;
}
