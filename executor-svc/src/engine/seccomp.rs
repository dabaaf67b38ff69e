//! Turns `data/seccomp.toml` into the profile that Docker takes.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::json;

const ENOSYS: u32 = 38;

pub static OFFLINE: LazyLock<String> = LazyLock::new(|| profile("offline"));
pub static NETWORKED: LazyLock<String> = LazyLock::new(|| profile("networked"));

#[derive(Deserialize)]
struct Allowlist {
    allow: String,
    conditional: Vec<Conditional>,
}

#[derive(Deserialize)]
struct Conditional {
    call: String,
    only: Option<String>,
    when: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    argument: u8,
    mask: u64,
    value: u64,
}

/// The value for `SecurityOpt`.
fn profile(kind: &str) -> String {
    let list: Allowlist =
        toml::from_str(include_str!("../../data/seccomp.toml")).expect("the allowlist is valid");
    let names: Vec<&str> = list.allow.split_whitespace().collect();
    let mut rules = vec![
        json!({ "names": names, "action": "SCMP_ACT_ALLOW" }),
        // Engines that ignore `defaultErrnoRet` must still make glibc fall back to `clone`.
        json!({ "names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": ENOSYS }),
    ];
    for entry in list
        .conditional
        .iter()
        .filter(|entry| entry.only.iter().all(|only| only == kind))
    {
        let condition = |Condition {
                             argument,
                             mask,
                             value,
                         }: &Condition| {
            json!({ "index": argument, "op": "SCMP_CMP_MASKED_EQ", "value": mask, "valueTwo": value })
        };
        let args: Vec<_> = entry.when.iter().map(condition).collect();
        rules.push(json!({ "names": [entry.call], "action": "SCMP_ACT_ALLOW", "args": args }));
    }
    // runc answers ENOSYS for calls that are newer than the list, but only on a named architecture.
    let architecture = format!("SCMP_ARCH_{}", std::env::consts::ARCH.to_uppercase());
    let profile = json!({
        "defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": ENOSYS,
        "architectures": [architecture], "syscalls": rules,
    });
    format!("seccomp={profile}")
}
