//! A release's certificates directory and its clearance, on a day when they still held.

use std::process::Output;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    release::{CERTS, GLOVEBOX, Release, releases},
    site::stop,
    support::{Server, command, stderr, stdout, succeed},
};

/// Whether `holder`'s certificate gets a review from `reviewer`.
fn gets_in(release: &Release, reviewer: &Server, holder: &str) -> bool {
    let mut review = release.command_in_2020(GLOVEBOX);
    review
        .envs(reviewer.client_env())
        .env("GLOVEBOX_CERT", format!("{CERTS}/{holder}.pem"))
        .env("GLOVEBOX_KEY", format!("{CERTS}/{holder}.key"));
    let output = review.args(["review", "input/double.sh"]).output().unwrap();
    output.status.success()
}

#[tokio::test]
async fn its_certificates_work_and_its_authority_still_issues_renews_and_revokes() {
    for release in releases() {
        // The policy must not be what keeps anyone out.
        let open = "version = 1\ncallers.'*'.rpcs = ['*']";
        std::fs::write(release.path("input/policy.toml"), open).unwrap();
        let reviewer = release.reviewer_in_2020();
        let admitted = ["client", "agent", "leaver"].map(|it| gets_in(&release, &reviewer, it));
        assert_eq!(admitted, [true, true, false]);
        stop(reviewer).await;

        // Revoking must cover the certificate that the release issued, which `issued/` remembers.
        let at = |name: &str| release.path(&format!("{CERTS}/{name}"));
        for kind in ["pem", "key"] {
            std::fs::copy(at(&format!("agent.{kind}")), at(&format!("copy.{kind}"))).unwrap();
        }
        for words in [
            "issue newcomer",
            "renew reviewer client agent",
            "revoke agent",
        ] {
            let mut certs = release.command_in_2020(GLOVEBOX);
            succeed(certs.args(["certs", "--dir", CERTS]).args(words.split(' ')));
        }
        let reviewer = release.reviewer_in_2020();
        let holders = ["client", "newcomer", "agent", "copy", "leaver"];
        let admitted = holders.map(|it| gets_in(&release, &reviewer, it));
        assert_eq!(admitted, [true, true, false, false, false]);
    }
}

/// Sends `program` as the caller `agent`, whom the policy makes bring a clearance. The client knows
/// only the release's contract. It keeps today's date, and so cannot check the executor's certificate.
fn execute(release: &Release, executor: &Server, program: &Value) -> Output {
    let mut grpcurl = command("grpcurl");
    grpcurl.current_dir(release.path("recorded"));
    grpcurl.args([
        "-import-path",
        "proto",
        "-proto",
        "glovebox/v1/executor.proto",
    ]);
    grpcurl.arg("-cert").arg(executor.pki.path("agent.pem"));
    grpcurl.arg("-key").arg(executor.pki.path("agent.key"));
    grpcurl.args(["-insecure", "-connect-timeout", "90"]);
    grpcurl.args(["-d", &json!({ "program": program }).to_string()]);
    let call = [&executor.address, "glovebox.v1.ExecutorService/Execute"];
    grpcurl.args(call).output().unwrap()
}

#[test]
fn its_clearance_admits_its_program_and_no_other() {
    for release in releases() {
        let executor = release.executor_in_2020();
        let mut program: Value = serde_json::from_str(&release.read("input/program.json")).unwrap();
        program["clearance"] = BASE64_STANDARD
            .encode(release.read("recorded/clearance"))
            .into();

        let output = execute(&release, &executor, &program);
        let printed = BASE64_STANDARD.encode("cleared test\n");
        assert!(
            output.status.success() && stdout(&output).contains(&printed),
            "{output:?}"
        );

        program["env"]["MODE"] = "other".into();
        let refusal = stderr(&execute(&release, &executor, &program));
        assert!(refusal.contains("another program"), "{refusal}");
    }
}
