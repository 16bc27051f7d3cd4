//! Small pieces of text that several modules need.

/// An id that cannot be guessed, in hexadecimal.
pub fn random_id<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the operating system has a random number generator");
    hex::encode(bytes)
}

/// One word for a shell.
pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The start of what a child wrote, safe to show in a terminal.
pub fn excerpt(line: &[u8]) -> String {
    let text = String::from_utf8_lossy(&line[..line.len().min(1000)]);
    text.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// Cuts `parts` to `room` characters in all: short ones stay whole, and the long ones share the rest.
/// Tells whether any was cut.
pub fn share(parts: &mut [String], mut room: usize) -> bool {
    let (count, mut was_cut) = (parts.len(), false);
    let mut shortest_first: Vec<&mut String> = parts.iter_mut().collect();
    shortest_first.sort_by_cached_key(|part| part.chars().count());
    for (done, part) in shortest_first.into_iter().enumerate() {
        let share = room / (count - done);
        if part.chars().count() > share {
            *part = part.chars().take(share.saturating_sub(1)).chain(['…']).take(share).collect();
            was_cut = true;
        }
        room -= part.chars().count();
    }
    was_cut
}
