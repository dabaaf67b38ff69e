//! Generates the gRPC stubs and the descriptor set from `proto/`, without `protoc`.
//!
//! `common` runs this script through a symbolic link.

use std::{env, error::Error, fs, path::PathBuf};

const FILES: [&str; 2] = ["glovebox/v1/executor.proto", "glovebox/v1/review.proto"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler
        .include_imports(true)
        .include_source_info(true)
        .open_files(FILES)?;

    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(
        out_dir.join("descriptors.bin"),
        compiler.encode_file_descriptor_set(),
    )?;
    tonic_prost_build::configure()
        .bytes(".")
        .btree_map(".")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
