//! Generates the CMP service from its definition, with no `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.open_file("plugin.proto")?;
    // gRPC reflection serves this.
    let descriptor = PathBuf::from(env::var("OUT_DIR")?).join("plugin.bin");
    fs::write(descriptor, compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .build_client(false)
        .bytes(".plugin.Piece.chunk")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
