//! Resolves `at`: by the native engine's names first, then by radare2's flags.

use std::collections::HashMap;
use std::sync::Arc;

use regate_image::Address;
use regate_kit::{Call, Result, bail, text};
use regate_notebook::{Entry, Key, Kind};
use regate_program::{AddressSpace, At};
use serde::Deserialize;

use crate::Radare;
use crate::load::Depth;
use crate::subject::Subject;

/// The file as radare2 alone sees it.
pub struct Layout {
    flags: HashMap<String, Address>,
    maps: Vec<Map>,
}

#[derive(Deserialize)]
struct Flag {
    name: String,
    addr: Address,
}

/// `to` is its last byte.
#[derive(Deserialize)]
pub struct Map {
    pub from: Address,
    pub to: Address,
}

pub struct Space<'a> {
    radare: &'a Radare,
    call: &'a Call,
    subject: &'a Subject,
}

impl Radare {
    /// It may start a process, so use it before a session and not within one.
    pub fn space<'a>(&'a self, call: &'a Call, subject: &'a Subject) -> Result<Space<'a>> {
        let space = Space { radare: self, call, subject };
        if subject.native().is_none() {
            space.layout()?;
        }
        Ok(space)
    }
}

impl Space<'_> {
    fn layout(&self) -> Result<Arc<Layout>> {
        let Self { radare, call, subject } = *self;
        radare.findings.of(subject.binary.id()).layout.get(
            call,
            subject.binary.notes().load_fingerprint(),
            || {
                radare.job(call, subject, Depth::Tables, |session| {
                    let flags = session.channel.json::<Vec<Flag>>("fj")?.into_iter();
                    let flags = flags.map(|flag| (flag.name, flag.addr)).collect();
                    Ok(Layout { flags, maps: session.channel.json("omj")? })
                })
            },
        )
    }

    pub fn resolve(&self, at: &At) -> Result<Address> {
        match self.subject.native().map(|program| program.resolve(at)) {
            Some(Ok(address)) => Ok(address),
            Some(Err(error)) => at.resolve(self).map_err(|_| error),
            None => at.resolve(self),
        }
    }

    /// How many bytes can be read from `address` on, up to `length`.
    pub fn readable(&self, address: Address, length: u64) -> Result<u64> {
        if let Some(program) = self.subject.native() {
            return Ok(program.image().read(address, length as usize).len() as u64);
        }
        let layout = self.layout()?;
        let holders = layout.maps.iter().filter(|map| (map.from..=map.to).contains(&address));
        Ok(holders.map(|map| (map.to - address).saturating_add(1).min(length)).max().unwrap_or(0))
    }

    /// The entry of the function that holds `address`: by the native engine, or else by radare2's analysis.
    pub fn function_around(&self, address: Address) -> Result<Option<Address>> {
        let native = self.subject.native();
        if let Some(function) = native.and_then(|program| program.function_around(address)) {
            return Ok(Some(function.entry));
        }
        if native.is_some() && self.radare.level(self.subject).is_none() {
            return Ok(None);
        }
        // In a format of radare2's own, a symbol spares the analysis.
        let is_symbol = |(name, flag): (&String, &Address)| {
            *flag == address && ["sym.", "method.", "entry", "main"].iter().any(|kind| name.starts_with(kind))
        };
        if native.is_none() && self.layout()?.flags.iter().any(is_symbol) {
            return Ok(Some(address));
        }
        Ok(self
            .radare
            .survey(self.call, self.subject)?
            .function_around(address)
            .map(|function| function.addr))
    }

    /// The entry of the function that `at` lies in.
    pub fn function(&self, at: &At) -> Result<Address> {
        let address = self.subject.code_address(self.resolve(at)?);
        let defined = self.subject.binary.notes().get(&Key::at(Kind::Function, address));
        match (self.function_around(address)?, self.subject.native()) {
            (Some(entry), _) => Ok(entry),
            (None, Some(program)) => Ok(program.function(&address.into())?.entry),
            (None, None) if matches!(defined, Some(Entry::Function { defined: false, .. })) => {
                bail!("The notebook says that {address} is no function.")
            }
            (None, None) => Ok(address),
        }
    }
}

impl AddressSpace for Space<'_> {
    fn is_mapped(&self, address: Address) -> bool {
        self.readable(address, 1).is_ok_and(|length| length == 1)
    }

    fn named(&self, name: &str) -> Result<Vec<Address>> {
        if let Some(address) = self.subject.binary.notes().address_of(name) {
            return Ok(vec![address]);
        }
        let flags = &self.layout()?.flags;
        let name = if name == "entry" { "entry0" } else { name };
        let flag =
            ["", "sym.", "sym.imp.", "obj."].iter().find_map(|prefix| flags.get(&format!("{prefix}{name}")));
        if flag.is_some() || !name.contains('.') || name.starts_with("fcn.") {
            return Ok(Vec::from_iter(flag.copied()));
        }
        // Analysis makes up names such as `sub.puts`, and a caller can only have one from its results.
        let survey = self.radare.findings.of(self.subject.binary.id()).survey.last();
        let named =
            survey.iter().flat_map(|survey| &survey.functions).filter(|function| function.name == name);
        Ok(named.map(|function| function.addr).collect())
    }

    fn hint_for_name(&self, name: &str) -> String {
        self.layout().map(|layout| text::did_you_mean(name, layout.flags.keys())).unwrap_or_default()
    }
}
