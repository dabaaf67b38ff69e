//! The Rust client for Glovebox's executor and reviewer.
//!
//! A [`Target`] says where a service is. [`Target::balanced`] makes a transport of it that spreads
//! calls over replicas, and [`executor`] and [`reviewer`] put the generated stubs on that.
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

mod dial;
mod replicas;
mod target;

pub use glovebox_common::{
    pb,
    status::{never_started, reason},
};
use pb::{
    executor_service_client::ExecutorServiceClient, review_service_client::ReviewServiceClient,
};
pub use replicas::Replicas;
pub use target::{Error, Service, Target};
pub use tonic::transport::Channel;
use tonic::{body::Body, client::GrpcService};

/// `Review` answers in one message, which a large project takes past tonic's default of 4 MiB.
const MAX_REVIEW_RESPONSE_BYTES: usize = 256 << 20;

/// The executor's stub on `transport`: [`Replicas`], or a [`Channel`].
pub fn executor<T: GrpcService<Body, ResponseBody = Body>>(
    transport: T,
) -> ExecutorServiceClient<T> {
    ExecutorServiceClient::new(transport)
}

/// The reviewer's stub on `transport`: [`Replicas`], or a [`Channel`].
pub fn reviewer<T: GrpcService<Body, ResponseBody = Body>>(transport: T) -> ReviewServiceClient<T> {
    ReviewServiceClient::new(transport).max_decoding_message_size(MAX_REVIEW_RESPONSE_BYTES)
}
