//! `include_dir!` cannot tell Cargo that the crate depends on the rule files.

fn main() {
    println!("cargo::rerun-if-changed=rules");
}
