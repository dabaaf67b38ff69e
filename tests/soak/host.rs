//! What cells could leave behind on the host.

use std::{collections::HashSet, fs};

/// The kernel's caches and the allocator may keep this much. A leaked network namespace alone holds
/// about 100 KiB.
const KERNEL_SLACK_KIB: u64 = 48 << 10;
const EXECUTOR_SLACK_KIB: u64 = 16 << 10;

#[derive(Debug)]
pub struct Host {
    /// Those that a process is in.
    namespaces: usize,
    mounts: usize,
    /// What the kernel holds and cannot drop. Namespaces and mounts that no process has show here.
    kernel_kib: u64,
    /// Files in a tmpfs, and shared memory.
    shared_kib: u64,
    executor_kib: u64,
    executor_descriptors: usize,
}

impl Host {
    pub fn look(executor: u32) -> Self {
        let links = list("/proc")
            .into_iter()
            .flat_map(|it| list(&format!("{it}/ns")));
        let namespaces: HashSet<_> = links.filter_map(|link| fs::read_link(link).ok()).collect();
        let memory = |row| kibibytes("/proc/meminfo", row);
        Self {
            namespaces: namespaces.len(),
            mounts: fs::read_to_string("/proc/self/mounts")
                .unwrap()
                .lines()
                .count(),
            kernel_kib: ["SUnreclaim:", "Percpu:", "VmallocUsed:", "PageTables:"]
                .map(memory)
                .iter()
                .sum(),
            shared_kib: memory("Shmem:"),
            executor_kib: kibibytes(&format!("/proc/{executor}/status"), "RssAnon:"),
            executor_descriptors: list(&format!("/proc/{executor}/fd")).len(),
        }
    }

    pub fn is_back_at(&self, before: &Self) -> bool {
        self.namespaces <= before.namespaces
            && self.mounts <= before.mounts
            && self.kernel_kib + self.shared_kib
                <= before.kernel_kib + before.shared_kib + KERNEL_SLACK_KIB
            && self.executor_kib <= before.executor_kib + EXECUTOR_SLACK_KIB
            && self.executor_descriptors <= before.executor_descriptors
    }
}

fn list(directory: &str) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.map(|it| it.path().display().to_string()).collect()
}

fn kibibytes(file: &str, row: &str) -> u64 {
    let text = fs::read_to_string(file).unwrap();
    let mut words = text.split_whitespace().skip_while(|word| *word != row);
    words.nth(1).unwrap().parse().unwrap()
}
