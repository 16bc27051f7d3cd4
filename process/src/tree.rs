//! The running processes, as `/proc` lists them. Empty where there is no `/proc`.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use rustix::param::{clock_ticks_per_second, page_size};

#[derive(Default)]
pub struct ProcessTable {
    children: HashMap<u32, Vec<u32>>,
    stats: HashMap<u32, Stat>,
}

struct Stat {
    parent: u32,
    /// User and system time: its own, and that of the children it has waited for.
    ticks: u64,
    resident_pages: u64,
}

impl ProcessTable {
    pub fn read() -> Self {
        let mut table = Self::default();
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok()) {
            if let Some(stat) = Stat::of(pid) {
                table.children.entry(stat.parent).or_default().push(pid);
                table.stats.insert(pid, stat);
            }
        }
        table
    }

    pub(crate) fn descendants(&self, root: u32) -> Vec<u32> {
        let mut found = self.children.get(&root).cloned().unwrap_or_default();
        let mut next = 0;
        // A pid reused while the table was read could close a cycle.
        while next < found.len().min(self.stats.len()) {
            found.extend(self.children.get(&found[next]).into_iter().flatten());
            next += 1;
        }
        found
    }

    /// All that a [`Child`](crate::Child) has started, by pid, with the orphans that its keeper has adopted.
    pub fn started_by(&self, child: u32) -> Vec<u32> {
        let mut found = self.stats.get(&child).map(|own| self.descendants(own.parent)).unwrap_or_default();
        found.retain(|pid| *pid != child);
        found.sort_unstable();
        found
    }

    /// Of a child and all that it has started.
    pub fn resident_bytes(&self, child: u32) -> u64 {
        self.total(child, |stat| stat.resident_pages) * page_size() as u64
    }

    /// The same.
    pub fn cpu_time(&self, child: u32) -> Duration {
        Duration::from_millis(self.total(child, |stat| stat.ticks) * 1000 / clock_ticks_per_second())
    }

    fn total(&self, child: u32, amount: impl Fn(&Stat) -> u64) -> u64 {
        self.started_by(child).iter().chain([&child]).filter_map(|pid| self.stats.get(pid)).map(amount).sum()
    }
}

impl Stat {
    fn of(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The process chooses its name, which may hold any byte; the fields follow the last parenthesis.
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        let fields = Vec::from_iter(str::from_utf8(after_name).ok()?.split_whitespace());
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        let ticks = (11..15).filter_map(number).sum();
        Some(Self { parent: number(1)? as u32, ticks, resident_pages: number(21)? })
    }
}
