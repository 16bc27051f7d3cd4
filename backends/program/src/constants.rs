//! Numbers and tables that give an algorithm away.

use regate_image::Endian;

/// One of an algorithm's 32-bit words is enough to name it.
const KNOWN_WORDS: &[(u32, &str)] = &[
    (0x9e37_79b9, "TEA or a golden-ratio hash"),
    (0x61c8_8647, "TEA or a golden-ratio hash"),
    (0xc6ef_3720, "TEA decryption"),
    (0xedb8_8320, "CRC-32"),
    (0x7707_3096, "CRC-32"),
    (0x04c1_1db7, "CRC-32"),
    (0x82f6_3b78, "CRC-32C"),
    (0xd76a_a478, "MD5"),
    (0xefcd_ab89, "MD4, MD5 or SHA-1"),
    (0xca62_c1d6, "SHA-1"),
    (0xc3d2_e1f0, "SHA-1"),
    (0x428a_2f98, "SHA-2"),
    (0x6a09_e667, "SHA-2 or BLAKE2"),
    (0x6170_7865, "ChaCha or Salsa20"),
    (0xc663_63a5, "AES"),
    (0xa563_63c6, "AES"),
    (0xd131_0ba6, "Blowfish"),
    (0xb7e1_5163, "RC5 or RC6"),
    (0xa3b1_bac6, "SM4"),
    (0x811c_9dc5, "FNV hash"),
    (0x0100_0193, "FNV hash"),
    (0xcbf2_9ce4, "FNV hash"),
    (0xcc9e_2d51, "MurmurHash3"),
    (0x5bd1_e995, "MurmurHash2"),
    (0x9e37_79b1, "xxHash"),
    (0x9908_b0df, "Mersenne Twister"),
    (0x41c6_4e6d, "linear congruential generator"),
];

const KNOWN_TABLES: &[(&[u8], &str)] = &[
    (&[0x63, 0x7c, 0x77, 0x7b, 0xf2, 0x6b, 0x6f, 0xc5], "AES"),
    (&[0x52, 0x09, 0x6a, 0xd5, 0x30, 0x36, 0xa5, 0x38], "AES decryption"),
    (&[58, 50, 42, 34, 26, 18, 10, 2], "DES"),
    (b"wxyz0123456789+/", "Base64"),
];

/// Below this, a constant is a flag, a size or an offset, and there are too many to list.
const SMALLEST_NOTABLE: u64 = 0x20;

pub fn algorithm(value: u64) -> Option<&'static str> {
    let halves = [value as u32, (value >> 32) as u32];
    KNOWN_WORDS.iter().find(|(word, _)| halves.contains(word)).map(|(_, name)| *name)
}

/// The bytes to look for in a file of this byte order.
pub fn fingerprints(endian: Endian) -> Vec<(Vec<u8>, &'static str)> {
    let words = KNOWN_WORDS.iter().map(|(word, name)| {
        let mut bytes = vec![0; 4];
        endian.write(&mut bytes, (*word).into());
        (bytes, *name)
    });
    words.chain(KNOWN_TABLES.iter().map(|(bytes, name)| (bytes.to_vec(), *name))).collect()
}

/// Not small, and not a small negative number of any width.
pub fn is_notable(value: u64) -> bool {
    let is_near = |top: u64| value <= top && top - value < 0x100;
    value >= SMALLEST_NOTABLE && !is_near(u32::MAX.into()) && !is_near(u64::MAX)
}

/// What a constant stands for, if that is not plain from its digits: an algorithm, or packed text.
pub fn meaning(value: u64, endian: Endian) -> Option<String> {
    let mut bytes = vec![0; (value.checked_ilog2()? / 8 + 1) as usize];
    endian.write(&mut bytes, value);
    let is_text = bytes.len() >= 4 && bytes.iter().all(|byte| (b' '..=b'~').contains(byte));
    let text = || is_text.then(|| format!("'{}'", bytes.escape_ascii()));
    algorithm(value).map(String::from).or_else(text)
}
