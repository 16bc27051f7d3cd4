//! Named scripts: those that ship, and the user's, one file each in the state folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use regate_kit::text::did_you_mean;
use serde::{Deserialize, Serialize};

use crate::catalogue::names::is_name_character;

const FORMAT: u32 = 1;
const LONGEST_NAME: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 1000;
const MAX_CODE_BYTES: usize = 256 << 10;

/// The comment that starts each is its description.
const SHIPPED: [(&str, &str); 4] = [
    ("audit_calls", include_str!("../../skills/audit_calls.js")),
    ("compare_decompilers", include_str!("../../skills/compare_decompilers.js")),
    ("decode_strings", include_str!("../../skills/decode_strings.js")),
    ("who_reaches", include_str!("../../skills/who_reaches.js")),
];

#[derive(Serialize, Deserialize)]
pub struct Skill {
    pub description: String,
    pub code: String,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    skill: T,
}

/// Its methods block on the disk.
#[derive(Clone)]
pub struct Skills {
    folder: PathBuf,
}

fn tidy(name: &str) -> Result<String> {
    let name = name.trim().to_lowercase();
    let is_valid = (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_name_character);
    ensure!(is_valid, "A skill's `name` is 1 to {LONGEST_NAME} letters, digits, `_` and `-`.");
    Ok(name)
}

fn shipped(name: &str) -> Option<Skill> {
    let (_, code) = SHIPPED.iter().find(|(own, _)| *own == name)?;
    let description = Vec::from_iter(code.lines().map_while(|line| line.strip_prefix("// "))).join(" ");
    Some(Skill { description, code: (*code).into() })
}

fn decode(text: &str) -> Result<Skill> {
    let Stored { format, skill } =
        serde_json::from_str::<Stored<serde_json::Value>>(text.trim_start_matches('\u{feff}'))?;
    ensure!(format <= FORMAT, "it has format {format}, which needs a newer regate");
    Ok(serde_json::from_value(skill)?)
}

impl Skills {
    pub fn new(state: &Path) -> Self {
        Self { folder: state.join("skills") }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json"))
    }

    fn names(&self) -> BTreeSet<String> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let saved =
            files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
        saved.chain(SHIPPED.map(|(name, _)| name.to_owned())).collect()
    }

    fn unknown(&self, name: &str) -> anyhow::Error {
        let hint = did_you_mean(name, self.names());
        anyhow!("There is no skill `{name}`.{hint} gateway__skills lists them.")
    }

    /// Names and descriptions. A damaged file is shown as such among the others.
    pub fn list(&self) -> Vec<(String, String)> {
        let describe =
            |name: &str| self.get(name).map_or_else(|error| format!("{error:#}"), |skill| skill.description);
        self.names().into_iter().map(|name| (name.clone(), describe(&name))).collect()
    }

    /// The user's wins over a shipped one, so that a new version of regate never hides it.
    pub fn get(&self, name: &str) -> Result<Skill> {
        let name = tidy(name)?;
        let path = self.path(&name);
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                shipped(&name).ok_or_else(|| self.unknown(&name))
            }
            read => read
                .map_err(Into::into)
                .and_then(|text| decode(&text))
                .with_context(|| format!("Cannot read {}", path.display())),
        }
    }

    /// Writes it whole or not at all.
    pub fn save(&self, name: &str, skill: &Skill, overwrite: bool) -> Result<()> {
        let name = tidy(name)?;
        ensure!(
            skill.description.len() <= MAX_DESCRIPTION_BYTES,
            "A `description` has at most {MAX_DESCRIPTION_BYTES} bytes."
        );
        ensure!(
            skill.code.len() <= MAX_CODE_BYTES,
            "A skill's `code` has at most {} KB.",
            MAX_CODE_BYTES >> 10
        );
        let taken =
            || anyhow!("There is already a skill `{name}`. Choose another name, or pass overwrite=true.");
        ensure!(overwrite || shipped(&name).is_none(), taken());
        let write = || -> std::io::Result<()> {
            fs::create_dir_all(&self.folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            draft.write_all(&serde_json::to_vec_pretty(&Stored { format: FORMAT, skill })?)?;
            draft.as_file().sync_all()?;
            if overwrite {
                draft.persist(self.path(&name))
            } else {
                draft.persist_noclobber(self.path(&name))
            }?;
            File::open(&self.folder)?.sync_all()
        };
        match write() {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(taken()),
            written => written.with_context(|| format!("Cannot save in {}", self.folder.display())),
        }
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        let name = tidy(name)?;
        match fs::remove_file(self.path(&name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => match shipped(&name) {
                Some(_) => bail!(
                    "`{name}` is part of regate. It can be replaced by saving over it, but not deleted."
                ),
                None => Err(self.unknown(&name)),
            },
            removed => removed.with_context(|| format!("Cannot delete `{name}`")),
        }
    }
}
