//! Where the lists are in each RPC's request, from the contract's descriptors.

use std::{collections::HashMap, sync::Arc};

use glovebox_common::pb;
use prost::Message;
use prost_types::{
    DescriptorProto, FileDescriptorSet,
    field_descriptor_proto::{Label, Type},
};

/// A field that is a list or a message. In a request's table, the fields inside it follow it.
#[derive(Debug)]
pub(super) struct Field {
    pub name: String,
    pub number: u64,
    /// Maps are lists of entries.
    pub is_list: bool,
    /// A list of numbers, which may come as one run of bytes.
    pub is_packed: bool,
    /// The index after the last field inside this one.
    pub end: usize,
}

/// By full name, with a leading dot.
type Messages<'a> = HashMap<String, &'a DescriptorProto>;

/// The table of each RPC's request, by the RPC's path.
pub(super) fn of_requests() -> HashMap<String, Arc<[Field]>> {
    let contract = FileDescriptorSet::decode(pb::DESCRIPTORS).expect("the build wrote them");
    let mut messages = Messages::new();
    for file in &contract.file {
        index(
            &format!(".{}", file.package()),
            &file.message_type,
            &mut messages,
        );
    }
    let mut requests = HashMap::new();
    for file in &contract.file {
        for service in &file.service {
            for method in &service.method {
                let mut table = Vec::new();
                add_fields(method.input_type(), &messages, &mut table);
                let path = format!("/{}.{}/{}", file.package(), service.name(), method.name());
                requests.insert(path, table.into());
            }
        }
    }
    requests
}

fn index<'a>(scope: &str, declared: &'a [DescriptorProto], messages: &mut Messages<'a>) {
    for message in declared {
        let name = format!("{scope}.{}", message.name());
        index(&name, &message.nested_type, messages);
        messages.insert(name, message);
    }
}

/// No request of the contract contains itself, so this ends.
fn add_fields(message: &str, messages: &Messages<'_>, table: &mut Vec<Field>) {
    for field in &messages[message].field {
        let is_list = field.label() == Label::Repeated;
        let is_message = field.r#type() == Type::Message;
        if !is_list && !is_message {
            continue;
        }
        let position = table.len();
        table.push(Field {
            name: field.name().to_owned(),
            number: field.number().unsigned_abs().into(),
            is_list,
            is_packed: !matches!(field.r#type(), Type::Message | Type::String | Type::Bytes),
            end: 0,
        });
        if is_message {
            add_fields(field.type_name(), messages, table);
        }
        table[position].end = table.len();
    }
}
