//! The seccomp filter that takes from a cell the system calls with which it was made. Beneath it
//! lies the container's filter, so what remains is the allow-list of any other container.

use std::{collections::BTreeMap, io};

use glovebox_supervisor::confinement::{CALLS_FOR_CELLS, NAMESPACE_FLAGS};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

pub struct Filter(BpfProgram);

impl Filter {
    pub fn new() -> io::Result<Self> {
        compile().map(Self).map_err(io::Error::other)
    }

    pub fn apply(&self) -> io::Result<()> {
        seccompiler::apply_filter(&self.0).map_err(io::Error::other)
    }

    /// Its instructions as the kernel takes them, for a process that applies it to itself.
    pub fn to_bytes(&self) -> Vec<u8> {
        let encode = |it: &seccompiler::sock_filter| {
            [
                &it.code.to_ne_bytes()[..],
                &[it.jt, it.jf],
                &it.k.to_ne_bytes(),
            ]
            .concat()
        };
        self.0.iter().flat_map(encode).collect()
    }
}

fn compile() -> Result<BpfProgram, BackendError> {
    let has_flag = |flag: libc::c_int| {
        let flag = u64::from(flag.unsigned_abs());
        let test = SeccompCmpOp::MaskedEq(flag);
        let condition = SeccompCondition::new(0, SeccompCmpArgLen::Dword, test, flag)?;
        SeccompRule::new(vec![condition])
    };
    let mut rules = BTreeMap::from(CALLS_FOR_CELLS.map(|(_, call)| (call, Vec::new())));
    let new_namespaces = NAMESPACE_FLAGS.into_iter().map(has_flag);
    rules.insert(libc::SYS_clone, new_namespaces.collect::<Result<_, _>>()?);
    let refuse = SeccompAction::Errno(libc::ENOSYS.unsigned_abs());
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, SeccompAction::Allow, refuse, architecture)?.try_into()
}
