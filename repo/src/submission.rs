//! One review: what is sent, and how the answers add up.

use std::{pin::pin, sync::Arc};

use glovebox_common::pb::{
    Baseline, BaselineEntry, Coverage, FileReport, ReviewRequest, ReviewResponse,
    ReviewStreamRequest, ReviewStreamResponse, SourceFile,
    review_service_client::ReviewServiceClient,
};
use glovebox_project::settings::Settings;
use glovebox_source::{Excerpts, MAX_FILE_BYTES, is_binary};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, body::Body, client::GrpcService};

use crate::{
    Error, Git, Policy, Tree,
    history::History,
    renames::Renames,
    request::{self, RequestWriter},
};

const PARTS_IN_FLIGHT: usize = 4;

/// Files to review, and optionally the state to compare them with.
pub struct Submission {
    head: Tree,
    base: Option<Tree>,
    history: Option<History>,
    settings: Settings,
    accepted: Vec<BaselineEntry>,
    warnings: Vec<String>,
    /// The first part of the request.
    options: ReviewRequest,
}

struct Sent {
    /// The files that could not be read.
    unread: Vec<FileReport>,
    has_excerpts: bool,
}

impl Submission {
    /// Excluded files are dropped from both sides, so one that leaves an excluded path is new.
    pub fn new(mut head: Tree, mut base: Option<Tree>, mut policy: Policy) -> Self {
        for tree in base.iter_mut().chain([&mut head]) {
            tree.exclude(|path| policy.settings.is_excluded(path));
        }
        base.iter_mut().for_each(|base| base.forget_unread(&head));
        // A file that is not sent may still be met in history.
        for entry in &mut policy.accepted {
            entry.only_in_history |= head.leaves_out(&entry.path);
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
            history: None,
            settings: policy.settings,
            accepted: policy.accepted,
            warnings: policy.warnings,
            options,
        }
    }

    /// Also searches for secrets in the commits of `head` that `base` lacks, both commit ids. With
    /// no base, that is every commit of the repository.
    pub fn search_history(
        &mut self,
        git: &Git,
        head: &str,
        base: Option<&str>,
    ) -> Result<(), Error> {
        self.search_history_of(git, head, base, |_| true)
    }

    /// The same for some paths only.
    pub fn search_history_of(
        &mut self,
        git: &Git,
        head: &str,
        base: Option<&str>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let is_wanted = |path: &str| is_wanted(path) && !self.settings.is_excluded(path);
        self.history = Some(History::list(git, head, base, is_wanted)?);
        Ok(())
    }

    /// How many commits are searched for secrets, if any are.
    pub fn searched_commits(&self) -> Option<usize> {
        self.history.as_ref().map(History::commit_count)
    }

    /// How many files, and earlier versions of files, there are to send.
    pub fn size(&self) -> usize {
        self.head.paths().len() + self.history.as_ref().map_or(0, History::len)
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
        // if sending succeeded too. A refusal of such a request would hide the real cause.
        let mut sent = pin!(async {
            sending
                .await
                .map_err(|cause| Status::internal(cause.to_string()))?
        });
        let mut receiving = pin!(receiving);
        let (sent, response) = tokio::select! {
            sent = &mut sent => (sent?, receiving.await),
            response = &mut receiving => (sent.await?, response),
        };
        let mut response = response?;
        let sent = sent.ok_or_else(|| Status::internal("it stopped reading the request"))?;
        if sent.has_excerpts && response.summary.as_ref().is_none_or(|it| it.excerpts == 0) {
            return Err(Error::Outdated("history, and no file over 32 MiB"));
        }
        self.account_for_unsent(&mut response, sent.unread);
        Ok(response)
    }

    /// `None` if the call ended first.
    fn send(
        &self,
        parts: mpsc::Sender<ReviewStreamRequest>,
        progress: &dyn Fn(),
    ) -> Result<Option<Sent>, Error> {
        let mut writer = RequestWriter::new(parts, self.options.clone());
        (self.accepted.iter().cloned()).for_each(|entry| writer.entry(entry));
        let mut renames = Renames::default();
        if let Some(base) = &self.base {
            for path in base.paths().filter(|path| !self.head.contains(path)) {
                if !writer.open {
                    return Ok(None);
                }
                let deleted = base.read(path)?;
                if is_whole(&deleted) {
                    renames.deleted(path, &deleted.content);
                }
                send_file(&mut writer, base, deleted, true)?;
            }
        }

        let (mut added, mut unread) = (Vec::new(), Vec::new());
        for path in self.head.paths() {
            if !writer.open {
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
                    if is_whole(&file) {
                        renames.added(path, &file.content);
                    }
                    added.push(path);
                }
                Some(base) if !base.shares_blob(&self.head, path) => {
                    let earlier = base.read(path)?;
                    if earlier.content != file.content || !is_whole(&file) {
                        send_file(&mut writer, base, earlier, true)?;
                    }
                }
                _ => {}
            }
            send_file(&mut writer, &self.head, file, false)?;
            progress();
        }
        if let Some(history) = &self.history {
            history.read(progress, |excerpt| writer.excerpt(excerpt))?;
        }

        let mut renames = renames.finish();
        for path in added {
            match renames.remove_entry(path) {
                Some(rename) => writer.baseline(2 * path.len()).renames.extend([rename]),
                None => writer
                    .baseline(path.len())
                    .added_paths
                    .push(path.to_owned()),
            }
        }
        writer.flush();
        Ok(writer.open.then_some(Sent {
            unread,
            has_excerpts: writer.has_excerpts,
        }))
    }

    fn account_for_unsent(&self, response: &mut ReviewResponse, unread: Vec<FileReport>) {
        (response.gone_entries).retain(|entry| !self.head.leaves_out(&entry.path));
        let summary = response.summary.get_or_insert_default();
        summary.warnings.extend(self.warnings.iter().cloned());
        if !unread.is_empty() {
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

fn is_whole(file: &SourceFile) -> bool {
    file.content.len() <= MAX_FILE_BYTES
}

/// Sends a file that was read from `tree`, or its excerpts if that was only its start.
fn send_file(
    writer: &mut RequestWriter,
    tree: &Tree,
    file: SourceFile,
    is_earlier: bool,
) -> Result<(), Error> {
    if is_whole(&file) || is_binary(&file.path, &file.content) {
        writer.file(file, is_earlier);
        return Ok(());
    }
    let path = &file.path;
    tree.stream(path, |content| {
        for excerpt in Excerpts::of_text(content) {
            if !writer.excerpt(request::excerpt(path, &excerpt?, is_earlier)) {
                break;
            }
        }
        Ok(())
    })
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
        whole.baseline_entries.extend(part.baseline_entries);
        whole.gone_entries.extend(part.gone_entries);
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
