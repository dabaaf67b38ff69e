//! Glovebox's generated stubs, and the internal code that its services share.
//!
//! Only [`pb`] is public API. Every other module may change in any release.

pub mod identity;
pub mod path;
pub mod status;
pub mod text;
pub mod tls;
pub mod units;

#[cfg(feature = "server")]
pub mod audit;
#[cfg(feature = "server")]
pub mod clearance;
#[cfg(feature = "server")]
pub mod config;
#[cfg(feature = "server")]
pub mod digest;
#[cfg(feature = "server")]
pub mod policy;
#[cfg(feature = "server")]
pub mod reload;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "server")]
pub mod signing;
#[cfg(feature = "server")]
pub mod telemetry;

/// The `glovebox.v1` contract.
#[allow(clippy::large_enum_variant, reason = "generated code")]
pub mod pb {
    tonic::include_proto!("glovebox.v1");

    /// The encoded `FileDescriptorSet` of the contract and its imports.
    pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
}
