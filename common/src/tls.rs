//! Mutual TLS. Both ends always present a certificate; there is no plaintext mode.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, OtherError, RootCertStore, ServerConfig,
    SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::{NoServerSessionStorage, WebPkiClientVerifier, danger::ClientCertVerifier},
};

use crate::{identity::Subject, text};

/// Why TLS could not be set up.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("the certificate and key cannot be used: {0}")]
    Config(#[from] rustls::Error),
    #[error("the CA bundle or revocation list cannot be used: {0}")]
    Verifier(#[from] rustls::server::VerifierBuilderError),
}

/// The PEM files that make up one party's credentials.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    /// The CAs that the other end's certificate must chain to.
    pub ca: PathBuf,
    /// Our certificate, followed by any intermediates.
    pub cert: PathBuf,
    pub key: PathBuf,
}

/// A server's TLS state at one moment.
#[derive(Debug)]
pub struct ServerTls {
    pub config: Arc<ServerConfig>,
    /// Kept apart so that connections that are already open can be checked again.
    pub verifier: Arc<dyn ClientCertVerifier>,
    /// The server's own certificate.
    pub subject: Subject,
}

impl Credentials {
    /// Loads a configuration that demands a client certificate which `crl` does not revoke.
    pub fn server(&self, crl: Option<&Path>) -> Result<ServerTls, TlsError> {
        let revocations = crl.map(read_pem).transpose()?.unwrap_or_default();
        let verifier = WebPkiClientVerifier::builder_with_provider(self.roots()?, provider())
            .with_crls(revocations)
            .enforce_revocation_expiration()
            .build()?;
        let chain = read_pem::<CertificateDer>(&self.cert)?;
        let subject = Subject::read(&chain[0]).map_err(|cause| file_error(&self.cert, &cause))?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier.clone())
            .with_single_cert(chain, self.private_key()?)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        // A resumed session would skip the check of the client's chain.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(ServerTls {
            config: Arc::new(config),
            verifier,
            subject,
        })
    }

    /// Loads a configuration that accepts only a server whose certificate names `identity`.
    pub fn client(&self, identity: &str) -> Result<ClientConfig, TlsError> {
        let verifier = IdentityVerifier {
            chain: WebPkiServerVerifier::builder_with_provider(self.roots()?, provider())
                .build()?,
            identity: identity.to_owned(),
        };
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_auth_cert(read_pem(&self.cert)?, self.private_key()?)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(config)
    }

    fn roots(&self) -> Result<Arc<RootCertStore>, TlsError> {
        let mut roots = RootCertStore::empty();
        for certificate in read_pem(&self.ca)? {
            roots
                .add(certificate)
                .map_err(|cause| file_error(&self.ca, &cause))?;
        }
        Ok(Arc::new(roots))
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>, TlsError> {
        Ok(read_pem(&self.key)?.swap_remove(0))
    }
}

/// Reads every object of one kind from a PEM file. There is at least one.
pub fn read_pem<T: PemObject>(path: &Path) -> Result<Vec<T>, TlsError> {
    let bytes = std::fs::read(path).map_err(|cause| file_error(path, &cause))?;
    let pem = text::decode_settings(&bytes).map_err(|cause| file_error(path, &cause))?;
    let trimmed: String = pem.lines().flat_map(|line| [line.trim(), "\n"]).collect();
    let objects = T::pem_slice_iter(trimmed.as_bytes())
        .collect::<Result<Vec<T>, _>>()
        .map_err(|cause| file_error(path, &cause))?;
    if objects.is_empty() {
        return Err(file_error(
            path,
            &"it holds no PEM section of the expected kind",
        ));
    }
    Ok(objects)
}

fn file_error(path: &Path, cause: &dyn std::fmt::Display) -> TlsError {
    TlsError::File {
        path: path.to_owned(),
        cause: cause.to_string(),
    }
}

/// The cryptography behind every TLS connection.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds with a C compiler alone"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The usual checks of chain and host name, and then one of the service's identity, so that an
/// executor that has been taken over cannot pose as the reviewer.
#[derive(Debug)]
struct IdentityVerifier {
    chain: Arc<WebPkiServerVerifier>,
    identity: String,
}

#[derive(thiserror::Error)]
#[error("the server is {found}, not {expected}")]
struct WrongIdentity {
    found: String,
    expected: String,
}

// rustls shows this error through `Debug`.
impl std::fmt::Debug for WrongIdentity {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{self}")
    }
}

impl ServerCertVerifier for IdentityVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verified = self
            .chain
            .verify_server_cert(leaf, intermediates, host, ocsp, now)?;
        let found = Subject::read(leaf).map_or("unnamed".into(), |peer| peer.caller.to_string());
        if found != self.identity {
            let error = WrongIdentity {
                found,
                expected: self.identity.clone(),
            };
            return Err(CertificateError::Other(OtherError(Arc::new(error))).into());
        }
        Ok(verified)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chain
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chain
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chain.supported_verify_schemes()
    }
}
