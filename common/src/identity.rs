//! Who is at the other end of a connection.

use std::{fmt, sync::Arc};

use rustls::pki_types::CertificateDer;
use x509_parser::{certificate::X509Certificate, extensions::GeneralName, prelude::FromDer};

/// The URI SAN that clients expect of an executor, unless they are told another.
pub const EXECUTOR: &str = "spiffe://glovebox/executor";
/// The URI SAN that clients expect of a reviewer, unless they are told another.
pub const REVIEWER: &str = "spiffe://glovebox/reviewer";
/// The prefix of a client's URI SAN in the certificates that `glovebox certs` issues.
pub const CLIENT_PREFIX: &str = "spiffe://glovebox/client/";

/// Why no identity could be read from a certificate.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum IdentityError {
    #[error("the certificate cannot be parsed")]
    Malformed,
    #[error("the certificate has neither a URI nor a DNS subject alternative name")]
    Unnamed,
    #[error("the certificate has more than one URI subject alternative name")]
    Ambiguous,
}

/// An authenticated peer: its certificate's URI SAN, or else its first DNS SAN.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Caller(Arc<str>);

impl Caller {
    /// The user of a service embedded in their own process. No certificate can carry this name.
    pub fn local() -> Self {
        Self("(local)".into())
    }

    /// A caller with any name and no certificate, for tests.
    pub fn named(name: &str) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// What we read from a certificate. Reading does not verify it.
#[derive(Debug, Clone)]
pub struct Subject {
    pub caller: Caller,
    /// The end of its validity, in seconds since the Unix epoch.
    pub expires: i64,
}

impl Subject {
    pub fn read(certificate: &CertificateDer<'_>) -> Result<Self, IdentityError> {
        let (_, parsed) =
            X509Certificate::from_der(certificate).map_err(|_| IdentityError::Malformed)?;
        let names = parsed
            .subject_alternative_name()
            .map_err(|_| IdentityError::Malformed)?
            .ok_or(IdentityError::Unnamed)?;
        let (mut uris, mut hosts) = (Vec::new(), Vec::new());
        for name in &names.value.general_names {
            match name {
                GeneralName::URI(uri) => uris.push(*uri),
                GeneralName::DNSName(host) => hosts.push(*host),
                _ => {}
            }
        }
        if uris.len() > 1 {
            return Err(IdentityError::Ambiguous);
        }
        let name = uris
            .first()
            .or(hosts.first())
            .ok_or(IdentityError::Unnamed)?;
        if name.is_empty() || name.starts_with('(') || !name.bytes().all(|b| b.is_ascii_graphic()) {
            return Err(IdentityError::Malformed);
        }
        Ok(Self {
            caller: Caller((*name).into()),
            expires: parsed.validity().not_after.timestamp(),
        })
    }
}
