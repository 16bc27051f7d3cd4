//! `server`: a team's Ghidra Server.
//!
//! Opening a file puts the binary that it was made from into the workspace, and makes the server's
//! program that binary's analysis. So every engine works on it, and a check-in carries the notebook.

mod link;
mod url;

use std::fmt;

use regate_kit::{Call, Explain, Page, Paging, Result, ensure, text};
use regate_program::BinaryId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::link::Link;
pub use self::link::Servers;
use self::url::Url;
use super::export;
use crate::Ghidra;
use crate::open::Need;
use crate::store::{Choice, PACKED, Record, Summary};
use crate::subject::Subject;

/// The name under which the binary behind a program is handed over.
const ORIGINAL: &str = "original";

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Connect,
    List,
    Create,
    Open,
    Checkout,
    Checkin,
    Release,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    action: Action,
    /// ghidra://host[:port]/repository/file
    url: String,
    user: Option<String>,
    password: Option<String>,
    binary: Option<String>,
    comment: Option<String>,
    #[serde(default)]
    exclusive: bool,
    #[serde(default)]
    overwrite: bool,
    #[serde(default)]
    offset: usize,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Item {
    /// Below the server.
    path: String,
    /// `repository`, or a file's content type.
    kind: String,
    version: Option<u32>,
    checked_out_by: Vec<String>,
    /// The file in the workspace.
    binary: Option<String>,
}

#[derive(Deserialize)]
struct Download {
    version: u32,
    #[serde(flatten)]
    summary: Summary,
}

pub fn server(ghidra: &Ghidra, call: &Call, mut arguments: Arguments) -> Result<Page<Item>> {
    let (url, action) = (Url::parse(&arguments.url)?, arguments.action);
    let is_about_file = !matches!(action, Action::Connect | Action::List | Action::Create);
    ensure!(
        !is_about_file || url.file_name().is_some(),
        "`url` must name a file: ghidra://host/repository/file."
    );
    ensure!(
        action != Action::Create || (url.repository.is_some() && url.path == "/"),
        "`url` must name just a repository."
    );
    let link = Link::new(ghidra, call, &url, arguments.user.take(), arguments.password.take())?;
    let file = |version, binary| {
        let path = format!("{}{}", url.repository.as_deref().unwrap_or_default(), url.path);
        vec![Item { path, kind: "Program".into(), version: Some(version), binary, ..Item::default() }]
    };
    let (items, note) = match action {
        Action::Connect => {
            (link.request(call, "connect", json!({}))?, Some("connected. Later calls need no login.".into()))
        }
        Action::List => (link.request(call, "list", json!({}))?, None),
        Action::Create => (link.request(call, "create", json!({}))?, Some("created the repository.".into())),
        Action::Release => {
            (file(link.request(call, "release", json!({}))?, None), Some("the checkout is released.".into()))
        }
        Action::Open | Action::Checkout => {
            let (version, binary) = download(ghidra, call, &link, &url, &arguments)?;
            (
                file(version, Some(binary)),
                Some("every engine can use the binary, and Ghidra shows the server's work on it.".into()),
            )
        }
        Action::Checkin => {
            let (version, binary, warnings) = check_in(ghidra, call, &link, &url, &arguments)?;
            let note =
                format!("checked in. It stays checked out until `release`. {}", text::list(warnings, 3));
            (file(version, Some(binary)), Some(note.trim().to_owned()))
        }
    };
    let paging = Paging { offset: arguments.offset, limit: None };
    Ok(Page::of(items, paging, call.budget(), |item| item).noting(note))
}

fn download(
    ghidra: &Ghidra,
    call: &Call,
    link: &Link,
    url: &Url,
    arguments: &Arguments,
) -> Result<(u32, String)> {
    let workspace = ghidra.library.workspace();
    let destination =
        workspace.destination(arguments.binary.as_deref().or(url.file_name()).unwrap_or_default())?;
    let handover = link.jvm.handover()?;
    let (output, original) = (handover.path(PACKED), handover.path(ORIGINAL));
    let action = if arguments.action == Action::Checkout { "checkout" } else { "open" };
    let request = json!({ "output": output, "original": original, "exclusive": arguments.exclusive });
    let Download { version, summary } = link.request(call, action, request)?;
    // A program that was made by hand has no file behind it, and stands for itself.
    let bytes = handover.read(if original.exists() { ORIGINAL } else { PACKED })?;
    let path = destination.to_string();
    let is_there = workspace.absolute(&destination).exists()
        && ghidra.library.binary(&path)?.id() == BinaryId::of(&bytes);
    if !is_there {
        workspace.write(&destination, &bytes, 0o666, arguments.overwrite)?;
    }
    let choice = Choice { server: Some(url.to_string()), ..Choice::default() };
    let subject = Subject::new(ghidra.library.binary(&path)?, choice);
    ensure!(
        arguments.overwrite || !ghidra.store.get(&subject.key)?.is_some_and(|stored| stored.record.scripted),
        "Scripts have changed the earlier copy of this file. Check that in, or pass overwrite=true to lose the changes."
    );
    let record =
        Record { path: path.clone(), summary, scripted: false, upstream: Some((url.to_string(), version)) };
    ghidra.store.put(&subject.key, &handover, &record)?;
    ghidra.store.choose(subject.binary.id(), &subject.choice)?;
    subject.binary.withdraw_ghidra_seeds();
    Ok((version, path))
}

fn check_in(
    ghidra: &Ghidra,
    call: &Call,
    link: &Link,
    url: &Url,
    arguments: &Arguments,
) -> Result<(u32, String, Vec<String>)> {
    let comment = arguments.comment.as_deref().filter(|comment| !comment.trim().is_empty());
    let comment = comment.context("Give a `comment` that tells the team what changed.")?;
    let binary = arguments.binary.as_deref().or(url.file_name()).unwrap_or_default();
    ghidra.with(call, binary, Need::Analysis, |view| {
        let record = &view.stored.context("an analysed program is stored")?.record;
        let (bytes, warnings) = export::pack(view)?;
        let handover = link.jvm.handover()?;
        let edited = handover.give(PACKED, &bytes)?;
        let based_on =
            record.upstream.as_ref().filter(|(own, _)| *own == url.to_string()).map(|(_, version)| version);
        let version = link.request(
            call,
            "checkin",
            json!({ "edited": edited, "version": based_on, "comment": comment }),
        )?;
        let record = Record { scripted: false, upstream: Some((url.to_string(), version)), ..record.clone() };
        ghidra.store.describe(&view.subject.key, &record)?;
        Ok((version, view.subject.binary.path().to_string(), warnings))
    })
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let holders = (!self.checked_out_by.is_empty())
            .then(|| format!("checked out by {}", self.checked_out_by.join(" and ")));
        let binary = self.binary.as_ref().map(|binary| format!("binary={}", text::quote(binary)));
        let details = [
            Some(self.kind.clone()),
            self.version.map(|version| format!("version {version}")),
            holders,
            binary,
        ];
        f.write_str(&text::one_line(&format!(
            "{}: {}",
            self.path,
            text::list(details.into_iter().flatten(), 4)
        )))
    }
}
