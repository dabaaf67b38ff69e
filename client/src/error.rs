//! The errors of setting up a connection.

use glovebox_common::text;

/// Why a service cannot be reached.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The environment has the service's address, but one of the credential variables is missing.
    #[error("{missing} must be set when {address_variable} is")]
    MissingVariable {
        /// The variable that is not set.
        missing: &'static str,
        /// The address variable that is set.
        address_variable: &'static str,
    },
    /// This address is malformed.
    #[error("{} is not an address of the form HOST:PORT", text::quote(.0))]
    Address(String),
    /// A PEM file cannot be read or used.
    #[error("{0}")]
    Credentials(String),
    /// No address accepted a TLS connection as the expected service.
    #[error("cannot connect to {address}: {cause}")]
    Connect {
        /// The address, or addresses, as given.
        address: String,
        /// The error for each address.
        cause: String,
    },
}
