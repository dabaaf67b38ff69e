//! The chart, installed on a real API server. That has no nodes, so the services' own binaries
//! are started here with what their pods would get.

use crate::prelude::*;

struct Cluster {
    dir: TempDir,
    _daemons: [Daemon; 2],
}

impl Cluster {
    async fn start(pki: &Pki) -> Self {
        let dir = TempDir::new().unwrap();
        let url = |scheme| format!("{scheme}://127.0.0.1:{}", free_port());
        let (store, peer, api) = (url("http"), url("http"), url("https"));
        let etcd = Daemon::start(command("etcd").current_dir(dir.path()).args([
            "--unsafe-no-fsync".into(),
            format!("--listen-client-urls={store}"),
            format!("--advertise-client-urls={store}"),
            format!("--listen-peer-urls={peer}"),
            format!("--initial-advertise-peer-urls={peer}"),
            format!("--initial-cluster=default={peer}"),
        ]));
        let mut server = Daemon::start(command("kube-apiserver").current_dir(pki.dir()).args([
            &format!("--etcd-servers={store}"),
            &format!("--secure-port={}", api.rsplit_once(':').unwrap().1),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--allow-privileged",
            // No controller runs, so no namespace gets its default account.
            "--disable-admission-plugins=ServiceAccount",
            "--tls-cert-file=executor.pem",
            "--tls-private-key-file=executor.key",
            "--client-ca-file=ca.pem",
            "--service-account-issuer=test",
            "--service-account-key-file=reviewer.pem",
            "--service-account-signing-key-file=reviewer.key",
        ]));
        let config = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": api, "certificate-authority": pki.path("ca.pem")}}],
            "users": [{"name": "test", "user": {"client-certificate": pki.path("client.pem"), "client-key": pki.path("client.key")}}],
        });
        fs::write(dir.path().join("kubeconfig"), config.to_string()).unwrap();
        let mut ready = tool(dir.path(), "kubectl get --raw /readyz");
        server
            .wait_until(|| ready.output().unwrap().status.success())
            .await;
        Self {
            dir,
            _daemons: [server, etcd],
        }
    }

    fn run(&self, line: &str) -> String {
        succeed(&mut tool(self.dir.path(), line))
    }

    fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.run(&format!("kubectl get --output json {what}"))).unwrap()
    }

    /// What the API server says to a pod made from `workload`'s template, if it refuses it.
    fn refusal_of_pod(&self, workload: &Value, namespace: &str) -> String {
        let spec = &workload["spec"]["template"]["spec"];
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec});
        let path = self.dir.path().join("pod.json");
        fs::write(&path, pod.to_string()).unwrap();
        let create = format!("kubectl create --dry-run=server --namespace {namespace} --filename");
        stderr(&tool(self.dir.path(), &create).arg(path).output().unwrap())
    }
}

/// A command that knows the cluster of `dir`, and none of the developer's.
fn tool(dir: &Path, line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut tool = command(words.next().unwrap());
    tool.args(words).current_dir(repo(""));
    tool.env("KUBECONFIG", dir.join("kubeconfig"))
        .env("HOME", dir);
    tool
}

const CHART: &str =
    "box deploy/helm/glovebox --namespace glovebox --values tests/deploy/values.yaml";

