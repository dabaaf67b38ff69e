//! `glovebox dev`: the services on this machine, with certificates, for trying clients against.

use std::{
    path::{Path, PathBuf},
    process::{ExitCode, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use glovebox_client::{Service, Target};
use glovebox_executor::{Config, images::Freshness};
use glovebox_runtime::{
    config::{read_line, read_table},
    server::StopSignals,
};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use uuid::Uuid;

use super::{
    certs::{Authority, Holder, PRIVATE, write},
    config::ConfigFile,
    images::{self, ConfigArg},
};

const LIFETIME: Duration = Duration::from_secs(30 * 86_400);
/// Built before the services start. Any other image is built when a call first needs it.
const FIRST_LANGUAGES: [&str; 3] = ["python", "bash", "python-full"];
/// The holder of the certificate with which `glovebox-http` calls the executor.
const HTTP_CLIENT: &str = "http";
const LOOPBACK: &str = "127.0.0.1";
/// The executor's keys that this command sets over those of a configuration file.
const OWN_KEYS: [&str; 7] = [
    "server.listen",
    "server.tls",
    "audit.dir",
    "audit.key",
    "clearance.trusted_keys",
    "engine.instance",
    "images.build_on_demand",
];

#[derive(clap::Args)]
pub struct Args {
    /// Where the certificates, the audit trails and client.env go
    #[arg(long, default_value = ".glovebox-dev")]
    dir: PathBuf,
    #[command(flatten)]
    config: ConfigArg,
    /// A configuration file for glovebox-http, such as one with `server.cors_origins`
    #[arg(long, value_name = "FILE")]
    http_config: Option<PathBuf>,
}

struct Running {
    name: &'static str,
    child: Child,
    address: String,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    std::fs::create_dir_all(&args.dir)
        .with_context(|| format!("cannot create {}", args.dir.display()))?;
    let dir = args.dir.canonicalize()?;
    let lock = std::fs::File::open(&dir)?;
    lock.try_lock()
        .with_context(|| format!("another `glovebox dev` is using {}", dir.display()))?;
    // `client.env` exists only while the services are ready.
    let client_env = dir.join("client.env");
    let _ = std::fs::remove_file(&client_env);

    let file = ConfigFile::open(&args.config)?;
    let config = Config::load(file.as_ref().map(ConfigFile::path))?;
    if let Some(file) = &file {
        file.warn_of(&OWN_KEYS, "`glovebox dev` sets that itself")?;
    }
    let catalogue = config.catalogue()?;
    let first = FIRST_LANGUAGES
        .into_iter()
        .filter(|name| catalogue.find(name).is_some());
    images::build(
        &config,
        &first.map(String::from).collect::<Vec<_>>(),
        Freshness::Present,
    )
    .await?;
    let certs = dir.join("certs");
    prepare_certificates(&certs)?;

    let mut signals = StopSignals::listen()?;
    let mut executor = command(Service::Executor, &dir)?;
    executor.args(
        file.iter()
            .flat_map(|file| ["--config".as_ref(), file.path().as_os_str()]),
    );
    // The same directory gives the same instance, so a restart clears up after a crash.
    executor.env("GLOVEBOX_EXECUTOR__ENGINE__INSTANCE", as_toml(&dir));
    executor.env("GLOVEBOX_EXECUTOR__IMAGES__BUILD_ON_DEMAND", "true");
    let mut executor = start(Service::Executor, executor, &certs).await?;
    let mut reviewer = start(Service::Reviewer, command(Service::Reviewer, &dir)?, &certs).await?;
    let (mut http, url) = start_http(&dir, args.http_config.as_deref(), &executor.address).await?;

    let (executor_address, reviewer_address, certs) =
        (&executor.address, &reviewer.address, certs.display());
    let variables = format!(
        "GLOVEBOX_EXECUTOR={executor_address}\nGLOVEBOX_REVIEWER={reviewer_address}\nGLOVEBOX_CA={certs}/ca.pem\n\
         GLOVEBOX_CERT={certs}/client.pem\nGLOVEBOX_KEY={certs}/client.key\n\
         GLOVEBOX_JUDGE0_URL={url}\nGLOVEBOX_PISTON_URL={url}/api/v2/\nGLOVEBOX_SANDBOXFUSION_URL={url}\n"
    );
    write(&client_env, &variables, PRIVATE)?;
    eprintln!(
        "Ready. In another shell: set -a; . {}; set +a",
        client_env.display()
    );

    let died = tokio::select! {
        () = signals.next() => None,
        _ = executor.child.wait() => Some(executor.name),
        _ = reviewer.child.wait() => Some(reviewer.name),
        _ = http.child.wait() => Some(http.name),
    };
    let _ = std::fs::remove_file(&client_env);
    // A second signal is passed on too, and ends the wait for open calls.
    loop {
        http.terminate();
        executor.terminate();
        reviewer.terminate();
        tokio::select! {
            () = signals.next() => {}
            _ = async { tokio::join!(http.child.wait(), executor.child.wait(), reviewer.child.wait()) } => break,
        }
    }
    match died {
        Some(name) => bail!("the {name} stopped"),
        None => Ok(ExitCode::SUCCESS),
    }
}

fn prepare_certificates(dir: &Path) -> Result<()> {
    let authority = if Authority::exists(dir) {
        let authority = Authority::open(dir)?;
        for holder in authority.holders()? {
            authority.renew(&holder, LIFETIME)?;
        }
        authority
    } else {
        Authority::init(dir, &[], LIFETIME)?
    };
    if dir.join(format!("{HTTP_CLIENT}.pem")).exists() {
        return Ok(());
    }
    authority.issue(&Holder::new(HTTP_CLIENT)?, &[], LIFETIME)
}

fn names(service: Service) -> (&'static str, &'static str) {
    match service {
        Service::Executor => ("executor", "glovebox-executor"),
        _ => ("reviewer", "glovebox-review"),
    }
}

/// The service's binary, configured through its environment.
fn command(service: Service, dir: &Path) -> Result<Command> {
    let (name, binary) = names(service);
    let mut command = child_command(binary)?;
    let prefix = service.address_variable();
    command.env(format!("{prefix}__SERVER__LISTEN"), format!("{LOOPBACK}:0"));
    let (clearance_key, clearance_file) = match service {
        Service::Executor => ("CLEARANCE__TRUSTED_KEYS", "certs/signing/clearance.pub"),
        _ => ("CLEARANCE__KEY", "certs/signing/clearance.key"),
    };
    for (key, path) in [
        ("SERVER__TLS__CA", "certs/ca.pem".into()),
        ("SERVER__TLS__CRL", "certs/crl.pem".into()),
        ("SERVER__TLS__CERT", format!("certs/{name}.pem")),
        ("SERVER__TLS__KEY", format!("certs/{name}.key")),
        ("AUDIT__DIR", format!("audit/{name}")),
        ("AUDIT__KEY", format!("certs/signing/{name}-audit.key")),
        (clearance_key, clearance_file.into()),
    ] {
        command.env(format!("{prefix}__{key}"), as_toml(&dir.join(path)));
    }
    Ok(command)
}

/// Starts `glovebox-http` with one token, and gives its base URL with that token.
async fn start_http(
    dir: &Path,
    config: Option<&Path>,
    executor: &str,
) -> Result<(Running, String)> {
    const BINARY: &str = "glovebox-http";
    let token_file = dir.join("http.token");
    if !token_file.exists() {
        write(&token_file, &Uuid::new_v4().simple().to_string(), PRIVATE)?;
    }
    let token = read_line(&token_file).map_err(anyhow::Error::msg)?;
    let mut command = child_command(BINARY)?;
    command.args(
        config
            .iter()
            .flat_map(|path| ["--config".as_ref(), path.as_os_str()]),
    );
    let server = config
        .map(read_table)
        .transpose()?
        .and_then(|mut table| table.remove("server"));
    let server_has = |key: &str| {
        server
            .as_ref()
            .is_some_and(|server| server.get(key).is_some())
    };
    if !server_has("listen") {
        command.env("GLOVEBOX_HTTP__SERVER__LISTEN", format!("{LOOPBACK}:0"));
    }
    command.env("GLOVEBOX_HTTP__EXECUTOR__ADDRESS", executor);
    for (key, path) in [
        ("EXECUTOR__CA", dir.join("certs/ca.pem")),
        (
            "EXECUTOR__CERT",
            dir.join(format!("certs/{HTTP_CLIENT}.pem")),
        ),
        (
            "EXECUTOR__KEY",
            dir.join(format!("certs/{HTTP_CLIENT}.key")),
        ),
        ("STORE__DIR", dir.join("submissions")),
        ("TOKENS__DEV__FILE", token_file.clone()),
        ("TOKENS__DEV__ADMIN_FILE", token_file),
    ] {
        command.env(format!("GLOVEBOX_HTTP__{key}"), as_toml(&path));
    }
    let running = spawn("HTTP service", BINARY, command).await?;
    let scheme = if server_has("tls") { "https" } else { "http" };
    let url = format!("{scheme}://{}/t/{token}", running.address);
    Ok((running, url))
}

/// For a binary that is beside ours.
fn child_command(binary: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name(binary));
    // Give the service its own process group, so that it gets Ctrl-C only once, when we forward it.
    command
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    #[allow(
        unsafe_code,
        reason = "the services must not outlive a `dev` that is killed"
    )]
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?));
    }
    Ok(command)
}

