//! What a job needs from the call that started it.

use bytes::Bytes;

use super::{Aborted, Event};
use crate::sandbox::Isolation;

pub trait Client: Send {
    /// Puts the call in the audit trail, with the image and isolation that it uses. It must come
    /// before any change that outlasts the call, such as writing a session's files.
    fn record(
        &mut self,
        image_id: &str,
        isolation: Isolation,
    ) -> impl Future<Output = Result<(), Aborted>> + Send;

    /// Must come before every compiler and program. It [records](Self::record) the call, and the
    /// first time it tells the client that the call has started and must not be retried.
    fn begin(
        &mut self,
        image_id: &str,
        isolation: Isolation,
    ) -> impl Future<Output = Result<(), Aborted>> + Send;

    /// Waits while the client is behind.
    fn send(&mut self, event: Event) -> impl Future<Output = Result<(), Aborted>> + Send;

    /// The next part of the test data that [`Event::Wanted`] asked for.
    fn receive_data(&mut self) -> impl Future<Output = Result<Bytes, Aborted>> + Send;
}
