//! Tells a client that asked for progress what its call is doing, so that it keeps waiting.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use rmcp::{RoleServer, model::ProgressNotificationParam, service::RequestContext};
use tokio::time::{Instant, sleep};

const INTERVAL: Duration = Duration::from_secs(2);

tokio::task_local! {
    static ACTIVITY: Arc<Mutex<String>>;
}

/// Sets the message of the current call's next notifications.
pub fn report(activity: impl Into<String>) {
    // Outside a call, or without a progress token, nobody is listening.
    let _ = ACTIVITY.try_with(|current| *current.lock() = activity.into());
}

/// Does `work`, with a notification at every interval if `call` has a progress token. Their
/// `progress` is the time so far, in seconds.
pub async fn during<T>(call: &RequestContext<RoleServer>, work: impl Future<Output = T>) -> T {
    let Some(token) = call.meta.get_progress_token() else {
        return work.await;
    };
    let activity = Arc::new(Mutex::new("working".to_owned()));
    let start = Instant::now();
    let notify = async {
        loop {
            sleep(INTERVAL).await;
            let seconds = start.elapsed().as_secs_f64().floor();
            let notification = ProgressNotificationParam::new(token.clone(), seconds)
                .with_message(activity.lock().clone());
            // If the client has gone, the server is about to stop.
            let _ = call.peer.notify_progress(notification).await;
        }
    };
    tokio::select! {
        outcome = ACTIVITY.scope(activity.clone(), work) => outcome,
        never = notify => never,
    }
}
