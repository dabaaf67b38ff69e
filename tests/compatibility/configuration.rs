//! A release's configuration files use every key that it had. An unknown key stops a service, so one
//! that starts has read them all; each test also checks that keys of several tables take effect.

use glovebox_client::pb;
use tonic::Code;

use crate::{
    calls::{bash, echo_batch, execute, judge, languages},
    executor::{KIB, MIB, With, expect_status, file, program, seconds, snippet, strings},
    release::{Bridge, releases},
    site::assert_refused,
    support::ports::sample,
};

#[tokio::test]
async fn the_executor_obeys_its_file() {
    for release in releases() {
        let executor = release.executor();
        let stub = executor.stub().await;
        assert_eq!(sample(executor.metrics_port(), "glovebox_slots"), Some(4.0));

        let run = executor.run(snippet("join", "echo first\n")).await;
        assert_eq!(run.ok(), "first\nhello live main.part ./ 1 96\n");

        let listed = languages(&executor.stub_as("agent").await).await.unwrap();
        let joined = listed.iter().find(|it| it.name == "joined").unwrap();
        let defaults = pb::Limits {
            stack_bytes: None,
            wall_time: seconds(80.0),
            cpu_time: seconds(70.0),
            memory_bytes: Some(128 * MIB),
            processes: Some(32),
            disk_bytes: Some(16 * MIB),
            output_bytes: Some(64 * KIB),
            cpu_millicores: Some(900),
        };
        assert_eq!(
            (&*joined.version, joined.default_limits),
            ("joined 1", Some(defaults))
        );
        assert_eq!(joined.max_limits.unwrap().memory_bytes, Some(1536 * MIB));

        let four = judge(&stub, echo_batch(program("bash", "cat"), &["a"; 4])).await;
        expect_status(&four.unwrap_err(), Code::InvalidArgument, "to 3");
        let disabled = executor.refusal(snippet("php", "1")).await;
        expect_status(&disabled, Code::InvalidArgument, "unknown language");
        let banned = languages(&executor.stub_as("banned").await).await;
        assert_refused(banned, Code::PermissionDenied, "IDENTITY_REFUSED");
    }
}

#[tokio::test]
async fn the_policy_grants_and_denies_as_it_did() {
    for release in releases() {
        let executor = release.executor();
        let most = languages(&executor.stub().await).await.unwrap()[0]
            .max_limits
            .unwrap();
        assert_eq!(
            (most.wall_time, most.processes),
            (seconds(150.0), Some(400))
        );

        let elsewhere = bash(":").with(|it| it.network = "other".into());
        for (caller, request, reason) in [
            ("client", snippet("python", "1"), "LANGUAGE_DENIED"),
            ("client", elsewhere, "NETWORK_DENIED"),
            ("agent", bash(":"), "CLEARANCE_REQUIRED"),
            ("slow-and-shut-out", bash(":"), "RPC_DENIED"),
            ("stranger", bash(":"), "CALLER_DENIED"),
        ] {
            let outcome = execute(&executor.stub_as(caller).await, request).await;
            assert_refused(outcome, Code::PermissionDenied, reason);
        }

        let slow = executor.stub_as("slow").await;
        for _ in 0..2 {
            languages(&slow).await.unwrap();
        }
        assert_refused(
            languages(&slow).await,
            Code::ResourceExhausted,
            "RATE_LIMITED",
        );
    }
}

#[tokio::test]
async fn the_reviewer_obeys_its_file() {
    for release in releases() {
        let reviewer = release.reviewer();
        let mut stub = glovebox_client::reviewer(reviewer.channel().await);

        let with_flag = |flag| pb::Program {
            compile_args: strings(&[flag]),
            ..program("c", "int main() {}")
        };
        for (program, is_cleared) in [
            (program("python-web", "import shop\nshop.connect()"), true),
            // A custom rule of medium severity, which the default gate would let pass.
            (
                program("python-web", "import shop\nshop.connect(verify=False)"),
                false,
            ),
            (with_flag("-std=c11"), true),
            (with_flag("-O3"), false),
        ] {
            let request = pb::ReviewRequest {
                program: Some(program),
                ..Default::default()
            };
            let response = stub.review(request).await.unwrap().into_inner();
            assert_eq!(!response.clearance.is_empty(), is_cleared, "{response:?}");
        }

        let too_many = pb::ReviewRequest {
            files: (0..51)
                .map(|number| file(&number.to_string(), ""))
                .collect(),
            ..Default::default()
        };
        let refusal = stub.review(too_many).await.unwrap_err();
        expect_status(&refusal, Code::InvalidArgument, "more than 50");
    }
}

#[tokio::test]
async fn the_bridge_obeys_its_file_and_has_its_routes() {
    for release in releases() {
        let Bridge { url, client, .. } = &release.bridge(|_| {}).await;
        let health = client.get(format!("{url}/healthz")).send().await.unwrap();
        assert_eq!(health.status(), 200);
        // None of these becomes a job, so the hosts that the file names are never called.
        let secret = release.read("input/test-only-secret");
        for (host, status) in [
            ("github", 401),
            ("gitea", 401),
            ("forgejo", 401),
            ("gitlab", 200),
            ("other", 404),
        ] {
            let delivery = client.post(format!("{url}/hooks/{host}")).body("{}");
            let delivery = delivery.header("x-gitlab-token", secret.trim());
            assert_eq!(delivery.send().await.unwrap().status(), status, "{host}");
        }
        assert!(release.path("state").is_dir());
    }
}
