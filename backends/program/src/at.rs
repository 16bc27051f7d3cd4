//! The `at` argument: an address or a name, as people paste it from any tool.

use std::borrow::Cow;
use std::fmt;

use regate_image::Address;
use regate_kit::{Result, bail, ensure, text};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

const LONGEST: usize = 16 * 1024;
/// What Ghidra, IDA, Binary Ninja and radare2 put before an address to make a name.
const ADDRESS_PREFIXES: &[&str] = &[
    "sub_",
    "fun_",
    "fcn.",
    "fcn_",
    "func_",
    "thunk_fun_",
    "j_sub_",
    "loc_",
    "loc.",
    "locret_",
    "lab_",
    "dat_",
    "data_",
    "ptr_dat_",
    "ptr_fun_",
    "off_",
    "unk_",
    "byte_",
    "word_",
    "dword_",
    "qword_",
    "ram:",
];
/// What they, and linkers, put before a name. The longer of two that overlap comes first.
const NAME_PREFIXES: &[&str] = &["sym.imp.", "sym.", "imp.", "dbg.", "obj.", "section.", "<EXTERNAL>::", "_"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum At {
    Address(Address),
    Text(String),
}

/// What an [`At`] is resolved in: a [`Program`](crate::Program), or an engine's view of a file that only
/// it can load.
pub trait AddressSpace {
    fn is_mapped(&self, address: Address) -> bool;

    /// Every address with exactly this name.
    fn named(&self, name: &str) -> Result<Vec<Address>>;

    /// Tells an address from others of the same name.
    fn describe(&self, address: Address) -> String {
        address.to_string()
    }

    /// A sentence with a leading space, or nothing.
    fn hint_for_name(&self, _name: &str) -> String {
        String::new()
    }

    fn hint_for_address(&self, _address: Address) -> String {
        String::new()
    }
}

impl At {
    /// A mapped address.
    pub fn resolve(&self, space: &impl AddressSpace) -> Result<Address> {
        let address = match self {
            Self::Address(address) => *address,
            Self::Text(given) => match expression(tidy(given), space)? {
                Some(address) => address,
                None => bail!(
                    "Nothing is named {}.{} Give an address, or find the name with `functions` or native__symbols.",
                    text::quote(given),
                    space.hint_for_name(tidy(given))
                ),
            },
        };
        if space.is_mapped(address) {
            return Ok(address);
        }
        match (self, address.0.to_string().parse::<Address>()) {
            (Self::Address(Address(number)), Ok(hex)) if space.is_mapped(hex) => {
                bail!(
                    "The number {number} is {address}, which is not mapped. For {hex}, pass the text \"{hex}\"."
                )
            }
            _ => bail!("{address} is not mapped.{}", space.hint_for_address(address)),
        }
    }
}

/// Takes off what comes along when text is copied: quotes, gdb's `*`, objdump's `<main>:`.
fn tidy(given: &str) -> &str {
    let text = given.trim_matches(|c: char| c.is_whitespace() || "\"'`\u{feff}\u{200b}".contains(c));
    let text = text.trim_end_matches([':', ',', ';']).trim_start_matches(['*', '&']);
    text.strip_prefix('<').and_then(|inner| inner.strip_suffix('>')).unwrap_or(text)
}

fn expression(text: &str, space: &impl AddressSpace) -> Result<Option<Address>> {
    ensure!(!text.is_empty(), "`at` is empty. Give an address such as \"0x401000\", or a name.");
    if let Some(address) = term(text, space)? {
        return Ok(Some(address));
    }
    // A listing's `0x401126 <main+16>`.
    if let Some((number, _)) = text.split_once(" <").filter(|(number, _)| number.parse::<Address>().is_ok()) {
        return term(number, space);
    }
    let Some(sign) = text.rfind(['+', '-']) else { return Ok(None) };
    let Some(distance) = offset(text[sign + 1..].trim()) else { return Ok(None) };
    let distance = if text[sign..].starts_with('-') { distance.wrapping_neg() } else { distance };
    Ok(term(text[..sign].trim(), space)?.map(|base| base + distance))
}

/// Decimal as in gdb's `main+16`, unless it shows that it is hex.
fn offset(text: &str) -> Option<u64> {
    text.parse().ok().or_else(|| Some(text.parse::<Address>().ok()?.0))
}

fn term(text: &str, space: &impl AddressSpace) -> Result<Option<Address>> {
    let starts_with_digit = text.starts_with(|first: char| first.is_ascii_digit());
    if starts_with_digit && let Some(address) = number(text, space)? {
        return Ok(Some(address));
    }
    if text.is_empty() {
        return Ok(None);
    }
    // `add` and `face` are names before they are numbers.
    for name in spellings(text) {
        let mut found = space.named(name)?;
        found.sort();
        found.dedup();
        match found[..] {
            [] => {}
            [only] => return Ok(Some(only)),
            _ => bail!(
                "{} names {} places. Give one's address: {}.",
                text::quote(name),
                found.len(),
                text::list(found.iter().take(9).map(|address| space.describe(*address)), 9)
            ),
        }
    }
    // A word without a digit is a misspelt name, not hex.
    let hex = text.parse::<Address>().ok().filter(|_| !text.starts_with(['+', '_']));
    let hex = hex
        .filter(|hex| text.contains(|c: char| c.is_ascii_digit()) || space.is_mapped(*hex) && text.len() > 3);
    Ok(spelled_address(text).or(hex).or_else(|| decompilers_global(text).filter(|at| space.is_mapped(*at))))
}

/// angr's `g_c280`, and Ghidra's `_DAT_0000c280` and `s_usage_00002004`. A program may have such names too, so
/// they are not reserved.
fn decompilers_global(name: &str) -> Option<Address> {
    let (stem, digits) = name.rsplit_once('_')?;
    let is_made_up = matches!(stem, "g" | "_DAT") || stem.starts_with("s_") || stem.starts_with("u_");
    let is_number = digits.len() > 3 && digits.contains(|c: char| c.is_ascii_digit());
    u64::from_str_radix(digits, 16).ok().filter(|_| is_made_up && is_number).map(Address)
}

fn number(text: &str, space: &impl AddressSpace) -> Result<Option<Address>> {
    let hex = text.parse::<Address>().ok();
    let Some(decimal) = text.parse().ok().filter(|_| !text.starts_with('0')).map(Address) else {
        return Ok(hex);
    };
    match hex.filter(|hex| *hex != decimal) {
        Some(hex) if space.is_mapped(hex) && space.is_mapped(decimal) => bail!(
            "{text} is mapped both as hex ({}) and as decimal ({}). Give one of those, with its 0x.",
            space.describe(hex),
            space.describe(decimal)
        ),
        Some(hex) if !space.is_mapped(decimal) => Ok(Some(hex)),
        _ => Ok(Some(decimal)),
    }
}

/// The name itself, then without each decoration that it has.
fn spellings(text: &str) -> impl Iterator<Item = &str> {
    let unprefixed = NAME_PREFIXES.iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
    let after_library = ["!", ".dll_", ".DLL_", ".DLL::", ".dll::"].map(|mark| unprefixed.split_once(mark));
    let after_library = after_library.into_iter().flatten().map(|(_, name)| name);
    let unversioned = text.split_once('@').map(|(name, _)| name);
    let others =
        [unprefixed].into_iter().chain(after_library).chain(unversioned).chain(text.strip_suffix("()"));
    [text].into_iter().chain(others.filter(move |name| *name != text && !name.is_empty()))
}

/// The address in a made-up name such as `sub_401000`.
pub fn spelled_address(name: &str) -> Option<Address> {
    let name = name.to_ascii_lowercase();
    let digits = ADDRESS_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix))?;
    // `data_add` is a name.
    let is_number = digits.contains(|c: char| c.is_ascii_digit()) || digits.len() > 3;
    u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok().filter(|_| is_number).map(Address)
}