/// Starts `binary` with the arguments, variables and files of `workload`'s container, but for the
/// paths and the ports, and waits until it passes that container's probes.
async fn start_like_its_pod(
    binary: &str,
    workload: &Value,
    config: &Value,
    holder: &str,
    pki: &Pki,
) {
    let (root, port) = (TempDir::new().unwrap(), free_port());
    let local = |value: &str| match value.replace("$(POD_IP)", "127.0.0.1") {
        value if value.starts_with('/') => format!("{}{value}", root.path().display()),
        value if value == "0.0.0.0:9090" => format!("127.0.0.1:{port}"),
        value if value.starts_with("0.0.0.0:") => "127.0.0.1:0".into(),
        value => value.replace("\"/etc/", &format!("\"{}/etc/", root.path().display())),
    };
    let read = |name: &str| fs::read_to_string(pki.path(name)).unwrap();
    for (path, content) in [
        (
            "config/config.toml",
            local(text(&config["data"]["config.toml"])),
        ),
        ("secret/token", "0123456789abcdef0123456789abcdef".into()),
        ("tls/ca.crt", read("ca.pem")),
        ("tls/tls.crt", read(&format!("{holder}.pem"))),
        ("tls/tls.key", read(&format!("{holder}.key"))),
    ] {
        let path = root.path().join("etc/glovebox").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let container = &workload["spec"]["template"]["spec"]["containers"][0];
    let mut service = command(binary);
    service.args(items(&container["args"]).iter().map(|arg| local(text(arg))));
    for variable in items(&container["env"]) {
        service.env(
            text(&variable["name"]),
            local(variable["value"].as_str().unwrap_or("")),
        );
    }
    service
        .env_remove("GLOVEBOX_EXECUTOR__ENGINE__HOST")
        .env(
            "GLOVEBOX_EXECUTOR__ENGINE__INSTANCE",
            format!("test-helm-{port}"),
        )
        .env(
            "GLOVEBOX_EXECUTOR__POOL",
            "{ min_ready = 0, max_ready = 0 }",
        )
        .env(
            "GLOVEBOX_BRIDGE__REVIEWER__ADDRESS",
            format!("localhost:{port}"),
        );
    let mut service = Daemon::start(&mut service);
    for probe in ["startupProbe", "readinessProbe", "livenessProbe"] {
        let path = text(&container[probe]["httpGet"]["path"]);
        service.wait_until(|| get(port, path).0 == 200).await;
    }
    // Killed any sooner, an executor would leave the container of its self-test.
    let label = format!("label=dev.glovebox.instance=test-helm-{port}");
    service
        .wait_until(|| docker(&["ps", "--all", "--quiet", "--filter", &label]).is_empty())
        .await;
}

#[tokio::test]
async fn the_chart_installs_and_its_pods_would_start() {
    let pki = Pki::new();
    let cluster = Cluster::start(&pki).await;
    cluster.run("kubectl create --filename tests/deploy/certificate-crd.yaml");
    cluster.run("kubectl wait --for condition=established crd --all");
    cluster.run("kubectl create namespace sandboxes");
    cluster.run("kubectl create namespace glovebox");
    cluster.run("kubectl label namespace glovebox pod-security.kubernetes.io/enforce=restricted");
    cluster.run(&format!("helm install {CHART}"));

    let [executor, reviewer, bridge] = [
        "--namespace sandboxes KIND/box-executor",
        "--namespace glovebox KIND/box-reviewer",
        "--namespace glovebox KIND/box-bridge",
    ]
    .map(|name| {
        let kinds = ["deployment", "configmap", "networkpolicy", "certificate"];
        kinds.map(|kind| cluster.get(&name.replace("KIND", kind)))
    });
    assert_eq!(cluster.refusal_of_pod(&reviewer[0], "glovebox"), "");
    assert_eq!(cluster.refusal_of_pod(&bridge[0], "glovebox"), "");
    assert_eq!(cluster.refusal_of_pod(&executor[0], "sandboxes"), "");
    assert!(
        cluster
            .refusal_of_pod(&executor[0], "glovebox")
            .contains("violates PodSecurity")
    );
    let updates = cluster.get("--namespace sandboxes cronjob/box-images");
    assert_eq!(
        cluster.refusal_of_pod(&updates["spec"]["jobTemplate"], "sandboxes"),
        ""
    );
    cluster.get(
        "--namespace sandboxes hpa/box-executor pdb/box-executor networkpolicy/box-default-deny",
    );

    for ([_, _, policy, certificate], name) in [(&executor, "executor"), (&reviewer, "reviewer")] {
        assert_eq!(policy["spec"]["policyTypes"], json!(["Ingress", "Egress"]));
        assert_eq!(policy["spec"]["egress"], Value::Null);
        assert_eq!(
            certificate["spec"]["uris"],
            json!([format!("spiffe://glovebox/{name}")])
        );
    }
    // A rule without peers would admit everyone.
    for [_, _, policy, _] in [&executor, &reviewer, &bridge] {
        let rules = items(&policy["spec"]["ingress"]);
        assert!(!rules.is_empty() && rules.iter().all(|rule| !items(&rule["from"]).is_empty()));
    }

    for (binary, [workload, config, ..], holder) in [
        (EXECUTOR, &executor, "executor"),
        (REVIEWER, &reviewer, "reviewer"),
        (env!("CARGO_BIN_EXE_glovebox-bridge"), &bridge, "client"),
    ] {
        start_like_its_pod(binary, workload, config, holder, &pki).await;
    }

    cluster.run(&format!("helm upgrade {CHART} --set executor.engine=node"));
    let on_nodes = cluster.get("--namespace sandboxes daemonset/box-executor");
    assert_eq!(cluster.refusal_of_pod(&on_nodes, "sandboxes"), "");
}

#[test]
fn the_chart_names_a_value_that_is_missing_or_wrong() {
    let dir = TempDir::new().unwrap();
    for (key, value) in [
        ("images.prefix", ""),
        ("sandboxes.prefix", ""),
        ("certificates.issuerRef.name", ""),
        ("executor.engine", "host"),
        ("network.dns", "null"),
        ("reviewer.enabled", "false"),
    ] {
        let line = format!("helm template {CHART} --set {key}={value}");
        let output = tool(dir.path(), &line).output().unwrap();
        assert!(
            !output.status.success() && stderr(&output).contains(key),
            "{output:?}"
        );
    }
}
