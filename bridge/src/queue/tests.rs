use tempfile::TempDir;

use super::*;

fn key(repository: &str, number: u32) -> Key {
    Key {
        host: "host".into(),
        repository: repository.into(),
        task: Task::Review(number),
    }
}

fn claim(queue: &Queue) -> Option<Job> {
    match queue.claim(WorkerKind::General).unwrap() {
        Next::Ready(job) => Some(job),
        Next::Wait(_) => None,
    }
}

#[test]
fn a_job_that_was_running_is_there_after_a_restart() {
    let directory = TempDir::new().unwrap();
    let queue = Queue::open(directory.path()).unwrap();
    queue.push(&key("a/b", 1), "first", false).unwrap();
    claim(&queue).unwrap();
    assert!(matches!(
        Queue::open(directory.path()),
        Err(QueueError::InUse)
    ));
    drop(queue);

    let queue = Queue::open(directory.path()).unwrap();
    let job = claim(&queue).unwrap();
    assert_eq!((&job.key.task, job.attempt), (&Task::Review(1), 2));
    queue
        .release(&job, &Outcome::RetryIn(Duration::ZERO))
        .unwrap();
    queue.hold_interrupted(Duration::from_secs(999)).unwrap();
    assert!(claim(&queue).is_none());
}

#[test]
fn only_another_commit_supersedes_a_job_and_outlives_it() {
    let directory = TempDir::new().unwrap();
    let queue = Queue::open(directory.path()).unwrap();
    queue.push(&key("a/b", 1), "first", false).unwrap();
    let older = claim(&queue).unwrap();
    queue.push(&key("a/b", 1), "first", false).unwrap();
    assert!(!older.superseded.is_cancelled());
    queue.push(&key("a/b", 1), "second", false).unwrap();
    assert!(older.superseded.is_cancelled());

    queue.release(&older, &Outcome::Done).unwrap();
    let newer = claim(&queue).unwrap();
    assert_eq!((newer.head.as_str(), newer.attempt), ("second", 1));
    queue.release(&newer, &Outcome::Done).unwrap();
    assert!(claim(&queue).is_none());
}

#[test]
fn a_busy_repository_does_not_hold_up_another() {
    let directory = TempDir::new().unwrap();
    let queue = Queue::open(directory.path()).unwrap();
    for key in [key("a/b", 1), key("a/b", 2), key("a/c", 3)] {
        queue.push(&key, "head", false).unwrap();
    }
    let numbers = [(); 3].map(|()| claim(&queue).and_then(|job| job.key.task.pull_request()));
    assert_eq!(numbers, [Some(1), Some(3), None]);
}

#[test]
fn a_queue_of_a_later_format_is_refused() {
    let directory = TempDir::new().unwrap();
    let database = Connection::open(directory.path().join("queue.sqlite3")).unwrap();
    database.execute_batch("PRAGMA user_version = 3").unwrap();
    assert!(matches!(
        Queue::open(directory.path()),
        Err(QueueError::Format { found: 3, .. })
    ));
}

#[test]
fn restoring_waits_only_for_the_review_of_its_own_pull_request() {
    let directory = TempDir::new().unwrap();
    let queue = Queue::open(directory.path()).unwrap();
    let review = key("a/b", 1);
    queue.push(&review, "head", false).unwrap();
    assert!(matches!(
        queue.claim(WorkerKind::RestoreOnly).unwrap(),
        Next::Wait(_)
    ));
    claim(&queue).unwrap();
    for number in [1, 2] {
        queue
            .push(&review.with(Task::Restore(number)), "", false)
            .unwrap();
    }
    let tasks = [(); 2].map(|()| claim(&queue).map(|job| job.key.task));
    assert_eq!(tasks, [Some(Task::Restore(2)), None]);
}

#[test]
fn asking_for_a_review_that_is_queued_does_not_renew_its_attempts() {
    let directory = TempDir::new().unwrap();
    let queue = Queue::open(directory.path()).unwrap();
    for attempt in [1, 2] {
        queue.push_unless_queued(&key("a/b", 1), "head").unwrap();
        let job = claim(&queue).unwrap();
        assert_eq!(job.attempt, attempt);
        queue
            .release(&job, &Outcome::RetryIn(Duration::ZERO))
            .unwrap();
    }
}
