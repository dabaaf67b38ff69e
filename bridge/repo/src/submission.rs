//! One review: what is sent, and how the answers add up.

use std::{mem, sync::Arc};

use glovebox_common::pb::{
    Baseline, Coverage, FileReport, ReviewRequest, ReviewResponse, ReviewStreamRequest,
    ReviewStreamResponse, SourceFile, review_service_client::ReviewServiceClient,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, body::Body, client::GrpcService};

use crate::{Error, Git, Policy, Tree, renames::Renames};

/// The reviewer starts on each part as it arrives, so parts are small.
const PART_BYTES: usize = 256 << 10;
const PARTS_IN_FLIGHT: usize = 4;

/// Files to review, and optionally the state to compare them with.
pub struct Submission {
    head: Tree,
    base: Option<Tree>,
    /// The first part of the request.
    options: ReviewRequest,
}

impl Submission {
    /// Excluded files are dropped from both sides, so one that leaves an excluded path is new.
    pub fn new(mut head: Tree, mut base: Option<Tree>, policy: Policy) -> Self {
        for tree in base.iter_mut().chain([&mut head]) {
            tree.exclude(|path| policy.settings.is_excluded(path));
        }
        let options = ReviewRequest {
            config: policy.settings.request_config().to_owned(),
            rules: policy.rules,
            baseline: base.as_ref().map(|_| Baseline::default()),
            ..ReviewRequest::default()
        };
        Self {
            head,
            base,
            options,
        }
    }

    /// The two trees that judge a change from `base` to `head`, both commit ids: the merge base, to
    /// compare with, and `base` itself, for the policy. The author chooses the merge base by
    /// choosing where to branch, and so could pick a weaker policy of the past.
    pub fn earlier_trees(git: &Git, base: &str, head: &str) -> Result<(Tree, Tree), Error> {
        Ok((
            Tree::of_commit(git, &git.merge_base(base, head)?)?,
            Tree::of_commit(git, base)?,
        ))
    }

    pub fn head(&self) -> &Tree {
        &self.head
    }

    /// The request's other options, such as its labels.
    pub fn options(&mut self) -> &mut ReviewRequest {
        &mut self.options
    }

    /// Streams the files to `reviewer`, calling `progress` once for each, and gathers the answer.
    pub async fn review(
        self: &Arc<Self>,
        reviewer: &mut ReviewServiceClient<impl GrpcService<Body, ResponseBody = Body>>,
        progress: impl Fn() + Send + 'static,
    ) -> Result<ReviewResponse, Error> {
        let (parts, receiver) = mpsc::channel(PARTS_IN_FLIGHT);
        let this = Arc::clone(self);
        let sending = tokio::task::spawn_blocking(move || this.send(parts, &progress));
        let receiving = async {
            let answer = reviewer
                .review_stream(ReceiverStream::new(receiver))
                .await?;
            Ok::<_, Error>(gather(answer.into_inner()).await?)
        };
        // A request that was cut short looks complete to the reviewer, so its answer counts only
        // if sending succeeded too.
        let sent = async {
            sending
                .await
                .map_err(|cause| Status::internal(cause.to_string()))?
        };
        let (mut response, unread) = tokio::try_join!(receiving, sent)?;
        let unread = unread.ok_or_else(|| Status::internal("it stopped reading the request"))?;
        self.account_for_unsent(&mut response, unread);
        Ok(response)
    }

