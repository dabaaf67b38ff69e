//! Requests with millions of empty elements, in every list and map of the contract.

use bytes::{Buf, BufMut, Bytes};
use glovebox_client::{Code, Status, never_started, pb};
use prost::{
    Message,
    encoding::{WireType, encode_key, encode_varint},
};
use prost_types::{
    DescriptorProto, FileDescriptorSet,
    field_descriptor_proto::{Label, Type},
};
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

use crate::{
    Services,
    executor::{Executor, MIB, expect_status, program},
    support::Server,
};

const BATCH: &str = "/glovebox.v1.ExecutorService/ExecuteBatch";

#[tokio::test]
async fn every_list_of_every_request_is_refused_before_it_is_decoded() {
    let services = Services::start("");
    let contract = FileDescriptorSet::decode(pb::DESCRIPTORS).unwrap();
    let mut tried = Vec::new();
    for (server, service) in [
        (&*services.executor, "ExecutorService"),
        (&services.reviewer, "ReviewService"),
    ] {
        let mut declared = contract.file.iter().flat_map(|file| &file.service);
        let before = server.memory_bytes("VmHWM");
        for method in &declared.find(|it| it.name() == service).unwrap().method {
            let path = format!("/glovebox.v1.{service}/{}", method.name());
            for (name, numbers) in lists_in(&contract, method.input_type()) {
                let refusal = refusal(server, &path, flood(&numbers, 5_000_000)).await;
                expect_status(&refusal, Code::InvalidArgument, "elements");
                assert!(
                    refusal.message().starts_with(&format!("{name}: ")),
                    "{refusal:?}"
                );
                assert!(never_started(&refusal));
                tried.push(name);
            }
        }
        // Decoding any one of them takes more than 100 MiB, and most take several times that.
        let growth = server.memory_bytes("VmHWM") - before;
        assert!(growth < 64 * MIB, "{service} grew by {growth} bytes");
    }
    for name in [
        "cases[0].files",
        "start.request.program.env",
        "part.baseline.renames",
    ] {
        assert!(tried.iter().any(|it| it == name), "{tried:?}");
    }
}

#[tokio::test]
async fn many_lists_that_are_each_allowed_are_refused_together() {
    let executor = Executor::start("");
    let request = flood(&[2, 4], 1000).repeat(5000);
    expect_status(
        &refusal(&executor, BATCH, request).await,
        Code::InvalidArgument,
        "cases[2095].files: with it, the message's lists and maps have more than 2097152 elements",
    );
}

#[tokio::test]
async fn a_little_too_much_is_told_the_configured_limit() {
    for (config, most) in [("", 10_000), ("calls.cases = 100000", 100_000)] {
        let executor = Executor::start(config);
        let request = pb::ExecuteBatchRequest {
            program: Some(program("bash", ":")),
            cases: vec![pb::Case::default(); most + 1],
            ..Default::default()
        };
        expect_status(
            &refusal(&executor, BATCH, request.encode_to_vec()).await,
            Code::InvalidArgument,
            &format!(
                "there are {} cases, and a batch takes from 1 to {most}",
                most + 1
            ),
        );
    }
}

/// Each list and map in a message: its name as a refusal gives it, and the numbers that lead to it.
fn lists_in(contract: &FileDescriptorSet, message: &str) -> Vec<(String, Vec<u32>)> {
    let mut declared = contract.file.iter().flat_map(|file| &file.message_type);
    let is_it = |it: &&DescriptorProto| message == format!(".glovebox.v1.{}", it.name());
    let mut lists = Vec::new();
    for field in declared.find(is_it).iter().flat_map(|it| &it.field) {
        let (mut name, number) = (field.name().to_owned(), field.number().unsigned_abs());
        if field.label() == Label::Repeated {
            lists.push((name.clone(), vec![number]));
            name.push_str("[0]");
        }
        if field.r#type() == Type::Message {
            for (inner, numbers) in lists_in(contract, field.type_name()) {
                lists.push((format!("{name}.{inner}"), [vec![number], numbers].concat()));
            }
        }
    }
    lists
}

/// A message with `count` empty elements in the field that `numbers` lead to.
fn flood(numbers: &[u32], count: usize) -> Vec<u8> {
    let (content, times) = match numbers {
        [_] => (Vec::new(), count),
        _ => (flood(&numbers[1..], count), 1),
    };
    let mut field = Vec::new();
    encode_key(numbers[0], WireType::LengthDelimited, &mut field);
    encode_varint(content.len() as u64, &mut field);
    field.extend(content);
    field.repeat(times)
}

async fn refusal(server: &Server, path: &str, message: Vec<u8>) -> Status {
    let mut client = tonic::client::Grpc::new(server.channel().await);
    client.ready().await.unwrap();
    let request = tonic::Request::new(Bytes::from(message));
    match client
        .server_streaming(request, path.parse().unwrap(), Raw)
        .await
    {
        Ok(responses) => responses.into_inner().message().await.unwrap_err(),
        Err(refusal) => refusal,
    }
}

/// Sends messages that are encoded already.
struct Raw;

impl Codec for Raw {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(message);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
