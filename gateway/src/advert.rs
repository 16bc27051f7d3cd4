//! How the command line finds the running server: a file in the state folder.
//!
//! It counts only while its writer holds a lock on it, so the token never goes to whatever has taken
//! the port of a server that died.

use std::fs::{File, TryLockError};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Places;

const NAME: &str = "server.json";

#[derive(Serialize, Deserialize)]
pub struct Advert {
    pub url: String,
    pub workspace: PathBuf,
}

/// How this machine reaches a server that listens on `address`.
pub fn url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("http://{address}/mcp")
}

/// It holds for as long as the file is kept. Of two servers with one state folder, the first is found.
pub fn publish(places: &Places, address: SocketAddr) -> Option<File> {
    let file = File::options().write(true).create(true).truncate(false).open(places.state.join(NAME)).ok()?;
    file.try_lock().ok()?;
    file.set_len(0).ok()?;
    let advert = Advert { url: url(address), workspace: places.workspace.clone() };
    serde_json::to_writer(&file, &advert).ok()?;
    Some(file)
}

pub fn find(state: &Path) -> Option<Advert> {
    let file = File::open(state.join(NAME)).ok()?;
    let is_held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    is_held.then(|| serde_json::from_reader(file).ok())?
}
