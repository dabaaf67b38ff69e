//! The gRPC handlers. Protobuf types go no further than this module.

mod admit;
mod audit;
pub mod clearance;
mod entries;
mod excerpts;
mod metrics;
mod parts;
mod validate;
mod wire;

use std::sync::Arc;
use std::time::Instant;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use glovebox_common::identity::Caller;
use glovebox_common::pb;
use glovebox_common::pb::review_service_server::{ReviewService, ReviewServiceServer};
use glovebox_runtime::server::{Call, LimitLists, ListLimits};
use glovebox_runtime::status;
use ring::rand::{SecureRandom, SystemRandom};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::service::Routes;
use tonic::{Code, Request, Response, Status, Streaming};
use tracing::{Instrument, field};

use self::admit::Admission;
use self::clearance::{Issuer, PendingClearance};
use self::validate::{Options, Validator};
use crate::admission::Ticket;
use crate::config::{Config, Limits};
use crate::disk::DiskCache;
use crate::review::{Cache, Context, Review, ReviewError, Side};
use crate::rules::{BadRules, RuleInfo};
use crate::worker::{Failure, Pool};
use crate::{allocator, rules};

/// Room for the largest file, and for its earlier content beside it.
const MAX_MESSAGE_BYTES: usize = 2 * glovebox_source::MAX_FILE_BYTES + (1 << 20);
/// The files, the added paths, the renames, the excerpts and the baseline entries may each reach
/// `limits.files`.
const LISTS_IN_A_MESSAGE: usize = 5;

pub fn routes(
    config: &Config,
    pool: Pool,
    issuer: Option<Issuer>,
    disk: Option<Arc<DiskCache>>,
) -> Routes {
    let reviewer = Reviewer(Arc::new(Shared {
        pool,
        issuer,
        cache: Cache::new(config.limits.cache_size, disk),
        limits: config.limits.clone(),
    }));
    let server = ReviewServiceServer::new(reviewer).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let lists = ListLimits::above(config.limits.files.get(), LISTS_IN_A_MESSAGE);
    Routes::new(Admission::new(
        LimitLists::new(server, lists),
        &config.limits,
    ))
}

struct Reviewer(Arc<Shared>);

struct Shared {
    pool: Pool,
    issuer: Option<Issuer>,
    cache: Cache,
    limits: Limits,
}

#[tonic::async_trait]
impl ReviewService for Reviewer {
    async fn review(
        &self,
        request: Request<pb::ReviewRequest>,
    ) -> Result<Response<pb::ReviewResponse>, Status> {
        let (call, ticket) = (Call::of(&request)?, admit::ticket_of(&request)?);
        let parts = stream::iter([Ok(request.into_inner())]);
        let review = self.0.review(call, &ticket, parts);
        self.0.within_time(review).await.map(Response::new)
    }

    type ReviewStreamStream = stream::BoxStream<'static, Result<pb::ReviewStreamResponse, Status>>;

    async fn review_stream(
        &self,
        request: Request<Streaming<pb::ReviewStreamRequest>>,
    ) -> Result<Response<Self::ReviewStreamStream>, Status> {
        let (call, ticket) = (Call::of(&request)?, admit::ticket_of(&request)?);
        let parts = request
            .into_inner()
            .map(|message| Ok(message?.part.unwrap_or_default()));
        let shared = self.0.clone();
        let (sender, receiver) = mpsc::channel(1);
        // A task of its own, so that the time limit holds even if the client stops reading.
        let task = async move {
            let respond = async {
                for part in parts::split(shared.review(call, &ticket, parts).await?) {
                    let part = pb::ReviewStreamResponse { part: Some(part) };
                    let sent = sender.send(Ok(part)).await;
                    sent.map_err(|_| Status::cancelled("the client has gone"))?;
                }
                Ok(())
            };
            let outcome = tokio::select! {
                outcome = shared.within_time(respond) => outcome,
                () = sender.closed() => return,
            };
            drop(ticket);
            if let Err(status) = outcome {
                // If the client has gone, there is nobody left to tell.
                let _ = sender.send(Err(status)).await;
            }
        };
        tokio::spawn(task.in_current_span());
        Ok(Response::new(ReceiverStream::new(receiver).boxed()))
    }

    async fn list_rules(
        &self,
        request: Request<pb::ListRulesRequest>,
    ) -> Result<Response<pb::ListRulesResponse>, Status> {
        Call::of(&request)?;
        let rules = rules::builtin().iter().map(wire::rule).collect();
        Ok(Response::new(pb::ListRulesResponse { rules }))
    }
}

impl Shared {
    async fn within_time<T>(
        &self,
        work: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        let limit = self.limits.review_time;
        timeout(limit.0, work).await.unwrap_or_else(|_| {
            let message = format!("the review took more than {limit}");
            Err(status::refuse(
                Code::DeadlineExceeded,
                "REVIEW_TIME",
                message,
            ))
        })
    }

