//! Reads the TOML config, and blames a mistake on its key and line.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use regate_kit::Settings;
use regate_kit::text::did_you_mean;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error as _};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Launch, OWN_PREFIX, ScriptLimits, Target};
use crate::built_in;
use crate::catalogue::names::is_name_character;

const MAX_PREFIX_LENGTH: usize = 24;
const MAX_SECONDS: f64 = 1e9;

/// A duration, where 0 means never.
#[derive(Clone, Copy, Debug)]
pub struct Seconds(pub Option<Duration>);

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let seconds =
            f64::deserialize(deserializer).ok().filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds));
        let seconds =
            seconds.ok_or_else(|| D::Error::custom("expected a number of seconds, without quotes"))?;
        Ok(Self((seconds > 0.0).then(|| Duration::from_secs_f64(seconds))))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub workspace: Option<PathBuf>,
    pub state: Option<PathBuf>,
    pub host: Option<String>,
    pub port: Option<u16>,
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
    pub job_after_seconds: Option<Seconds>,
    pub max_body_mb: Option<NonZeroUsize>,
    pub max_message_mb: Option<NonZeroUsize>,
    pub max_calls: Option<NonZeroUsize>,
    pub max_sessions: Option<NonZeroUsize>,
    pub read_only: bool,
    pub scripts: ScriptLimits,
    #[serde(deserialize_with = "read_separately")]
    pub backends: Vec<Section>,
}

/// Leaves `backends` among the keys that an error message lists.
fn read_separately<'de, D: Deserializer<'de>>(_: D) -> Result<Vec<Section>, D::Error> {
    Ok(Vec::new())
}

/// One `[backends.NAME]`.
#[derive(Default)]
pub struct Section {
    pub name: String,
    /// None for a built-in backend.
    pub target: Option<Target>,
    pub keys: Keys,
    pub settings: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Keys {
    pub enabled: Option<bool>,
    pub prefix: Option<String>,
    pub start_seconds: Option<Seconds>,
    pub hang_seconds: Option<Seconds>,
    pub allow: Option<Vec<String>>,
    pub hide: Vec<String>,
    pub search_only: bool,
    pub env: BTreeMap<String, String>,
    command: Option<PathBuf>,
    args: Vec<String>,
    cwd: Option<PathBuf>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
}

const COMMON_KEYS: [&str; 7] =
    ["enabled", "prefix", "start_seconds", "hang_seconds", "allow", "hide", "search_only"];
const COMMAND_KEYS: [&str; 4] = ["command", "args", "env", "cwd"];
const URL_KEYS: [&str; 2] = ["url", "headers"];

/// The keys of a built-in backend beyond the common ones.
fn built_in_keys() -> Vec<String> {
    let settings = serde_json::json!(Settings::default());
    settings.as_object().into_iter().flat_map(|all| all.keys().cloned()).chain(["env".into()]).collect()
}

pub fn read(path: &Path) -> Result<File> {
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read the config {}", path.display()))?;
    Source { path, text: &text }.parse()
}

struct Source<'a> {
    path: &'a Path,
    text: &'a str,
}

impl<'a> Source<'a> {
    /// It never quotes the line, which may hold a secret.
    fn mistake(&self, span: Option<Range<usize>>, key: &str, problem: &str) -> Error {
        let before = &self.text.as_bytes()[..span.map_or(0, |span| span.start).min(self.text.len())];
        let line = 1 + before.iter().filter(|byte| **byte == b'\n').count();
        let key = if key.is_empty() { String::new() } else { format!("`{key}`: ") };
        anyhow!("{}, line {line}: {key}{problem}", self.path.display())
    }

    fn syntax_mistake(&self, error: &toml::de::Error) -> Error {
        let before = error.span().and_then(|span| self.text.get(..span.start)).unwrap_or_default();
        let line =
            self.text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
        let key = line.trim_start().split(|c| !(is_name_character(c) || c == '.')).next().unwrap_or_default();
        self.mistake(error.span(), key, error.message())
    }

    fn decode<T: DeserializeOwned>(&self, table: Spanned<DeTable<'a>>, within: &str) -> Result<T> {
        serde_path_to_error::deserialize(toml::Deserializer::from(table)).map_err(|error| {
            self.mistake(error.inner().span(), &format!("{within}{}", error.path()), error.inner().message())
        })
    }

    fn table(&self, value: Spanned<DeValue<'a>>, key: &str) -> Result<Spanned<DeTable<'a>>> {
        let span = value.span();
        match value.into_inner() {
            DeValue::Table(table) => Ok(Spanned::new(span, table)),
            _ => Err(self.mistake(Some(span), key, "expected a section, as in [backends.NAME]")),
        }
    }

    /// A relative path starts from the config's folder, and `~` is the user's home.
    fn resolve(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.path.parent().unwrap_or(Path::new("")).join(path),
        }
    }

