//! The client's side of a `Judge` call: it sends each file of test data when the executor asks for it.

use std::{
    collections::HashMap,
    io::{self, Read},
    sync::Arc,
};

use ring::digest::{Context, SHA256};
use tokio::sync::mpsc;
use tokio_stream::{StreamExt, wrappers::ReceiverStream};
use tonic::{Status, Streaming, body::Body, client::GrpcService};

use crate::pb::{
    self, executor_service_client::ExecutorServiceClient, judge_request::Action,
    judge_response::Event,
};

const CHUNK_BYTES: usize = 256 << 10;
const BUFFERED_CHUNKS: usize = 4;

type Open = Arc<dyn Fn() -> io::Result<Box<dyn Read>> + Send + Sync>;

/// The files that cases may name. It holds a way to open each file, and none of their content.
#[derive(Clone, Default)]
pub struct TestDataSet(HashMap<String, Open>);

/// A running `Judge` call. Dropping it stops the batch.
pub struct Judging {
    data: Arc<TestDataSet>,
    requests: mpsc::Sender<pb::JudgeRequest>,
    responses: Streaming<pb::JudgeResponse>,
}

impl TestDataSet {
    /// Reads a file through, and returns the name by which a case refers to it. `open` is called
    /// again whenever an executor asks for the file, and must give the same bytes.
    pub fn add<R: Read + 'static>(
        &mut self,
        open: impl Fn() -> io::Result<R> + Send + Sync + 'static,
    ) -> io::Result<pb::TestData> {
        let (mut digest, mut size_bytes) = (Context::new(&SHA256), 0);
        for chunk in chunks(open()?) {
            let chunk = chunk?;
            digest.update(&chunk);
            size_bytes += chunk.len() as u64;
        }
        let sha256 = hex::encode(digest.finish());
        let open: Open = Arc::new(move || Ok(Box::new(open()?)));
        self.0.insert(sha256.clone(), open);
        Ok(pb::TestData { sha256, size_bytes })
    }
}

impl Judging {
    /// Starts to judge `batch`, whose cases name files of `data`.
    pub async fn start<T>(
        executor: &mut ExecutorServiceClient<T>,
        batch: pb::ExecuteBatchRequest,
        data: Arc<TestDataSet>,
    ) -> Result<Self, Status>
    where
        T: GrpcService<Body, ResponseBody = Body>,
    {
        let (requests, later) = mpsc::channel(BUFFERED_CHUNKS);
        let first = tokio_stream::once(request(Action::Batch(batch)));
        let responses = executor.judge(first.chain(ReceiverStream::new(later)));
        Ok(Self {
            data,
            requests,
            responses: responses.await?.into_inner(),
        })
    }

    /// The next response, as `ExecuteBatch` would give it. Test data is sent while this waits.
    pub async fn message(&mut self) -> Result<Option<pb::ExecuteBatchResponse>, Status> {
        while let Some(response) = self.responses.message().await? {
            match response.event {
                Some(Event::Response(response)) => return Ok(Some(response)),
                Some(Event::Wanted(wanted)) => self.send(&wanted).await.map_err(|cause| {
                    Status::data_loss(format!(
                        "cannot send the test data {}: {cause}",
                        wanted.sha256
                    ))
                })?,
                None => {}
            }
        }
        Ok(None)
    }

    async fn send(&self, wanted: &pb::TestData) -> io::Result<()> {
        let open = self.data.0.get(&wanted.sha256).cloned();
        let open = open.ok_or_else(|| io::Error::other("it is not in the set"))?;
        let (requests, mut left) = (self.requests.clone(), wanted.size_bytes);
        let send = move || {
            for chunk in chunks(open()?.take(left)) {
                let chunk = chunk?;
                left -= chunk.len() as u64;
                if requests
                    .blocking_send(request(Action::Data(chunk.into())))
                    .is_err()
                {
                    // The call has ended, and its status says why.
                    return Ok(());
                }
            }
            match left {
                0 => Ok(()),
                _ => Err(io::Error::other("the file has become shorter")),
            }
        };
        tokio::task::spawn_blocking(send).await?
    }
}

fn request(action: Action) -> pb::JudgeRequest {
    pb::JudgeRequest {
        action: Some(action),
    }
}

fn chunks(mut reader: impl Read) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    std::iter::from_fn(move || {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let count = (&mut reader)
            .take(CHUNK_BYTES as u64)
            .read_to_end(&mut chunk);
        count.map(|count| (count > 0).then_some(chunk)).transpose()
    })
}
