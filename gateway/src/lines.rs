//! Lines from a peer that may never end one.

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

const SKIPPED_AT_ONCE: u64 = 64 << 10;

/// The next line, cut to `limit` bytes, and whether it was longer.
pub async fn read_line(
    reader: &mut BufReader<impl AsyncRead + Unpin>,
    limit: usize,
) -> Option<(Vec<u8>, bool)> {
    let mut line = Vec::new();
    reader.take(limit as u64).read_until(b'\n', &mut line).await.ok().filter(|read| *read > 0)?;
    let too_long = line.len() == limit && !line.ends_with(b"\n");
    let mut rest = Vec::new();
    while too_long && !rest.ends_with(b"\n") {
        rest.clear();
        if reader.take(SKIPPED_AT_ONCE).read_until(b'\n', &mut rest).await.ok()? == 0 {
            break;
        }
    }
    Some((line, too_long))
}
