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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::seeded;

    use super::*;

    #[test]
    fn any_line_is_cut_at_the_limit_and_spills_into_no_other() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        proptest!(seeded(256), |(text in "[ab\n]{0,40}", limit in 1..8_usize, buffer in 1..8_usize)| {
            let mut reader = BufReader::with_capacity(buffer, text.as_bytes());
            let read = Vec::from_iter(std::iter::from_fn(|| runtime.block_on(read_line(&mut reader, limit))));
            let cut = |line: &str| (line.bytes().take(limit).collect(), line.trim_end().len() >= limit);
            prop_assert_eq!(read, Vec::from_iter(text.split_inclusive('\n').map(cut)));
        });
    }
}
