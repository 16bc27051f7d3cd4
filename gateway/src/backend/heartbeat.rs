//! Notices a child that is still there but has stopped answering.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use regate_process::ProcessTable;
use tokio::time::sleep;

use crate::child::{Connection, Exchange, Fault, Outbound};
use crate::protocol::{Era, Object};

const LONGEST_BEAT: Duration = Duration::from_secs(3);
/// A server with one thread cannot answer while it analyses, and killing it would lose its work. So
/// silence counts this many times less while its processes are computing.
const BUSY_ALLOWANCE: u32 = 40;

/// Silence is counted in beats, not read from the clock, so that suspending the gateway or the
/// machine condemns nobody.
pub(super) async fn until_silent(
    connection: &Arc<Connection>,
    pid: Option<u32>,
    limit: Option<Duration>,
) -> Fault {
    let beat = limit.map_or(LONGEST_BEAT, |limit| LONGEST_BEAT.min(limit / 4));
    let mut probes: Vec<Exchange> = Vec::new();
    let (mut silence, mut cpu_before) = (Duration::ZERO, None);
    loop {
        sleep(beat).await;
        if connection.take_heard() {
            probes.drain(..).for_each(Exchange::forget);
            (silence, cpu_before) = (Duration::ZERO, None);
            continue;
        }
        // A tunnel or a proxy keeps taking connections for a server that has gone.
        if let Some(Err(failure)) = probes.get_mut(1).and_then(|second| second.end().now_or_never()) {
            return Fault::died(failure.cause());
        }
        if !probes.is_empty() {
            let cpu = pid.map(|pid| ProcessTable::read().cpu_time(pid));
            let busy = cpu
                .zip(cpu_before)
                .is_some_and(|(now, before): (Duration, _)| now.abs_diff(before) > beat / 20);
            silence += if busy { beat / BUSY_ALLOWANCE } else { beat };
            cpu_before = cpu;
        }
        if let Some(limit) = limit.filter(|limit| silence >= *limit) {
            return Fault::died(format!("stopped answering for {limit:?} (`hang_seconds`)"));
        }
        // Some hand-written servers ignore `ping`, but every server lists its tools.
        let method = match (probes.len(), connection.peer().era) {
            (0, Era::Legacy) => "ping",
            (0, Era::Modern) => "server/discover",
            (1, _) => "tools/list",
            _ => continue,
        };
        probes.push(connection.send(Outbound::own(method, Object::default())));
    }
}
