//! Pulls an image, with the credentials that `docker login` stored.

use bollard::{auth::DockerCredentials, query_parameters::CreateImageOptions};
use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};
use futures_util::StreamExt;

use super::{Engine, EngineError};

/// The name under which Docker stores the credentials for Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";
/// What the protocol of credential helpers has them print for a registry that they do not know.
const NOT_STORED: &str = "credentials not found in native keychain";

#[derive(Debug, thiserror::Error)]
pub enum PullError {
    #[error("no registry answers: {0}")]
    NoAnswer(String),
    #[error("{0}. If the image is private, or the registry limits strangers, run `docker login`")]
    Refused(String),
    #[error("cannot read the credentials that `docker login` stored: {0}")]
    Credentials(Failure),
    #[error(transparent)]
    Engine(EngineError),
}

impl Engine {
    /// Calls `show` with each line of progress.
    pub(crate) async fn pull(
        &self,
        reference: &str,
        show: &(dyn Fn(&str) + Sync),
    ) -> Result<(), PullError> {
        let name = reference.rsplit('/').next().unwrap_or_default();
        let options = CreateImageOptions {
            from_image: Some(reference.into()),
            // Without a tag, the engine would pull every tag.
            tag: (!name.contains([':', '@'])).then(|| "latest".into()),
            ..Default::default()
        };
        let credentials = credentials(registry(reference)).map_err(PullError::Credentials)?;
        let docker = self.docker_with_long_timeout();
        let mut steps = docker.create_image(Some(options), None, credentials);
        while let Some(step) = steps.next().await {
            let step = step.map_err(|error| match self.explain(error) {
                EngineError::Rejected { message, .. } if is_unanswered(&message) => {
                    PullError::NoAnswer(message)
                }
                EngineError::Rejected { message, .. } => PullError::Refused(message),
                error => PullError::Engine(error),
            })?;
            show(&step.status.unwrap_or_default());
        }
        Ok(())
    }
}

/// By Docker's rule, a reference's first part is a registry only if it looks like a host.
fn registry(reference: &str) -> &str {
    match reference.split_once('/') {
        Some(("docker.io" | "index.docker.io", _)) => DOCKER_HUB,
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => host,
        _ => DOCKER_HUB,
    }
}

fn credentials(registry: &str) -> Result<Option<DockerCredentials>, Failure> {
    let mut credentials = DockerCredentials {
        serveraddress: Some(registry.into()),
        ..Default::default()
    };
    match docker_credential::get_credential(registry) {
        Ok(DockerCredential::IdentityToken(token)) => credentials.identitytoken = Some(token),
        Ok(DockerCredential::UsernamePassword(name, password)) => {
            (credentials.username, credentials.password) = (Some(name), Some(password));
        }
        Err(
            Failure::ConfigNotFound | Failure::ConfigReadError | Failure::NoCredentialConfigured,
        ) => return Ok(None),
        Err(Failure::HelperFailure { stdout, .. }) if stdout.contains(NOT_STORED) => {
            return Ok(None);
        }
        Err(failure) => return Err(failure),
    }
    Ok(Some(credentials))
}

/// Whether the engine never reached the registry, which only the error's text reveals. Docker's own
/// image store quotes the first request, which is for `/v2/`, and containerd's has a fixed phrase.
fn is_unanswered(message: &str) -> bool {
    let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
    says(&["/v2/\": ", "/v2/: ", "failed to do request"])
        && !says(&["unauthorized", "toomanyrequests"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_names_its_registry() {
        for reference in ["debian:trixie", "team/tool", "docker.io/library/debian"] {
            assert_eq!(registry(reference), DOCKER_HUB);
        }
        assert_eq!(registry("localhost/a"), "localhost");
        assert_eq!(registry("r.example:5000/a/b:1"), "r.example:5000");
    }

    #[test]
    fn a_refusal_is_an_answer() {
        assert!(is_unanswered(
            r#"Get "https://r.example/v2/": dial tcp: lookup r.example: no such host"#
        ));
        for refusal in [
            "toomanyrequests: You have reached your pull rate limit.",
            r#"Head "https://r.example/v2/a/manifests/1": no basic auth credentials"#,
            r#"Get "https://r.example/v2/": unauthorized: authentication required"#,
            "manifest for a:1 not found: manifest unknown",
        ] {
            assert!(!is_unanswered(refusal), "{refusal}");
        }
    }
}