    /// Returns the files that could not be read, or `None` if the call ended first.
    fn send(
        &self,
        parts: mpsc::Sender<ReviewStreamRequest>,
        progress: &dyn Fn(),
    ) -> Result<Option<Vec<FileReport>>, Error> {
        let mut outbox = Outbox {
            parts,
            part: self.options.clone(),
            bytes: 0,
            open: true,
        };
        outbox.flush();
        let mut renames = Renames::default();
        if let Some(base) = &self.base {
            for path in base.paths().filter(|path| !self.head.contains(path)) {
                if !outbox.open {
                    return Ok(None);
                }
                let deleted = base.read(path)?;
                renames.deleted(path, &deleted.content);
                outbox.earlier_file(deleted);
            }
        }

        let (mut added, mut unread) = (Vec::new(), Vec::new());
        for path in self.head.paths() {
            if !outbox.open {
                return Ok(None);
            }
            let file = match self.head.read(path) {
                Err(Error::Read { cause, .. }) => {
                    unread.push(unsent(
                        path,
                        Coverage::Failed,
                        &format!("unreadable: {cause}"),
                    ));
                    continue;
                }
                other => other?,
            };
            match &self.base {
                Some(base) if !base.contains(path) => {
                    renames.added(path, &file.content);
                    added.push(path);
                }
                Some(base) if !base.shares_blob(&self.head, path) => {
                    let earlier = base.read(path)?;
                    if earlier.content != file.content {
                        outbox.earlier_file(earlier);
                    }
                }
                _ => {}
            }
            outbox.room_for(&file).files.push(file);
            progress();
        }

        let mut renames = renames.finish();
        for path in added {
            match renames.remove_entry(path) {
                Some(rename) => outbox.baseline(2 * path.len()).renames.extend([rename]),
                None => outbox
                    .baseline(path.len())
                    .added_paths
                    .push(path.to_owned()),
            }
        }
        outbox.flush();
        Ok(outbox.open.then_some(unread))
    }

    fn account_for_unsent(&self, response: &mut ReviewResponse, unread: Vec<FileReport>) {
        if !unread.is_empty() {
            let summary = response.summary.get_or_insert_default();
            summary.passed = false;
            summary
                .failures
                .push(format!("{} of the files could not be read", unread.len()));
        }
        let left_out = self.head.left_out().iter();
        response
            .files
            .extend(left_out.map(|(path, why)| unsent(path, Coverage::Skipped, why)));
        response.files.extend(unread);
        response.files.sort_by(|a, b| a.path.cmp(&b.path));
    }
}

async fn gather(
    mut parts: tonic::Streaming<ReviewStreamResponse>,
) -> Result<ReviewResponse, Status> {
    let mut whole = ReviewResponse::default();
    while let Some(message) = parts.message().await? {
        let part = message.part.unwrap_or_default();
        whole.findings.extend(part.findings);
        whole.suppressed_findings.extend(part.suppressed_findings);
        whole.files.extend(part.files);
        whole.summary = part.summary;
        if !part.review_id.is_empty() {
            whole.review_id = part.review_id;
        }
    }
    match whole.summary {
        Some(_) => Ok(whole),
        None => Err(Status::internal("its answer ended without a summary")),
    }
}

fn unsent(path: &str, coverage: Coverage, reason: &str) -> FileReport {
    let (path, reason) = (path.to_owned(), reason.to_owned());
    FileReport {
        path,
        coverage: coverage.into(),
        reason,
        ..FileReport::default()
    }
}

/// Packs a request into parts of about [`PART_BYTES`].
struct Outbox {
    parts: mpsc::Sender<ReviewStreamRequest>,
    part: ReviewRequest,
    bytes: usize,
    open: bool,
}

impl Outbox {
    fn earlier_file(&mut self, file: SourceFile) {
        self.room_for(&file)
            .baseline
            .get_or_insert_default()
            .files
            .push(file);
    }

    fn baseline(&mut self, bytes: usize) -> &mut Baseline {
        self.room(bytes).baseline.get_or_insert_default()
    }

    fn room_for(&mut self, file: &SourceFile) -> &mut ReviewRequest {
        self.room(file.path.len() + file.content.len())
    }

    fn room(&mut self, bytes: usize) -> &mut ReviewRequest {
        if self.bytes > 0 && self.bytes + bytes > PART_BYTES {
            self.flush();
        }
        self.bytes += bytes;
        &mut self.part
    }

    fn flush(&mut self) {
        self.bytes = 0;
        let part = Some(mem::take(&mut self.part));
        self.open &= self
            .parts
            .blocking_send(ReviewStreamRequest { part })
            .is_ok();
    }
}
