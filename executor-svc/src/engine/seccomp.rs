//! Turns `data/seccomp.toml` into the profile that Docker takes.

use std::sync::LazyLock;

use glovebox_supervisor::confinement::CALLS_FOR_CELLS;
use serde::Deserialize;
use serde_json::json;

const ENOSYS: u32 = 38;

pub static OFFLINE: LazyLock<String> = LazyLock::new(|| profile("offline", &[]));
pub static NETWORKED: LazyLock<String> = LazyLock::new(|| profile("networked", &[]));
/// Each cell takes a second filter, which leaves it what [`OFFLINE`] allows.
pub static FOR_CELLS: LazyLock<String> = LazyLock::new(|| {
    let calls = CALLS_FOR_CELLS.map(|(name, _)| name);
    profile("offline", &[&calls[..], &["clone"]].concat())
});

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

/// The value for `SecurityOpt`. The calls in `also` are allowed with any arguments.
fn profile(kind: &str, also: &[&str]) -> String {
    let list = allowlist();
    let mut names: Vec<&str> = list.allow.split_whitespace().collect();
    names.extend(also);
    let mut rules = vec![
        json!({ "names": names, "action": "SCMP_ACT_ALLOW" }),
        // Engines that ignore `defaultErrnoRet` must still make glibc fall back to `clone`.
        json!({ "names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": ENOSYS }),
    ];
    for entry in list
        .conditional
        .iter()
        .filter(|entry| entry.only.iter().all(|only| only == kind))
        .filter(|entry| !also.contains(&entry.call.as_str()))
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

fn allowlist() -> Allowlist {
    toml::from_str(include_str!("../../data/seccomp.toml")).expect("the allowlist is valid")
}

#[cfg(test)]
mod tests {
    use glovebox_supervisor::confinement::NAMESPACE_FLAGS;

    use super::*;

    #[test]
    fn a_cell_is_denied_the_same_flags_of_clone_as_a_container() {
        let list = allowlist();
        let rules = list.conditional.iter().filter(|it| it.call == "clone");
        let conditions: Vec<_> = rules
            .flat_map(|rule| &rule.when)
            .map(|it| (it.argument, it.mask, it.value))
            .collect();
        let mask = NAMESPACE_FLAGS.into_iter().sum::<i32>().unsigned_abs();
        assert_eq!(conditions, [(0, mask.into(), 0)]);
    }
}
