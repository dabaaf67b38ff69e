//! Glovebox's generated stubs, and the internal code that its services share.

/// The `glovebox.v1` contract.
#[allow(clippy::large_enum_variant, reason = "generated code")]
pub mod pb {
    tonic::include_proto!("glovebox.v1");

    /// The encoded `FileDescriptorSet` of the contract and its imports.
    pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
}
