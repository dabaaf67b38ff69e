//! Background tasks that must finish before the process exits, such as removing a container.

use tokio_util::task::TaskTracker;

#[derive(Clone, Default)]
pub struct Tasks(TaskTracker);

impl Tasks {
    /// Runs `task` to its end, even if the call that started it is cancelled.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        // Without a runtime the process is exiting. The next start removes what is left behind.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.0.spawn_on(task, &runtime);
        }
    }

    /// Waits until no task is running.
    pub async fn wait(&self) {
        self.0.close();
        self.0.wait().await;
    }
}