impl From<Address> for At {
    fn from(address: Address) -> Self {
        Self::Address(address)
    }
}

impl From<&str> for At {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Text(given) => f.write_str(&text::one_line(&text::shorten(given, 120))),
        }
    }
}

impl<'de> Deserialize<'de> for At {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) if text.len() <= LONGEST => Ok(Self::Text(text)),
            Value::Number(number) if let Some(address) = number.as_u64() => {
                Ok(Self::Address(Address(address)))
            }
            _ => Err(de::Error::custom("expected an address such as \"0x401000\", or a name of up to 16 KB")),
        }
    }
}

impl JsonSchema for At {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "At".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "integer"] })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NAMES: &[(&str, u64)] = &[
        ("main", 0x40_1000),
        ("face", 0x40_1100),
        ("Big::operator+", 0x40_1200),
        ("CreateFileW", 0x40_1300),
        ("twin", 0x40_1400),
        ("twin", 0x40_1500),
    ];

    struct Space;

    impl AddressSpace for Space {
        fn is_mapped(&self, address: Address) -> bool {
            (0x40_0000..0x50_0000).contains(&address.0) || address.0 < 0x1_0000
        }

        fn named(&self, name: &str) -> Result<Vec<Address>> {
            Ok(NAMES
                .iter()
                .filter(|(known, _)| *known == name)
                .map(|(_, address)| Address(*address))
                .collect())
        }
    }

    fn resolve(text: &str) -> Result<u64, String> {
        At::from(text).resolve(&Space).map(|address| address.0).map_err(|error| error.to_string())
    }

    #[test]
    fn reads_what_people_paste() {
        let main = "0x401000|401000h|00401000|401000|4198400| 0X401000\n|main|`main`|<main>:|*main|main()|_main|\
            sym.main|dbg.main|sub_401000|FUN_00401000|fcn.00401000|ram:00401000|0x401000 <main>|face-0x100|\
            g_401000|_DAT_00401000|s_usage__%s_401000";
        for text in main.split('|') {
            assert_eq!(resolve(text), Ok(0x40_1000), "{text}");
        }
        for text in ["main+0x10", "main + 16", "main+10h", "<main+0x10>", "sub_401000+0x10", "0x401000+0x10"]
        {
            assert_eq!(resolve(text), Ok(0x40_1010), "{text}");
        }
        for text in ["kernel32!CreateFileW", "sym.imp.KERNEL32.dll_CreateFileW", "CreateFileW@28"] {
            assert_eq!(resolve(text), Ok(0x40_1300), "{text}");
        }
        assert_eq!(resolve("face"), Ok(0x40_1100));
        assert_eq!(resolve("Big::operator++4"), Ok(0x40_1204));
    }

    #[test]
    fn refusals_name_the_cause() {
        for (text, expected) in [
            ("4096", "hex (0x4096) and as decimal (0x1000)"),
            ("twin", "0x401400, 0x401500"),
            ("0x900000", "0x900000 is not mapped"),
            ("add", "Nothing is named \"add\""),
            (" ", "empty"),
        ] {
            assert!(resolve(text).unwrap_err().contains(expected), "{text}: {:?}", resolve(text));
        }
        let error = At::from(Address(401_000)).resolve(&Space).unwrap_err();
        assert!(error.to_string().contains("pass the text \"0x401000\""));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_gives_a_mapped_address_or_an_error(text in "(main|sub_|0x|[-+ <>@!_h0-9a-f]|\\PC){0,8}") {
            prop_assert!(resolve(&text).map_or(true, |address| Space.is_mapped(Address(address))));
        }

        #[test]
        fn every_spelling_of_an_address_agrees(address in 0x40_0000..0x50_0000_u64) {
            for text in [format!("{address:#x}"), format!("{address:X}h"), format!("{address:016x}"), format!("FUN_{address:08x}")] {
                prop_assert_eq!(resolve(&text), Ok(address));
            }
        }
    }
}
