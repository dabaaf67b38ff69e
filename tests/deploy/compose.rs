//! `deploy/compose/up`, and what each of its containers can reach.

use std::{io::Read, net::TcpListener};

use crate::prelude::*;

/// Prints those of its HOST:PORT arguments that take a connection.
const PROBE: &str = r#"
import socket, sys
from concurrent.futures import ThreadPoolExecutor
def reached(target):
    host, port = target.split(":")
    with socket.socket() as client:
        client.settimeout(3)
        return client.connect_ex((host, int(port))) == 0
with ThreadPoolExecutor(32) as pool:
    print(*(target for target, yes in zip(sys.argv[1:], pool.map(reached, sys.argv[1:])) if yes))
"#;

struct Deployment {
    project: String,
    dir: TempDir,
}

impl Deployment {
    fn up() -> Self {
        let this = Self {
            project: format!("glovebox-test-{}", std::process::id()),
            dir: TempDir::new().unwrap(),
        };
        this.up_with(&["WITH_HTTP"]);
        this
    }

    /// Runs `up` with `GLOVEBOX_SWITCH` set for each of `switches`.
    fn up_with(&self, switches: &[&str]) {
        let mut up = script("deploy/compose/up");
        up.args(["python", "bash"])
            .env("COMPOSE_PROJECT_NAME", &self.project)
            .env("GLOVEBOX_IMAGE_PREFIX", &self.project)
            .env("GLOVEBOX_DIR", self.dir.path())
            .envs(switches.iter().map(|it| (format!("GLOVEBOX_{it}"), "1")));
        for port in [
            "EXECUTOR",
            "EXECUTOR_METRICS",
            "REVIEWER",
            "REVIEWER_METRICS",
            "HTTP",
            "HTTP_METRICS",
        ] {
            up.env(format!("GLOVEBOX_{port}_PORT"), "");
        }
        succeed(&mut up);
    }

    fn judge0_url(&self) -> Option<String> {
        let variables = fs::read_to_string(self.dir.path().join("client.env")).unwrap();
        let mut lines = variables.lines();
        lines.find_map(|line| Some(line.strip_prefix("GLOVEBOX_JUDGE0_URL=")?.into()))
    }

    fn compose(&self, args: &[&str]) -> Command {
        let mut compose = command(self.dir.path().join("compose"));
        compose.args(args);
        compose
    }

    fn glovebox(&self, args: &[&str]) -> Command {
        let variables = fs::read_to_string(self.dir.path().join("client.env")).unwrap();
        let mut client = glovebox();
        client.envs(variables.lines().filter_map(|line| line.split_once('=')));
        client.current_dir(self.dir.path()).args(args);
        client
    }

    fn inspect(&self, service: &str) -> Value {
        let id = succeed(&mut self.compose(&["ps", "--quiet", service]));
        serde_json::from_str(&docker(&["inspect", "--format", "{{json .}}", id.trim()])).unwrap()
    }

    /// Where Docker would put the host, on one of the deployment's networks.
    fn first_address_of(&self, network: &str) -> String {
        let (format, name) = (
            "{{(index .IPAM.Config 0).Subnet}}",
            format!("{}_{network}", self.project),
        );
        let subnet = docker(&["network", "inspect", "--format", format, &name]);
        format!("{}.1", subnet.rsplit_once('.').unwrap().0)
    }

    /// A host beyond the gateways, on all of their outer networks.
    fn start_outside_host(&self) -> Value {
        let name = format!("{}-outside", self.project);
        let serve = "import socket, time\nport = socket.create_server(('', 8000))\nprint('up', flush=True)\ntime.sleep(900)";
        let network = |side| format!("{}_{side}-edge", self.project);
        let options = [
            "run",
            "--detach",
            "--name",
            &name,
            "--network",
            &network("executor"),
        ];
        docker(&[&options[..], &["glovebox/python", "python3", "-c", serve]].concat());
        for side in ["reviewer", "http"] {
            docker(&["network", "connect", &network(side), &name]);
        }
        serde_json::from_str(&docker(&["inspect", "--format", "{{json .}}", &name])).unwrap()
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        let outside = format!("{}-outside", self.project);
        let _ = command("docker").args(["rm", "--force", &outside]).output();
        if std::thread::panicking() {
            let _ = self.compose(&["logs", "--tail", "20"]).status();
        }
        let _ = self.compose(&["down", "--timeout", "30"]).output();
        // `down` leaves these once `up` has run without glovebox-http.
        let networks = ["http", "http-edge"].map(|it| format!("{}_{it}", self.project));
        let _ = command("docker")
            .args(["network", "rm"])
            .args(networks)
            .output();
        let images =
            ["executor", "reviewer", "gateway", "http"].map(|it| format!("{}/{it}", self.project));
        let _ = command("docker").arg("rmi").args(images).output();
    }
}

