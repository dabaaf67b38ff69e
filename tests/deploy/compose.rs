//! `deploy/compose/up`, and what each of its containers can reach.

use std::net::TcpListener;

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
        let mut up = script("deploy/compose/up");
        up.env("COMPOSE_PROJECT_NAME", &this.project)
            .env("GLOVEBOX_IMAGE_PREFIX", &this.project)
            .env("GLOVEBOX_DIR", this.dir.path());
        for port in [
            "EXECUTOR",
            "EXECUTOR_METRICS",
            "REVIEWER",
            "REVIEWER_METRICS",
        ] {
            up.env(format!("GLOVEBOX_{port}_PORT"), "");
        }
        succeed(&mut up);
        this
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

    /// A host beyond the gateways, on both of their outer networks.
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
        docker(&["network", "connect", &network("reviewer"), &name]);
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
        let images = ["executor", "reviewer", "gateway"].map(|it| format!("{}/{it}", self.project));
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
async fn one_command_brings_up_two_services_that_reach_neither_each_other_nor_the_outside() {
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

    docker(&["rm", "--force", text(&outside["Id"])]);
    succeed(&mut site.compose(&["down"]));
    let sandboxes = format!("label=dev.glovebox.instance=compose-{}", site.project);
    assert_eq!(
        docker(&["ps", "--all", "--quiet", "--filter", &sandboxes]),
        ""
    );
    succeed(&mut site.glovebox(&["audit", "verify", "audit"]));
}
