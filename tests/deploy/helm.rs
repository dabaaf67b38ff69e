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

const WITH_HTTP: &str = "--values tests/deploy/http-values.yaml";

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
        )
        .env(
            "GLOVEBOX_HTTP__EXECUTOR__ADDRESS",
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

    turn_http_on(&cluster, &pki).await;

    cluster.run(&format!("helm upgrade {CHART} --set executor.engine=node"));
    let on_nodes = cluster.get("--namespace sandboxes daemonset/box-executor");
    assert_eq!(cluster.refusal_of_pod(&on_nodes, "sandboxes"), "");
}

/// Upgrades a release that has no `glovebox-http` to one replica on SQLite, and then to three.
async fn turn_http_on(cluster: &Cluster, pki: &Pki) {
    let http = |kind: &str| cluster.get(&format!("--namespace glovebox {kind}/box-http"));
    let executor_policy =
        || cluster.get("--namespace sandboxes networkpolicy/box-executor")["spec"].take();
    let pods = |namespace: &str, workload: &Value| {
        json!({
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "podSelector": workload["spec"]["selector"],
        })
    };
    assert!(
        !cluster
            .run("helm get manifest box --namespace glovebox")
            .contains("box-http")
    );
    let mut expected = executor_policy();
    cluster.run(&format!("helm upgrade {CHART} {WITH_HTTP}"));

    let single = http("deployment");
    assert_eq!(cluster.refusal_of_pod(&single, "glovebox"), "");
    assert_eq!(single["spec"]["strategy"]["type"], "Recreate");
    http("persistentvolumeclaim");
    let certificate = http("certificate")["spec"].take();
    assert_eq!(
        certificate["uris"],
        json!(["spiffe://glovebox/client/http"])
    );
    assert_eq!(
        certificate["usages"],
        json!(["digital signature", "client auth"])
    );
    let address = json!({"name": "GLOVEBOX_HTTP__EXECUTOR__ADDRESS", "value": "box-executor.sandboxes.svc:50051"});
    assert!(variables(&single).contains(&address));
    start_like_its_pod(HTTP, &single, &http("configmap"), "client", pki).await;

    // The executor's policy gains one peer, and nothing else.
    let callers = expected["ingress"][0]["from"].as_array_mut().unwrap();
    callers.push(pods("glovebox", &single));
    assert_eq!(executor_policy(), expected);
    let policy = http("networkpolicy")["spec"].take();
    let executor = cluster.get("--namespace sandboxes deployment/box-executor");
    assert_eq!(
        policy["egress"][0]["to"],
        json!([pods("sandboxes", &executor)])
    );
    assert_eq!(first_ports(&policy["egress"]), [50051, 53]);
    assert_eq!(first_ports(&policy["ingress"]), [9090]);

    cluster.run(&format!(
        "helm upgrade {CHART} {WITH_HTTP} --set http.replicas=3
         --set http.postgres.urlFile=/etc/glovebox/secret/url,http.postgres.caFile=/etc/glovebox/secret/ca
         --set http.egress[0].ports[0].port=5432,http.peers[0].ipBlock.cidr=192.0.2.0/24"
    ));
    let several = http("deployment");
    assert_eq!(cluster.refusal_of_pod(&several, "glovebox"), "");
    assert_eq!(several["spec"]["replicas"], 3);
    assert!(
        !several["spec"]
            .to_string()
            .contains("persistentVolumeClaim")
    );
    let store = variables(&several).iter().filter_map(|variable| {
        let key = text(&variable["name"]).strip_prefix("GLOVEBOX_HTTP__STORE__")?;
        Some((key, text(&variable["value"])))
    });
    assert_eq!(
        store.collect::<Vec<_>>(),
        [
            ("POSTGRES_URL_FILE", "/etc/glovebox/secret/url"),
            ("POSTGRES_CA", "/etc/glovebox/secret/ca")
        ]
    );
    http("poddisruptionbudget");
    let policy = http("networkpolicy")["spec"].take();
    assert_eq!(first_ports(&policy["egress"]), [5432, 50051, 53]);
    assert_eq!(first_ports(&policy["ingress"]), [2358, 9090]);
    assert_eq!(executor_policy(), expected);
}

fn variables(workload: &Value) -> &[Value] {
    items(&workload["spec"]["template"]["spec"]["containers"][0]["env"])
}

/// The first port of each of a NetworkPolicy's `rules`.
fn first_ports(rules: &Value) -> Vec<u64> {
    let port = |rule: &Value| rule["ports"][0]["port"].as_u64().unwrap();
    items(rules).iter().map(port).collect()
}

fn render(options: &str) -> std::process::Output {
    let dir = TempDir::new().unwrap();
    let line = format!("helm template {CHART} {options}");
    tool(dir.path(), &line).output().unwrap()
}

/// `helm upgrade --reuse-values` leaves out the defaults that the chart has gained since.
#[test]
fn values_with_no_http_key_render_as_the_defaults_do() {
    let without = render("--set http=null");
    assert!(without.status.success(), "{}", stderr(&without));
    assert_eq!(stdout(&without), stdout(&render("")));
}

#[test]
fn no_job_builds_images_if_no_language_is_named() {
    let output = render("--set sandboxes.languages=null");
    assert!(output.status.success(), "{}", stderr(&output));
    assert!(!stdout(&output).contains("box-images"));
}

#[test]
fn the_chart_names_a_value_that_is_missing_or_wrong() {
    for (key, value) in [
        ("images.prefix", ""),
        ("sandboxes.prefix", ""),
        ("certificates.issuerRef.name", ""),
        ("executor.engine", "host"),
        ("network.dns", "null"),
        ("reviewer.enabled", "false"),
        ("executor.enabled", "false"),
        ("http.config", ""),
        ("http.replicas", "2"),
    ] {
        let output = render(&format!("{WITH_HTTP} --set {key}={value}"));
        assert!(
            !output.status.success() && stderr(&output).contains(key),
            "{output:?}"
        );
    }
}