    fn parse(&self) -> Result<File> {
        let mut document = DeTable::parse(self.text).map_err(|error| self.syntax_mistake(&error))?;
        let backends = document.get_mut().remove("backends");
        let mut file: File = self.decode(document, "")?;
        for folder in [&mut file.workspace, &mut file.state].into_iter().flatten() {
            *folder = self.resolve(folder);
        }
        if let Some(backends) = backends {
            let mut sections: Vec<_> = self.table(backends, "backends")?.into_inner().into_iter().collect();
            sections.sort_by_key(|(name, _)| name.span().start);
            for (name, section) in sections {
                file.backends.push(self.section(name.get_ref(), name.span(), section)?);
            }
        }
        Ok(file)
    }

    fn section(&self, name: &str, span: Range<usize>, section: Spanned<DeValue<'a>>) -> Result<Section> {
        let within = format!("backends.{name}");
        let mut table = self.table(section, &within)?;
        let spans: BTreeMap<String, _> =
            table.get_ref().keys().map(|key| (key.get_ref().to_string(), key.span())).collect();
        let blame = |key: &str, problem: &str| match spans.get(key) {
            Some(span) => self.mistake(Some(span.clone()), &format!("{within}.{key}"), problem),
            None => self.mistake(Some(span.clone()), &within, problem),
        };
        check_keys(name, &spans.keys().map(String::as_str).collect::<Vec<_>>())
            .map_err(|(key, problem)| blame(key, &problem))?;
        let mut keys: Keys = self.decode(table.clone(), &format!("{within}."))?;
        for key in COMMON_KEYS.iter().chain(&COMMAND_KEYS).chain(&URL_KEYS) {
            table.get_mut().remove(*key);
        }
        let mut settings: Settings = self.decode(table, &format!("{within}."))?;
        for path in settings.read.iter_mut().chain(&mut settings.write) {
            *path = self.resolve(path);
        }
        if name.is_empty() || !name.chars().all(is_name_character) {
            return Err(blame("", "a backend's name may have only letters, digits, `_` and `-`"));
        }
        check_prefix(keys.prefix.as_deref().unwrap_or(name)).map_err(|problem| blame("prefix", &problem))?;
        let target = match (keys.command.take(), keys.url.take()) {
            (Some(program), _) if program.as_os_str().is_empty() => {
                return Err(blame("command", "it is empty"));
            }
            (Some(program), _) => Some(Target::Command(Launch {
                // A bare name is looked up on PATH.
                program: if program.components().count() > 1 { self.resolve(&program) } else { program },
                args: keys.args.iter().map(Into::into).collect(),
                env: keys.env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
                cwd: keys.cwd.as_deref().map(|folder| self.resolve(folder)),
            })),
            (None, Some(url)) => Some(Target::Url {
                url: parse_url(&url)
                    .ok_or_else(|| blame("url", "expected a URL such as \"http://127.0.0.1:13337/mcp\""))?,
                headers: parse_headers(&keys.headers).map_err(|problem| blame("headers", &problem))?,
            }),
            (None, None) => None,
        };
        Ok(Section { name: name.to_owned(), target, keys, settings })
    }
}

/// The error is the key to blame, empty for the section itself, and the problem.
fn check_keys<'k>(name: &str, keys: &[&'k str]) -> Result<(), (&'k str, String)> {
    let built_in_keys = built_in_keys();
    let built_in_keys: Vec<&str> = built_in_keys.iter().map(String::as_str).collect();
    let known = [&COMMON_KEYS[..], &COMMAND_KEYS, &URL_KEYS, &built_in_keys].concat();
    let (kind, allowed) = match (keys.contains(&"command"), keys.contains(&"url")) {
        (true, _) => ("a backend with `command`", &COMMAND_KEYS[..]),
        (false, true) => ("a backend with `url`", &URL_KEYS[..]),
        (false, false) => ("a built-in backend", &built_in_keys[..]),
    };
    let allowed = [allowed, &COMMON_KEYS].concat();
    if let Some(key) = keys.iter().find(|key| !known.contains(key)) {
        return Err((key, format!("unknown key.{} See docs/configuration.md.", did_you_mean(key, known))));
    }
    if !keys.contains(&"command") && !keys.contains(&"url") && built_in::find(name).is_none() {
        let hint = did_you_mean(name, built_in::names());
        return Err(("", format!("it is not a built-in backend, so it needs `command` or `url`.{hint}")));
    }
    match keys.iter().find(|key| !allowed.contains(key)) {
        Some(key) => Err((key, format!("{kind} takes only {}", allowed.join(", ")))),
        None => Ok(()),
    }
}

