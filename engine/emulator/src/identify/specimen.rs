//! The table in `specimens.txt`, which explains its notation.

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Value {
    Number(i64),
    Text(Vec<u8>),
    Input,
    Output,
}

pub enum Sign {
    Returns(std::ops::RangeInclusive<i32>),
    PointsIntoFirst(u64),
    PointsElsewhereTo(Vec<u8>),
    Holds(usize, Vec<u8>),
    Prints(Vec<u8>),
    Requests(&'static str, Option<u64>),
    Stops,
    Brief,
    Quiet,
}

pub struct Probe {
    pub arguments: Vec<Value>,
    pub signs: Vec<Sign>,
}

pub struct Specimen {
    pub names: &'static str,
    pub probes: Vec<Probe>,
}

pub fn all() -> Vec<Specimen> {
    let lines =
        include_str!("specimens.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| specimen(line).unwrap_or_else(|| panic!("our table is valid: {line}"))).collect()
}

fn specimen(line: &'static str) -> Option<Specimen> {
    let (names, probes) = line.split_once(": ")?;
    let probe = |text: &'static str| {
        let (arguments, signs) = text.split_once(" -> ")?;
        let arguments = arguments.split(' ').map(value).collect::<Option<_>>()?;
        Some(Probe { arguments, signs: signs.split(' ').map(sign).collect::<Option<_>>()? })
    };
    Some(Specimen { names, probes: probes.split("; ").map(probe).collect::<Option<_>>()? })
}

fn text(word: &str) -> Option<Vec<u8>> {
    Some(word.strip_prefix('\'')?.replace('~', "\0").replace('$', "\n").replace('_', " ").into())
}

fn value(word: &str) -> Option<Value> {
    match word {
        "IN" => Some(Value::Input),
        "OUT" => Some(Value::Output),
        _ => text(word).map(Value::Text).or(word.parse().ok().map(Value::Number)),
    }
}

fn sign(word: &'static str) -> Option<Sign> {
    Some(match word.split_at_checked(1)? {
        _ if word == "stops" => Sign::Stops,
        _ if word == "brief" => Sign::Brief,
        _ if word == "quiet" => Sign::Quiet,
        ("<", "0") => Sign::Returns(i32::MIN..=-1),
        (">", "0") => Sign::Returns(1..=i32::MAX),
        ("=", number) => number.parse().ok().map(|number| Sign::Returns(number..=number))?,
        ("@", rest) => {
            text(rest).map(Sign::PointsElsewhereTo).or(rest.parse().ok().map(Sign::PointsIntoFirst))?
        }
        ("!", rest) => Sign::Prints(text(rest)?),
        (index, rest) if let Ok(index) = index.parse() => Sign::Holds(index, text(rest.strip_prefix(':')?)?),
        _ => {
            let (name, first) = word.strip_suffix(')')?.split_once('(')?;
            Sign::Requests(name, first.parse().ok())
        }
    })
}
