//! `binaries` and `upload`: what is in the workspace.

use std::fmt;
use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use regate_image::{IDENTIFY_BYTES, identify};
use regate_kit::{Call, Effect, Filter, Page, Paging, Result, Tool, WorkspacePath, anyhow, ensure, text};
use regate_program::BinaryId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Native;

pub fn binaries_tool() -> Tool<Native> {
    let description =
        "List the workspace's files and what each is. Other tools take such a path as `binary`.";
    Tool::new("binaries", description, Effect::Reads, binaries)
}

pub fn upload_tool() -> Tool<Native> {
    Tool::new("upload", "Write base64 to a file in the workspace.", Effect::Overwrites, upload)
}

#[derive(Deserialize, JsonSchema)]
struct BinariesArguments {
    #[serde(default)]
    filter: Filter,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
struct FileRow {
    path: String,
    size: u64,
    description: String,
    /// Whether it is in memory.
    loaded: bool,
}

impl fmt::Display for FileRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {}  {}", text::one_line(&self.path), text::size(self.size), self.description)
    }
}

fn binaries(native: &Native, call: &Call, arguments: BinariesArguments) -> Result<Page<FileRow>> {
    let workspace = native.library.workspace();
    let mut files = workspace.files();
    let empty = files.is_empty().then(|| {
        format!(
            "the workspace is empty. Copy a binary into {}, or use native__upload.",
            workspace.root().display()
        )
    });
    files.retain(|path| arguments.filter.matches(&path.relative().to_string_lossy()));
    let page = Page::of(files, arguments.paging, call.budget(), |path| {
        let (size, description) = peek(native, &path).unwrap_or_else(|error| (0, format!("{error:#}")));
        let loaded = native.library.holds(&path);
        FileRow { path: path.relative().to_string_lossy().into(), size, description, loaded }
    });
    Ok(page.noting(empty))
}

fn peek(native: &Native, path: &WorkspacePath) -> Result<(u64, String)> {
    let file = native.library.workspace().open(path)?;
    let (size, mut head) = (file.metadata()?.len(), Vec::new());
    file.take(IDENTIFY_BYTES as u64).read_to_end(&mut head)?;
    Ok((size, identify(&head)))
}

#[derive(Deserialize, JsonSchema)]
struct UploadArguments {
    path: String,
    base64: String,
    #[serde(default)]
    overwrite: bool,
}

#[derive(Serialize, JsonSchema)]
struct Uploaded {
    path: String,
    size: u64,
    sha256: String,
    description: String,
}

impl fmt::Display for Uploaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Wrote {}: {} bytes, {}, sha256 {}", self.path, self.size, self.description, self.sha256)
    }
}

fn upload(native: &Native, _: &Call, arguments: UploadArguments) -> Result<Uploaded> {
    let workspace = native.library.workspace();
    let path = workspace.destination(&arguments.path)?;
    let bytes = decode(&arguments.base64)?;
    // Not executable: a sample should run only when someone decides that it does.
    workspace.write(&path, &bytes, 0o666, arguments.overwrite)?;
    let description = identify(&bytes[..bytes.len().min(IDENTIFY_BYTES)]);
    let sha256 = BinaryId::of(&bytes).to_string();
    Ok(Uploaded { path: path.to_string(), size: bytes.len() as u64, sha256, description })
}

/// Either alphabet, wrapped or not, padded or not, or a `data:` URL.
fn decode(given: &str) -> Result<Vec<u8>> {
    let payload = given.split_once(";base64,").map_or(given, |(_, payload)| payload);
    let unpadded = payload.trim_end_matches(|end: char| end == '=' || end.is_whitespace());
    let symbols = unpadded.bytes().filter(|byte| !byte.is_ascii_whitespace());
    let standard = Vec::from_iter(symbols.map(|byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => other,
    }));
    ensure!(!standard.is_empty(), "`base64` is empty.");
    STANDARD_NO_PAD.decode(standard).map_err(|error| anyhow!("`base64` is damaged or cut short: {error}"))
}
