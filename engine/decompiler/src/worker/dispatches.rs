//! Shows all the jumps through one table as one `switch`.
//!
//! Each load from the table also notes its index. Each jump leads to a made-up instruction at the table's address,
//! which jumps by that index through a made-up table of plain addresses.

use itertools::Itertools;
use regate_image::Convention;

use crate::protocol::Dispatch;
use crate::system_calls::stand_in;

/// A target with so many entries is the one for unknown codes, and becomes `default`.
const FEWEST_FOR_DEFAULT: usize = 4;
const ROOM_FOR_TABLE: u64 = 0x2000;

/// Below the addresses that stand in for system calls.
fn copy_of(word: u64, index: usize) -> u64 {
    stand_in(word, 0) - (index as u64 + 1) * ROOM_FOR_TABLE
}

pub fn orders(dispatches: &[Dispatch], word: u64) -> String {
    let mut orders = dispatches.iter().enumerate().map(|(index, Dispatch { table, entry_size, targets, sites })| {
        let commonest = targets.iter().counts().into_iter().max_by_key(|(target, count)| (*count, **target));
        let default = commonest.filter(|(_, count)| *count >= FEWEST_FOR_DEFAULT).map(|(target, _)| *target);
        let sites = sites.iter().map(|(load, jump)| format!(r#"<site load="{load}" jump="{jump}"/>"#)).join("");
        let (shift, copy, count) = (entry_size.trailing_zeros(), copy_of(word, index), targets.len());
        let bound = if default.is_some() { String::new() } else { switch(*table, targets) };
        format!(
            r#"<dispatch at="{table}" shift="{shift}" copy="{copy}" count="{count}" default="{}">{sites}</dispatch>{bound}"#,
            default.unwrap_or(0)
        )
    });
    orders.join("")
}

/// The order that gives an indirect jump its targets.
pub fn switch(jump: u64, targets: &[u64]) -> String {
    let cases = targets.iter().unique().map(|target| format!(r#"<case at="{target}"/>"#)).join("");
    format!(r#"<switch at="{jump}">{cases}</switch>"#)
}

/// The entry of a made-up table that lies at `address`.
pub fn entry(dispatches: &[Dispatch], convention: &Convention, address: u64) -> Option<u64> {
    dispatches.iter().enumerate().find_map(|(index, dispatch)| {
        let offset = address.checked_sub(copy_of(convention.word, index))?;
        dispatch.targets.get(usize::try_from(offset / convention.word).ok()?).copied()
    })
}
