//! Finds the engine as the `docker` command would: by `DOCKER_HOST`, or else the current context.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use bollard::{API_DEFAULT_VERSION, Docker};
use glovebox_common::{text::quote, tls::read_pem};
use ring::digest::{SHA256, digest};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::Value;

use super::{EngineError, EngineSettings};

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";

pub struct Endpoint {
    pub host: String,
    /// A directory with `ca.pem`, `cert.pem` and `key.pem`, if the engine speaks TLS.
    certificates: Option<PathBuf>,
}

impl Endpoint {
    pub fn find(settings: &EngineSettings) -> Result<Self, EngineError> {
        let named_host = settings.host.clone().or(variable("DOCKER_HOST"));
        let found = match named_host {
            Some(host) => Self {
                host,
                certificates: certificates_from_environment(),
            },
            None => Self::of_current_context().map_err(EngineError::Settings)?,
        };
        Ok(Self {
            certificates: settings.certificates.clone().or(found.certificates),
            ..found
        })
    }

    fn of_current_context() -> Result<Self, String> {
        let name = match variable("DOCKER_CONTEXT") {
            Some(name) => Some(name),
            None => selected_context()?,
        };
        let Some(name) = name.filter(|name| !matches!(name.as_str(), "" | "default")) else {
            return Ok(Self {
                host: DEFAULT_HOST.into(),
                certificates: None,
            });
        };
        // Docker files a context under the digest of its name.
        let id = hex::encode(digest(&SHA256, name.as_bytes()));
        let store = client_directory().unwrap_or_default().join("contexts");
        let description = read_json(&store.join("meta").join(&id).join("meta.json"))?;
        let host = description["Endpoints"]["docker"]["Host"].as_str();
        let host = host.ok_or_else(|| {
            let name = quote(&name);
            format!("there is no Docker context {name}; `docker context ls` lists them")
        })?;
        let certificates = store.join("tls").join(id).join("docker");
        Ok(Self {
            host: host.into(),
            certificates: certificates.exists().then_some(certificates),
        })
    }

    pub fn connect(&self, settings: &EngineSettings) -> Result<Docker, EngineError> {
        let (host, timeout) = (self.host.as_str(), settings.timeout.0);
        let unusable =
            |cause: &dyn std::fmt::Display| Err(EngineError::Settings(format!("{host}: {cause}")));
        let seconds = timeout.as_secs();
        let docker = match (host.split_once("://"), &self.certificates) {
            (Some(("unix", _)), _) => Docker::connect_with_unix(host, seconds, API_DEFAULT_VERSION),
            (Some(("tcp" | "http", _)), None) => {
                Docker::connect_with_http(host, seconds, API_DEFAULT_VERSION)
            }
            (Some(("tcp" | "https", _)), Some(directory)) => {
                let [ca, cert, key] =
                    &["ca.pem", "cert.pem", "key.pem"].map(|name| directory.join(name));
                // bollard ignores a file that it cannot use, and the engine then hangs up without a reason.
                let readable = read_pem::<CertificateDer>(ca)
                    .and(read_pem::<CertificateDer>(cert))
                    .and(read_pem::<PrivateKeyDer>(key));
                if let Err(cause) = readable {
                    return unusable(&cause);
                }
                Docker::connect_with_ssl(host, key, cert, ca, seconds, API_DEFAULT_VERSION)
            }
            (Some(("ssh", _)), _) => {
                return unusable(
                    &"SSH is not supported. Forward the engine's socket with \
                      `ssh -NL /tmp/docker.sock:/var/run/docker.sock HOST`, and set DOCKER_HOST",
                );
            }
            _ => return unusable(&"give unix://PATH, or tcp://HOST:PORT with or without TLS"),
        };
        let docker = docker.map_err(|error| EngineError::new(host, error))?;
        Ok(docker.with_timeout(timeout))
    }
}

fn client_directory() -> Option<PathBuf> {
    let at_home = || Some(env::home_dir()?.join(".docker"));
    variable("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(at_home)
}

fn selected_context() -> Result<Option<String>, String> {
    let file = client_directory().map(|directory| directory.join("config.json"));
    // `docker` too goes on without a file that it may not open, as after `sudo docker login`.
    let Some(file) = file.filter(|file| fs::File::open(file).is_ok()) else {
        return Ok(None);
    };
    Ok(read_json(&file)?["currentContext"].as_str().map(Into::into))
}

fn certificates_from_environment() -> Option<PathBuf> {
    variable("DOCKER_TLS_VERIFY").or(variable("DOCKER_TLS"))?;
    let directory = variable("DOCKER_CERT_PATH").map(PathBuf::from);
    Some(directory.or_else(client_directory).unwrap_or_default())
}

/// A file that is missing or empty is `null`.
fn read_json(path: &Path) -> Result<Value, String> {
    let parsed = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Value::Null),
        Ok(bytes) if bytes.trim_ascii().is_empty() => Ok(Value::Null),
        read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
    };
    parsed.map_err(|cause| format!("{}: {cause}", path.display()))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
