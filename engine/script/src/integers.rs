//! Keeps integers exact that `JSON.parse` would round.

/// A large integer becomes an object that has its digits, as a string, under this key.
pub const KEY: &str = "regate/integer";
const LARGEST_SAFE: u64 = (1 << 53) - 1;

/// None if `json` has no large integer.
pub fn mark_large(json: &str) -> Option<String> {
    let (bytes, mut marked) = (json.as_bytes(), String::new());
    let (mut at, mut copied, mut in_string) = (0, 0, false);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => at += 1,
            b'-' | b'0'..=b'9' if !in_string => {
                at += bytes[at..].iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                if is_large(&json[start..at]) {
                    marked.extend([&json[copied..start], "{\"", KEY, "\":\"", &json[start..at], "\"}"]);
                    copied = at;
                }
            }
            _ => {}
        }
    }
    (copied > 0).then(|| marked + &json[copied..])
}

fn is_large(number: &str) -> bool {
    let digits = number.trim_start_matches('-');
    digits.bytes().all(|byte| byte.is_ascii_digit())
        && !digits.parse().is_ok_and(|value: u64| value <= LARGEST_SAFE)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::seeded;
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn only_large_integers_outside_strings_change(
            text in r#"([\\"é]|99999999999999999999){0,6}"#,
            integer in any::<i64>(),
            shift in 0..20_u32,
        ) {
            let integer: i64 = integer >> shift;
            let original = json!([text, 1e300, integer]).to_string();
            let expected = (integer.unsigned_abs() > LARGEST_SAFE)
                .then(|| json!([text, 1e300, {KEY: integer.to_string()}]));
            prop_assert_eq!(mark_large(&original).map(|json| serde_json::from_str::<Value>(&json).unwrap()), expected);
        }
    }
}
