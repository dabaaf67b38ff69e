//! Builds the supervisor as a static binary, which then runs in an image with any libc or none.

use std::{env, error::Error, fs, path::PathBuf, process::Command};

fn main() -> Result<(), Box<dyn Error>> {
    let source = PathBuf::from(env::var("DEP_GLOVEBOX_SUPERVISOR_DIR")?);
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let target = env::var("TARGET")?;
    let build_dir = out_dir.join("supervisor-build");
    println!("cargo::rerun-if-changed={}", source.display());

    let status = Command::new(env::var("CARGO")?)
        .args([
            "build",
            "--release",
            "--locked",
            "--bin",
            "glovebox-supervisor",
        ])
        .args(["--target", &target, "--manifest-path"])
        .arg(source.join("Cargo.toml"))
        // Directories of its own, or it would wait for the lock that the outer build holds.
        .env("CARGO_TARGET_DIR", &build_dir)
        .env("CARGO_BUILD_BUILD_DIR", &build_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static")
        .env("CARGO_PROFILE_RELEASE_PANIC", "abort")
        .env("CARGO_PROFILE_RELEASE_LTO", "true")
        .env("CARGO_PROFILE_RELEASE_STRIP", "true")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err(
            "cannot build the static supervisor; is the static C library installed?".into(),
        );
    }
    let binary = build_dir.join(target).join("release/glovebox-supervisor");
    fs::copy(binary, out_dir.join("supervisor"))?;
    Ok(())
}