/// Waits until the service has said where it listens.
async fn spawn(name: &'static str, binary: &str, mut command: Command) -> Result<Running> {
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start {binary}, which must be beside glovebox"))?;
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().context("no stdout")?)
        .read_line(&mut line)
        .await?;
    let address = line.trim().strip_prefix("listening on ");
    let address = address.with_context(|| format!("the {name} did not start"))?;
    Ok(Running {
        name,
        child,
        address: address.into(),
    })
}

/// Starts a service, and waits until it answers over mTLS.
async fn start(service: Service, command: Command, certs: &Path) -> Result<Running> {
    let (name, binary) = names(service);
    let mut running = spawn(name, binary, command).await?;
    running.address = running.address.replace(LOOPBACK, "localhost");
    let target = Target::new(
        service,
        &running.address,
        certs.join("ca.pem"),
        certs.join("client.pem"),
        certs.join("client.key"),
    );
    HealthClient::new(target.connect().await?)
        .check(HealthCheckRequest::default())
        .await?;
    Ok(running)
}

fn as_toml(path: &Path) -> String {
    toml::Value::from(path.to_string_lossy().as_ref()).to_string()
}

impl Running {
    fn terminate(&self) {
        if let Some(pid) = self
            .child
            .id()
            .and_then(|id| Pid::from_raw(id.cast_signed()))
        {
            let _ = kill_process(pid, Signal::TERM);
        }
    }
}
