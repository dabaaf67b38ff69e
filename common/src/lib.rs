//! Glovebox's generated stubs, and what both ends of a connection share: TLS, identities and statuses.
//!
//! Only [`pb`] is public API. Every other module may change in any release.

pub mod identity;
pub mod path;
pub mod status;
pub mod tls;
pub mod units;

pub use glovebox_text as text;

/// The `glovebox.v1` contract.
#[allow(clippy::large_enum_variant, reason = "generated code")]
pub mod pb {
    tonic::include_proto!("glovebox.v1");

    /// The encoded `FileDescriptorSet` of the contract and its imports.
    pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
}