    /// Runs a review, and logs one line about it that contains no path and no code.
    async fn review(
        &self,
        call: Call,
        ticket: &Ticket,
        parts: impl Stream<Item = Result<pb::ReviewRequest, Status>> + Unpin,
    ) -> Result<pb::ReviewResponse, Status> {
        call.audit.check_writable()?;
        let (id, start, caller) = (new_id()?, Instant::now(), call.caller.clone());
        let mut inputs = audit::Inputs::default();
        let parts = parts.inspect_ok(|part| {
            if call.audit.is_on() {
                inputs.add(part)
            }
        });
        let span = tracing::info_span!("review", %id, %caller, labels = field::Empty, cached_files = field::Empty);
        let result = self
            .run(caller, ticket, parts, id)
            .instrument(span.clone())
            .await;
        self.pool.release_idle().await;
        if start.elapsed() > allocator::WORTH_RELEASING {
            tokio::task::spawn_blocking(allocator::release);
        }
        metrics::record(result.as_ref().ok(), start.elapsed());
        let milliseconds = u64::try_from(start.elapsed().as_millis()).unwrap_or(u64::MAX);
        span.in_scope(|| match &result {
            Ok(response) => {
                let passed = response.summary.as_ref().is_some_and(|it| it.passed);
                let (files, findings) = (response.files.len(), response.findings.len());
                tracing::info!(files, findings, passed, milliseconds, "reviewed");
            }
            Err(error) => {
                tracing::info!(code = ?error.code(), reason = status::reason(error), "not reviewed")
            }
        });
        let response = result?;
        inputs.record(&call, &response, start.elapsed()).await?;
        Ok(response)
    }

    async fn run(
        &self,
        caller: Caller,
        ticket: &Ticket,
        mut parts: impl Stream<Item = Result<pb::ReviewRequest, Status>> + Unpin,
        id: String,
    ) -> Result<pb::ReviewResponse, Status> {
        let first = self.next_part(&mut parts).await?;
        let mut first =
            first.ok_or_else(|| status::invalid("part", "the stream has no request"))?;
        let pending = PendingClearance::begin(self.issuer.as_ref(), &mut first)?;
        let (mut validator, options, mut files) = Validator::first(first, &self.limits)?;
        if !options.labels.is_empty() {
            tracing::Span::current().record("labels", field::debug(&options.labels));
        }

        let _turn = ticket.turn().await;
        let custom_rules = self.check_rules(&caller, &options).await?;
        let mut review = Review::new(Context {
            pool: self.pool.clone(),
            cache: self.cache.clone(),
            limits: self.limits.clone(),
            caller: caller.clone(),
            honours_suppressions: pending.is_none(),
            settings: options.settings,
            rules: options.rules,
            custom_rules: custom_rules.clone(),
            include_metrics: options.include_metrics,
        });
        loop {
            review.add(Side::Current, files.current).await?;
            review.add(Side::Earlier, files.earlier).await?;
            review.search(files.excerpts).await?;
            match self.next_part(&mut parts).await? {
                Some(_) if pending.is_some() => {
                    return Err(status::invalid("program", validate::PROGRAM_ALONE));
                }
                Some(part) => files = validator.later(part)?,
                None => break,
            }
        }
        let excerpts = validator.excerpt_count;
        let (change, accepting) = validator.finish()?;
        let mut outcome = review.finish(change, accepting).await?;
        if let Some(pending) = &pending {
            pending.add_failures(&mut outcome);
        }
        let respond = move || wire::response(outcome, id, excerpts, options.format, &custom_rules);
        let response = tokio::task::spawn_blocking(respond).await;
        let mut response = response.map_err(ReviewError::from)?;
        if let Some(pending) = pending {
            pending.grant(&caller, &mut response);
        }
        Ok(response)
    }

    async fn next_part(
        &self,
        parts: &mut (impl Stream<Item = Result<pb::ReviewRequest, Status>> + Unpin),
    ) -> Result<Option<pb::ReviewRequest>, Status> {
        let limit = self.limits.stream_idle_time;
        let next = timeout(limit.0, parts.next()).await.map_err(|_| {
            let message = format!("no part of the request came for {limit}");
            status::refuse(Code::DeadlineExceeded, "STREAM_IDLE", message)
        });
        next?.transpose()
    }

    /// Loads and returns the custom rules, and checks that each entry of `disable` matches a rule.
    async fn check_rules(
        &self,
        caller: &Caller,
        options: &Options,
    ) -> Result<Vec<RuleInfo>, Status> {
        let loaded = options.rules.load(&self.pool, caller).await;
        let custom = loaded.map_err(|error| match error {
            BadRules::Worker(failure @ Failure::Start(_)) => ReviewError::from(failure).into(),
            error => status::invalid(
                "rules",
                glovebox_project::secrets::redact(&error.to_string()),
            ),
        })?;
        if options.settings.disables_rules() {
            let ids: Vec<&str> = rules::builtin()
                .iter()
                .chain(&custom)
                .map(|rule| &*rule.id)
                .collect();
            if let Some(pattern) = options.settings.unknown_rule(&ids) {
                let pattern = glovebox_common::text::quote(pattern);
                let cause = format!(
                    "`disable` has {pattern}, which matches no rule; see `glovebox rules list`"
                );
                return Err(status::invalid("config", cause));
            }
        }
        Ok(custom)
    }
}

impl From<ReviewError> for Status {
    fn from(error: ReviewError) -> Self {
        let (code, reason) = match &error {
            ReviewError::TooLarge(_) => (Code::ResourceExhausted, "REVIEW_TOO_LARGE"),
            ReviewError::Worker(_) => (Code::Unavailable, "WORKER_UNAVAILABLE"),
            ReviewError::Panicked(_) => (Code::Internal, "INTERNAL"),
        };
        status::refuse(code, reason, error)
    }
}

fn new_id() -> Result<String, Status> {
    let mut bytes = [0; 16];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map_err(|_| status::refuse(Code::Internal, "INTERNAL", "no random numbers"))?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}