/// `port` at the `kind` of address, `IPAddress` or `Gateway`, on each of a container's networks.
fn addresses(container: &Value, kind: &str, port: u16) -> Vec<String> {
    let networks = container["NetworkSettings"]["Networks"]
        .as_object()
        .unwrap();
    let hosts = networks.values().map(|network| text(&network[kind]));
    let hosts = hosts.filter(|host| !host.is_empty());
    hosts.map(|host| format!("{host}:{port}")).collect()
}

/// Runs Python in `container`'s network namespace.
fn beside(container: &Value, code: &str, args: &[String]) -> String {
    let network = format!("container:{}", text(&container["Id"]));
    let mut run = command("docker");
    run.args(["run", "--rm", "--network", &network, "glovebox/python"]);
    succeed(run.args(["python3", "-c", code]).args(args))
}

fn reached_from(container: &Value, targets: &[String]) -> Vec<String> {
    let found = beside(container, PROBE, targets);
    found.split_whitespace().map(Into::into).collect()
}

#[tokio::test]
async fn one_command_brings_up_services_that_reach_neither_each_other_nor_the_outside() {
    let site = Deployment::up();
    fs::write(site.dir.path().join("six.py"), "print(6 * 7)").unwrap();
    fs::write(site.dir.path().join("view.py"), INJECTION).unwrap();
    assert_eq!(succeed(&mut site.glovebox(&["run", "six.py"])), "42\n");
    let review = site.glovebox(&["review", "view.py"]).output().unwrap();
    assert_eq!(review.status.code(), Some(1), "{}", stderr(&review));
    assert!(stdout(&review).contains("view.py:5"), "{}", stdout(&review));
    let trail = succeed(&mut site.glovebox(&["audit", "show", "audit"]));
    assert!(trail.contains(r#""event":"started""#) && trail.contains(r#""event":"reviewed""#));
    let published = succeed(&mut site.compose(&["port", "executor-gateway", "9090"]));
    let port = published
        .trim()
        .rsplit_once(':')
        .unwrap()
        .1
        .parse()
        .unwrap();
    assert_eq!(metric(port, "glovebox_ready"), 1.0);

    let outside = site.start_outside_host();
    let is_up = async || docker(&["logs", text(&outside["Id"])]) == "up\n";
    eventually("the outside host listens", is_up).await;
    let host = TcpListener::bind("0.0.0.0:0").unwrap();
    let host_port = host.local_addr().unwrap().port();

    for (name, other) in [("executor", "reviewer"), ("reviewer", "executor")] {
        let (service, gateway) = (site.inspect(name), site.inspect(&format!("{name}-gateway")));
        let own = addresses(&service, "IPAddress", 50050);
        let beyond = addresses(&outside, "IPAddress", 8000);
        let this_host = addresses(&gateway, "Gateway", host_port);
        let targets = [
            own.clone(),
            beyond.clone(),
            this_host.clone(),
            vec![format!("{}:{host_port}", site.first_address_of(name))],
            addresses(&site.inspect(other), "IPAddress", 50050),
            addresses(&site.inspect("http"), "IPAddress", 2358),
            addresses(&site.inspect("http-gateway"), "IPAddress", 2358),
            addresses(
                &site.inspect(&format!("{other}-gateway")),
                "IPAddress",
                50050,
            ),
        ]
        .concat();
        assert_eq!(reached_from(&service, &targets), own, "of {targets:?}");

        // The same probe does find both stand-ins, one hop further out.
        let reached = reached_from(&gateway, &[beyond.clone(), this_host.clone()].concat());
        for stand_in in [beyond, this_host] {
            assert!(
                stand_in.iter().any(|it| reached.contains(it)),
                "{reached:?}"
            );
        }
        let forwarding = "cat /proc/sys/net/ipv4/ip_forward";
        assert_eq!(
            docker(&["exec", text(&gateway["Id"]), "sh", "-c", forwarding]),
            "0\n"
        );

        let look = "id -u; grep -o '^[^ ]* / [^ ]* r[ow]' /proc/mounts | tail -c 3; grep CapEff /proc/1/status
                    LC_ALL=C ls /etc/glovebox; find /run -exec test -S {} ';' -print";
        let seen = docker(&["exec", text(&service["Id"]), "sh", "-c", look]);
        let (user, seen) = seen.split_once('\n').unwrap();
        let socket = if name == "executor" {
            "/run/docker.sock\n"
        } else {
            ""
        };
        let keys = format!("{name}-audit.key\n{name}.key\n{name}.pem");
        assert_ne!(user, "0");
        assert_eq!(
            seen,
            format!(
                "ro\nCapEff:\t0000000000000000\nca.pem\nconfig.toml\ncrl.pem\n{keys}\n{socket}"
            )
        );
        assert_eq!(gateway["Mounts"], json!([]));
    }

    check_http_is_confined(&site, &outside, host_port);
    docker(&["rm", "--force", text(&outside["Id"])]);
    check_http_egress(&site).await;

    site.up_with(&["SKIP_BUILD"]);
    let project = format!("label=com.docker.compose.project={}", site.project);
    let left = docker(&[
        "ps",
        "--all",
        "--format",
        "{{.Names}}",
        "--filter",
        &project,
    ]);
    assert!(
        left.lines().count() == 4 && !left.contains("http"),
        "{left}"
    );
    assert_eq!(site.judge0_url(), None);
    assert_eq!(succeed(&mut site.glovebox(&["run", "six.py"])), "42\n");

    succeed(&mut site.compose(&["down"]));
    let sandboxes = format!("label=dev.glovebox.instance=compose-{}", site.project);
    assert_eq!(
        docker(&["ps", "--all", "--quiet", "--filter", &sandboxes]),
        ""
    );
    succeed(&mut site.glovebox(&["audit", "verify", "audit"]));
}

/// `glovebox-http` needs its token, and reaches the executor's gateway but nothing beyond.
fn check_http_is_confined(site: &Deployment, outside: &Value, host_port: u16) {
    let url = site.judge0_url().unwrap();
    judge(&url);
    let (bare, _) = url.split_once("/t/").unwrap();
    assert_eq!(ask(&format!("{bare}/languages"), None).0, 401);
    let trail = succeed(&mut site.glovebox(&["audit", "show", "audit"]));
    assert!(trail.contains("spiffe://glovebox/client/http"));

    let http = site.inspect("http");
    let allowed = vec!["executor.glovebox.internal:50050".to_owned()];
    let targets = [
        allowed.clone(),
        addresses(outside, "IPAddress", 8000),
        addresses(&site.inspect("http-gateway"), "Gateway", host_port),
        vec![format!("{}:{host_port}", site.first_address_of("http"))],
        addresses(&site.inspect("executor"), "IPAddress", 50050),
        addresses(&site.inspect("reviewer"), "IPAddress", 50050),
        addresses(&site.inspect("reviewer-gateway"), "IPAddress", 50050),
    ]
    .concat();
    assert_eq!(reached_from(&http, &targets), allowed, "of {targets:?}");

    let look = "grep -o '^[^ ]* / [^ ]* r[ow]' /proc/mounts | tail -c 3; grep CapEff /proc/1/status
                LC_ALL=C ls /etc/glovebox; find /run -exec test -S {} ';' -print; id -u";
    let seen = docker(&["exec", text(&http["Id"]), "sh", "-c", look]);
    let confined =
        "ro\nCapEff:\t0000000000000000\nca.pem\nconfig.toml\nhttp.key\nhttp.pem\ntoken\n";
    let user = seen
        .strip_prefix(confined)
        .map(|id| id.trim().parse::<u32>());
    assert!(matches!(user, Some(Ok(1..))), "{seen}");
}

/// With egress, a callback reaches this host. The new container keeps the token and the submissions.
async fn check_http_egress(site: &Deployment) {
    let old_url = site.judge0_url().unwrap();
    let earlier = judge(&old_url);
    let receiver = TcpListener::bind((site.first_address_of("http-edge"), 0)).unwrap();
    receiver.set_nonblocking(true).unwrap();
    let address = receiver.local_addr().unwrap();
    let path = site.dir.path().join("http/config.toml");
    let config = fs::read_to_string(&path).unwrap();
    fs::write(
        path,
        format!("{config}[judge0]\ncallback_hosts = ['{address}']\n"),
    )
    .unwrap();
    site.up_with(&["WITH_HTTP", "HTTP_EGRESS", "SKIP_BUILD"]);

    let url = site.judge0_url().unwrap();
    assert_eq!(url.rsplit('/').next(), old_url.rsplit('/').next());
    let stored = format!("{url}/submissions/{}", text(&earlier["token"]));
    assert_eq!(ask(&stored, None).1["stdout"], "42\n");

    let mut request = submission();
    request["callback_url"] = format!("http://{address}/done").into();
    assert_eq!(ask(&format!("{url}/submissions"), Some(&request)).0, 201);
    let mut start = [0; 9];
    eventually("the callback arrives", async || {
        let accepted = receiver.accept();
        accepted.is_ok_and(|(mut socket, _)| socket.read_exact(&mut start).is_ok())
    })
    .await;
    assert_eq!(&start, b"PUT /done");
}
