//! The audit trail's disk fills up.

use std::{fs, path::PathBuf};

use rustix::process::Signal;

use crate::prelude::*;

#[tokio::test]
async fn nothing_runs_without_a_record_and_no_record_is_lost() {
    let site = Site::new(OPEN);
    let audit = site.path("audit");
    fs::create_dir(&audit).unwrap();
    // A small file system that only the executor sees.
    let mut confined = command("unshare");
    confined.args(["--map-root-user", "--mount", "sh", "-c"]);
    confined.arg(r#"mount -t tmpfs -o size=1m audit "$0" && exec "$@""#);
    confined.arg(&audit).arg(EXECUTOR);
    let executor = site.executor_with(confined, "");
    let disk = PathBuf::from(format!("/proc/{}/root{}", executor.pid(), audit.display()));
    let client = executor.stub().await;
    let session = open_session(&client, "bash").await.unwrap();
    let held = Held::start(client.clone(), waiting()).await.unwrap();
    let held_id = held.run.execution_id.clone();

    let full = fs::write(disk.join("ballast"), vec![0; 2 << 20]).unwrap_err();
    assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
    // The file's last page has room for a few more records.
    let mark = || bash("echo >> marks").in_session(&session);
    let mut ran = 0;
    let refusal = loop {
        match execute(&client, mark()).await {
            Ok(_) if ran < 20 => ran += 1,
            outcome => break outcome,
        }
    };
    assert_refused(refusal, Code::Unavailable, "AUDIT_UNAVAILABLE");
    health_becomes(&executor, false).await;
    for outcome in [
        execute(&client, mark()).await.map(drop),
        (judge(&client, echo_batch(program("bash", "cat"), &["a"])).await).map(drop),
        open_session(&client, "bash").await.map(drop),
        upload(&client, &session, "marks", "overwritten").await,
    ] {
        assert_refused(outcome, Code::Unavailable, "AUDIT_UNAVAILABLE");
    }
    assert_eq!(held.finish("on\n").await.unwrap().ok(), "up\non\n");

    fs::remove_file(disk.join("ballast")).unwrap();
    health_becomes(&executor, true).await;
    let marks = bash("touch marks; wc -l < marks").in_session(&session);
    assert_eq!(executor.run(marks).await.ok(), format!("{ran}\n"));

    // A checkpoint written during the copy could name a record that the copy lacks.
    executor.signal(Signal::STOP);
    let copied = command("cp")
        .arg("-r")
        .arg(disk.join("executor"))
        .arg(&audit)
        .status();
    executor.signal(Signal::CONT);
    assert!(copied.unwrap().success());
    assert_eq!(site.show(&["--id", &held_id])[1]["outcome"], "exited");
    site.assert_verifies();
}
