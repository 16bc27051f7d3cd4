//! The text of gdb's machine interface, in both directions.

use serde_json::{Map, Value};

/// gdb nests a few levels; only a program's own text, printed by a raw command, could go deeper.
const DEEPEST: usize = 32;
/// Every token has this many, so that digits before it cannot pass for a part of it.
const TOKEN_DIGITS: usize = 10;
pub const FIRST_TOKEN: u64 = 10_u64.pow(TOKEN_DIGITS as u32 - 1);

#[derive(Debug, PartialEq)]
pub enum Record {
    /// `12^done,…`: the answer to a command.
    Answer { token: Option<u64>, class: String, fields: Value },
    /// `*stopped,…` or `=thread-group-started,…`.
    Event { class: String, fields: Value },
    /// What a person at gdb's console would see.
    Text(String),
}

/// What is no record, such as the output of `shell`, is text. The prompt is nothing.
pub fn parse(line: &[u8]) -> Vec<Record> {
    let trimmed = line.trim_ascii_end();
    if trimmed == b"(gdb)" {
        return Vec::new();
    }
    // Output that does not end its line runs into the record that follows it.
    let is_answer =
        |text: &[u8]| text[TOKEN_DIGITS] == b'^' && text[..TOKEN_DIGITS].iter().all(u8::is_ascii_digit);
    let answer = trimmed.windows(TOKEN_DIGITS + 1).position(is_answer);
    let stream = trimmed.windows(2).rposition(|text| matches!(text, b"~\"" | b"&\""));
    let mut starts = [answer, Some(0), stream].into_iter().flatten();
    let (start, last) = starts.find_map(|start| Some((start, record(&trimmed[start..])?))).unzip();
    let stray = &line[..start.unwrap_or(line.len())];
    let stray = (!stray.is_empty()).then(|| Record::Text(String::from_utf8_lossy(stray).into()));
    stray.into_iter().chain(last).collect()
}

fn record(line: &[u8]) -> Option<Record> {
    let digits = line.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let token = str::from_utf8(&line[..digits]).ok()?.parse().ok();
    let (kind, rest) = line[digits..].split_first()?;
    let mut reader = Reader(rest);
    if b"~@&".contains(kind) {
        return reader.string().filter(|_| reader.0.is_empty()).map(Record::Text);
    }
    let class = reader.word()?;
    let mut fields = Map::new();
    while reader.eat(b',') {
        let (name, value) = reader.item(0)?;
        fields.insert(name.unwrap_or_default(), value);
    }
    match kind {
        _ if !reader.0.is_empty() => None,
        b'^' => Some(Record::Answer { token, class, fields: fields.into() }),
        b'*' | b'=' | b'+' => Some(Record::Event { class, fields: fields.into() }),
        _ => None,
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn eat(&mut self, byte: u8) -> bool {
        self.0.first() == Some(&byte) && self.0.split_off_first().is_some()
    }

    fn word(&mut self) -> Option<String> {
        let length =
            self.0.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte)).count();
        self.0
            .split_off(..length)
            .filter(|word| !word.is_empty())
            .map(|word| String::from_utf8_lossy(word).into())
    }

    /// `name=value`, or a value alone.
    fn item(&mut self, depth: usize) -> Option<(Option<String>, Value)> {
        let name = self.word();
        (name.is_none() || self.eat(b'=')).then_some((name, self.value(depth)?))
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        let close = match self.0.first()? {
            b'{' if depth < DEEPEST => b'}',
            b'[' if depth < DEEPEST => b']',
            _ => return self.string().map(Value::from),
        };
        self.0 = &self.0[1..];
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.item(depth + 1)?);
            self.eat(b',');
        }
        // A list's items may have names, such as `frame`, which say nothing.
        let items = items.into_iter();
        Some(match close {
            b']' => items.map(|(_, value)| value).collect(),
            _ => items.map(|(name, value)| (name.unwrap_or_default(), value)).collect(),
        })
    }

    fn string(&mut self) -> Option<String> {
        self.eat(b'"').then_some(())?;
        let mut bytes = Vec::new();
        loop {
            bytes.push(match *self.0.split_off_first()? {
                b'"' => return Some(String::from_utf8_lossy(&bytes).into()),
                b'\\' if self.0.first()?.is_ascii_digit() => {
                    u8::from_str_radix(str::from_utf8(self.0.split_off(..3)?).ok()?, 8).ok()?
                }
                b'\\' => match *self.0.split_off_first()? {
                    b'n' => b'\n',
                    b't' => b'\t',
                    b'r' => b'\r',
                    b'e' => 0x1b,
                    b'a' => 7,
                    b'b' => 8,
                    b'f' => 12,
                    other => other,
                },
                other => other,
            });
        }
    }
}

/// One argument of a command, whatever it holds.
pub fn quote(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b'"' | b'\\' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

/// A field such as `"0x401000"` or `"12"`.
pub fn number(field: &Value) -> Option<u64> {
    let text = field.as_str()?.split_whitespace().next()?;
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

pub fn items(field: &Value) -> &[Value] {
    field.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_answers_events_and_stray_lines() {
        let fields = json!({"stack": [{"level": "0", "args": []}, {"level": "1"}]});
        let answer = parse(b"7^done,stack=[frame={level=\"0\",args=[]},frame={level=\"1\"}]\n");
        assert_eq!(answer, [Record::Answer { token: Some(7), class: "done".into(), fields }]);
        let event = Record::Event { class: "stopped".into(), fields: json!({"reason": "exited"}) };
        assert_eq!(parse(b"*stopped,reason=\"exited\""), [event]);
        assert_eq!(parse(b"* a list\n"), [Record::Text("* a list\n".into())]);
        assert_eq!(parse(b"(gdb) \n"), []);
    }

    #[test]
    fn a_record_may_follow_output_that_did_not_end_its_line() {
        let done = Record::Answer { token: Some(FIRST_TOKEN), class: "done".into(), fields: json!({}) };
        assert_eq!(parse(format!("42{FIRST_TOKEN}^done\n").as_bytes()), [Record::Text("42".into()), done]);
        assert_eq!(parse(b"x~\"y\"\n"), [Record::Text("x".into()), Record::Text("y".into())]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn quoted_text_is_one_line_and_reads_back(text in "(?s).*") {
            let quoted = quote(&text);
            prop_assert!(!quoted.contains('\n'));
            prop_assert_eq!(parse(format!("~{quoted}").as_bytes()), [Record::Text(text)]);
        }

        #[test]
        fn any_line_is_a_record_or_text(line in r#"[0-9]?[~^*=][a-c,={}\[\]"\\0-9]{0,30}"#) {
            prop_assert!(!parse(line.as_bytes()).is_empty());
        }
    }
}
