//! `glovebox dev`: both services on this machine, with certificates, for trying clients against.

use std::{
    path::{Path, PathBuf},
    process::{ExitCode, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use glovebox_client::{Service, Target};
use glovebox_executor::{Config, images::Freshness};
use glovebox_runtime::server::StopSignals;
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::{
    certs::Authority,
    config::ConfigFile,
    images::{self, ConfigArg},
};

const LIFETIME: Duration = Duration::from_secs(30 * 86_400);
/// Built if they are missing, so that there is something to run.
const FIRST_LANGUAGES: [&str; 2] = ["python", "bash"];
/// The executor's keys that this command sets over those of a configuration file.
const OWN_KEYS: [&str; 6] = [
    "server.listen",
    "server.tls",
    "audit.dir",
    "audit.key",
    "clearance.trusted_keys",
    "engine.instance",
];

#[derive(clap::Args)]
pub struct Args {
    /// Where the certificates, the audit trails and client.env go
    #[arg(long, default_value = ".glovebox-dev")]
    dir: PathBuf,
    #[command(flatten)]
    config: ConfigArg,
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
    // `client.env` exists only while both services are ready.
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
    let mut executor = start(Service::Executor, executor, &certs).await?;
    let mut reviewer = start(Service::Reviewer, command(Service::Reviewer, &dir)?, &certs).await?;

    let (executor_address, reviewer_address, certs) =
        (&executor.address, &reviewer.address, certs.display());
    let variables = format!(
        "GLOVEBOX_EXECUTOR={executor_address}\nGLOVEBOX_REVIEWER={reviewer_address}\nGLOVEBOX_CA={certs}/ca.pem\n\
         GLOVEBOX_CERT={certs}/client.pem\nGLOVEBOX_KEY={certs}/client.key\n"
    );
    let draft = dir.join("client.env.new");
    std::fs::write(&draft, variables).and_then(|()| std::fs::rename(&draft, &client_env))?;
    eprintln!(
        "Ready. In another shell: set -a; . {}; set +a",
        client_env.display()
    );

    let died = tokio::select! {
        () = signals.next() => None,
        _ = executor.child.wait() => Some(executor.name),
        _ = reviewer.child.wait() => Some(reviewer.name),
    };
    let _ = std::fs::remove_file(&client_env);
    // A second signal is passed on too, and ends the wait for open calls.
    loop {
        executor.terminate();
        reviewer.terminate();
        tokio::select! {
            () = signals.next() => {}
            _ = async { tokio::join!(executor.child.wait(), reviewer.child.wait()) } => break,
        }
    }
    match died {
        Some(name) => bail!("the {name} stopped"),
        None => Ok(ExitCode::SUCCESS),
    }
}

fn prepare_certificates(dir: &Path) -> Result<()> {
    if !Authority::exists(dir) {
        return Authority::init(dir, &[], LIFETIME).map(drop);
    }
    let authority = Authority::open(dir)?;
    authority
        .holders()?
        .iter()
        .try_for_each(|holder| authority.renew(holder, LIFETIME))
}

fn names(service: Service) -> (&'static str, &'static str) {
    match service {
        Service::Executor => ("executor", "glovebox-executor"),
        _ => ("reviewer", "glovebox-review"),
    }
}

/// The service's binary, which is beside ours, configured through its environment.
fn command(service: Service, dir: &Path) -> Result<Command> {
    let (name, binary) = names(service);
    let mut command = Command::new(std::env::current_exe()?.with_file_name(binary));
    let prefix = service.address_variable();
    command.env(format!("{prefix}__SERVER__LISTEN"), "127.0.0.1:0");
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

/// Starts a service, and waits until it answers over mTLS.
async fn start(service: Service, mut command: Command, certs: &Path) -> Result<Running> {
    let (name, binary) = names(service);
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start {binary}, which must be beside glovebox"))?;
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().context("no stdout")?)
        .read_line(&mut line)
        .await?;
    let port = line
        .trim()
        .strip_prefix("listening on 127.0.0.1:")
        .with_context(|| format!("the {name} did not start"))?;
    let address = format!("localhost:{port}");
    let target = Target::new(
        service,
        &address,
        certs.join("ca.pem"),
        certs.join("client.pem"),
        certs.join("client.key"),
    );
    HealthClient::new(target.connect().await?)
        .check(HealthCheckRequest::default())
        .await?;
    Ok(Running {
        name,
        child,
        address,
    })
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