fn check_prefix(prefix: &str) -> Result<(), String> {
    if prefix == OWN_PREFIX {
        Err(format!("the prefix `{OWN_PREFIX}` is regate's own; set another `prefix`"))
    } else if prefix.len() > MAX_PREFIX_LENGTH || !prefix.chars().all(is_name_character) {
        Err(format!("a `prefix` is at most {MAX_PREFIX_LENGTH} letters, digits, `_` and `-`"))
    } else {
        Ok(())
    }
}

fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn parse_headers(headers: &BTreeMap<String, String>) -> Result<HeaderMap, String> {
    let parse = |name: &str, value: &str| {
        let mut value = HeaderValue::from_str(value.trim()).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name.trim()).ok()?, value))
    };
    let invalid = |name| format!("`{name}` is not a valid HTTP header, or its value has a line break");
    headers.iter().map(|(name, value)| parse(name, value).ok_or_else(|| invalid(name))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::{self, seeded};

    use super::*;

    fn parse(text: &str) -> Result<File> {
        Source { path: Path::new("/etc/regate.toml"), text }.parse()
    }

    #[test]
    fn a_mistake_names_its_line_and_key() {
        for (text, expected) in [
            ("\nprot = 1", "line 2: `prot`: unknown field"),
            ("port = 70000", "line 1: `port`: invalid value"),
            ("\n\nport = 31 00", "line 3: `port`: "),
            ("job_after_seconds = -1", "line 1: `job_after_seconds`: expected a number of seconds"),
            ("max_calls = 0", "line 1: `max_calls`: "),
            ("backends = 1", "line 1: `backends`: expected a section"),
            (
                "[backends.a]\ncomand = 'x'",
                "line 2: `backends.a.comand`: unknown key. Did you mean \"command\"?",
            ),
            ("[backends.a]\ncommand = 'x'\nargs = [\n'a',\n1]", "line 5: `backends.a.args[1]`: invalid type"),
            (
                "[backends.a]\ncommand = 'x'\nurl = 'http://b'",
                "line 3: `backends.a.url`: a backend with `command`",
            ),
            ("[backends.a]\ncommand = 'x'\nnetwork = false", "line 3: `backends.a.network`: a backend with"),
            ("[backends.a]\nurl = 'localhost:80'", "line 2: `backends.a.url`: expected a URL"),
            (
                "[backends.a]\nurl = 'http://b'\nheaders = { 'a b' = 'c' }",
                "line 3: `backends.a.headers`: `a b`",
            ),
            ("\n[backends.shel]\nenabled = false", "line 2: `backends.shel`: it is not a built-in"),
            ("[backends.shell]\n\nnetwork = 'yes'", "line 3: `backends.shell.network`: invalid type"),
            ("[backends.shell]\nprefix = 'a.b'", "line 2: `backends.shell.prefix`: a `prefix` is"),
            ("[backends.gateway]\ncommand = 'x'", "line 1: `backends.gateway`: the prefix `gateway` is"),
        ] {
            let error = parse(text).err().unwrap_or_else(|| panic!("accepted: {text}")).to_string();
            assert!(error.starts_with(&format!("/etc/regate.toml, {expected}")), "{text}\n{error}");
        }
    }

    #[test]
    fn a_windows_file_is_read_in_its_order_with_paths_from_its_folder() {
        let text = "\u{feff}[backends.z]\r\ncommand = './z'\r\n[backends.shell]\r\nread = ['sigs']\r\n";
        let sections = parse(text).unwrap().backends;
        assert!(
            matches!(&sections[0].target, Some(Target::Command(launch)) if launch.program == Path::new("/etc/z"))
        );
        assert_eq!(sections[1].settings.read, [Path::new("/etc/sigs")]);
    }

    #[test]
    fn damaged_configs_are_read_or_blamed_on_a_line() {
        let samples = [
            "port = 3100\nstate = '~/s'\njob_after_seconds = 1.5\nallowed_hosts = ['a']\n[scripts]\n",
            "[backends.a]\ncommand = './x'\nargs = ['y']\nenv = { K = \"v\" }\n[backends.shell]\nread = ['z']",
            "[backends.b]\r\nurl = 'http://127.0.0.1:1/mcp'\r\nheaders = { A = 'b' }\r\nprefix = ''",
        ];
        assert!(samples.iter().all(|sample| parse(sample).is_ok()));
        proptest!(seeded(500), |(text in damage::text(&samples))| {
            let refusal = parse(&text).err().map(|error| error.to_string());
            prop_assert!(refusal.is_none_or(|refusal| refusal.starts_with("/etc/regate.toml, line ")));
        });
    }
}
