//! `rand`, as glibc and Microsoft's runtime compute it.

use std::collections::VecDeque;

const DEGREE: usize = 31;
const DISCARDED: usize = 310;

pub struct Generator {
    /// Microsoft's whole state.
    seed: u32,
    /// glibc's last words; empty until the first is asked for.
    words: VecDeque<u32>,
}

impl Default for Generator {
    fn default() -> Self {
        Self::new(1)
    }
}

impl Generator {
    pub fn new(seed: u32) -> Self {
        Self { seed, words: VecDeque::new() }
    }

    pub fn microsoft(&mut self) -> u32 {
        self.seed = self.seed.wrapping_mul(214_013).wrapping_add(2_531_011);
        self.seed >> 16 & 0x7fff
    }

    pub fn glibc(&mut self) -> u32 {
        if self.words.is_empty() {
            let next = |word: &u32| Some((16807 * i64::from(*word as i32)).rem_euclid(0x7fff_ffff) as u32);
            self.words = std::iter::successors(Some(self.seed.max(1)), next).take(DEGREE).collect();
            self.words.rotate_left(3);
            (0..DISCARDED).for_each(|_| _ = self.glibc());
        }
        let word = self.words[0].wrapping_add(self.words[DEGREE - 3]);
        self.words.rotate_left(1);
        self.words[DEGREE - 1] = word;
        word >> 1
    }
}
