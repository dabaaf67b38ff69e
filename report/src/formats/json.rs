//! The response in protobuf's JSON mapping.

use std::sync::LazyLock;

use glovebox_common::pb::{DESCRIPTORS, ReviewResponse};
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, SerializeOptions};
use serde::{Serialize, Serializer};

use crate::escape;

static RESPONSE: LazyLock<MessageDescriptor> = LazyLock::new(|| {
    DescriptorPool::decode(DESCRIPTORS)
        .ok()
        .and_then(|pool| pool.get_message_by_name("glovebox.v1.ReviewResponse"))
        .expect("the build script describes the contract")
});

pub fn render(response: &ReviewResponse) -> String {
    let mut message = DynamicMessage::new(RESPONSE.clone());
    message
        .transcode_from(response)
        .expect("a message fits its own descriptor");
    escape::json(&WithDefaults(message))
}

/// Writes default values too, so that `"passed": false` is there for a script to read.
struct WithDefaults(DynamicMessage);

impl Serialize for WithDefaults {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let options = SerializeOptions::new().skip_default_fields(false);
        self.0.serialize_with_options(serializer, &options)
    }
}
