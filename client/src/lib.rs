//! The Rust client for Glovebox's executor and reviewer.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use glovebox_client::{Service, Target, pb};
//!
//! let target = Target::from_env(Service::Executor)?.ok_or("GLOVEBOX_EXECUTOR is not set")?;
//! let mut executor = glovebox_client::executor(target.connect().await?);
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

mod target;

pub use glovebox_common::{
    pb,
    status::{never_started, reason},
};
use pb::{
    executor_service_client::ExecutorServiceClient, review_service_client::ReviewServiceClient,
};
pub use target::{Error, Service, Target};
pub use tonic::transport::Channel;

/// `Review` answers in one message, which a large project takes past tonic's default of 4 MiB.
const MAX_REVIEW_RESPONSE_BYTES: usize = 256 << 20;

/// The executor's stub on `channel`.
pub fn executor(channel: Channel) -> ExecutorServiceClient<Channel> {
    ExecutorServiceClient::new(channel)
}

/// The reviewer's stub on `channel`.
pub fn reviewer(channel: Channel) -> ReviewServiceClient<Channel> {
    ReviewServiceClient::new(channel).max_decoding_message_size(MAX_REVIEW_RESPONSE_BYTES)
}
