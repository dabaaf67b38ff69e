//! The Rust client for Glovebox's executor and reviewer.
//!
//! A [`Target`] holds a service's address and the caller's credentials. [`Target::balanced`] turns
//! it into a transport that spreads calls over the service's replicas. [`executor`] and
//! [`reviewer`] wrap that transport in the generated gRPC clients.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use glovebox_client::{Service, Target, pb};
//!
//! let target = Target::from_env(Service::Executor)?.ok_or("GLOVEBOX_EXECUTOR is not set")?;
//! let mut executor = glovebox_client::executor(target.balanced()?);
//! let program = pb::Program {
//!     language: "python".into(),
//!     code: "print(6 * 7)".into(),
//!     ..Default::default()
//! };
//! let request = pb::ExecuteRequest { program: Some(program), ..Default::default() };
//! let mut events = executor.execute(request).await?.into_inner();
//! while let Some(response) = events.message().await? {
//!     println!("{:?}", response.event);
//! }
//! # Ok(())
//! # }
//! ```
//!
//! The messages are in [`pb`]. Dropping a run's stream kills its program. The crate's
//! `run_and_review` example calls both services.
//!
//! # Errors
//!
//! A program that fails or hits a limit is not an error: its stream ends with a [`pb::RunResult`].
//! A [`Status`] means that the call was refused, or that the service failed. [`reason`] names the
//! cause, and [`never_started`] says whether the call can be retried without running code twice.
//!
//! ```
//! use glovebox_client::{Status, never_started, reason};
//!
//! fn advice(status: &Status) -> &'static str {
//!     match reason(status).as_deref() {
//!         _ if !never_started(status) => "it may have run",
//!         Some("QUEUE_FULL" | "RATE_LIMITED") => "try again later",
//!         _ => "nothing ran",
//!     }
//! }
//!
//! assert_eq!(advice(&Status::unavailable("the connection dropped")), "it may have run");
//! ```

#![warn(missing_docs)]

mod dial;
mod error;
mod judge;
mod replicas;
mod target;

pub use glovebox_common::{
    pb,
    status::{never_started, reason},
};
use pb::{
    executor_service_client::ExecutorServiceClient, review_service_client::ReviewServiceClient,
};
pub use tonic::{Code, Status, transport::Channel};
use tonic::{body::Body, client::GrpcService};

pub use crate::{
    error::Error,
    judge::{Judging, TestDataSet},
    replicas::Replicas,
    target::{Service, Target},
};

/// `Review` answers in one message, which a large project takes past tonic's default of 4 MiB.
const MAX_REVIEW_RESPONSE_BYTES: usize = 256 << 20;

/// A gRPC client for the executor. `transport` is a [`Replicas`] or a [`Channel`].
pub fn executor<T: GrpcService<Body, ResponseBody = Body>>(
    transport: T,
) -> ExecutorServiceClient<T> {
    ExecutorServiceClient::new(transport)
}

/// A gRPC client for the reviewer. `transport` is a [`Replicas`] or a [`Channel`].
pub fn reviewer<T: GrpcService<Body, ResponseBody = Body>>(transport: T) -> ReviewServiceClient<T> {
    ReviewServiceClient::new(transport).max_decoding_message_size(MAX_REVIEW_RESPONSE_BYTES)
}
