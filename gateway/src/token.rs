//! The bearer token.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::text::{random_id, shell_quoted};

const VARIABLE: &str = "REGATE_TOKEN";

pub struct Token {
    pub value: String,
    /// Shell text that expands to the token inside double quotes, so that it need never be printed.
    pub expansion: String,
}

/// `REGATE_TOKEN`, or else `<state>/token`, which is made at first start.
pub fn load(state: &Path) -> Result<Token> {
    if let Some(value) = given() {
        return Ok(Token { value: checked(&value).context(VARIABLE)?, expansion: format!("${VARIABLE}") });
    }
    let path = state.join("token");
    let value = read_or_create(state, &path)
        .with_context(|| format!("cannot use the token in {}", path.display()))?;
    Ok(Token { value, expansion: format!("$(cat {})", shell_quoted(&path.to_string_lossy())) })
}

/// The same for a client, which makes none. With no `state`, only the variable counts.
pub fn existing(state: Option<&Path>) -> Result<Option<String>> {
    match state.filter(|state| state.join("token").exists()) {
        Some(state) => Ok(Some(load(state)?.value)),
        None => given().map(|value| checked(&value).context(VARIABLE)).transpose(),
    }
}

fn given() -> Option<String> {
    let value = std::env::var_os(VARIABLE)?.to_string_lossy().into_owned();
    Some(value).filter(|value| !value.trim().is_empty())
}

fn read_or_create(folder: &Path, path: &Path) -> Result<String> {
    if !path.exists() {
        // Private from its creation, and whole before it has its name. Of two first starts, one wins.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(random_id::<32>().as_bytes())?;
        file.as_file().sync_all()?;
        if let Err(failure) = file.persist_noclobber(path) {
            ensure!(failure.error.kind() == ErrorKind::AlreadyExists, failure.error);
        }
    }
    if fs::metadata(path)?.permissions().mode() & 0o077 != 0 {
        fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
    }
    checked(&fs::read_to_string(path)?).context("delete the file to get a new one")
}

fn checked(text: &str) -> Result<String> {
    let token = text.trim();
    let printable = token.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    ensure!(!token.is_empty() && printable, "a token must be printable ASCII, and not empty");
    Ok(token.to_owned())
}
