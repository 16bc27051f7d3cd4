//! Where functions and data are.

use regate_image::{Address, Arch};
use regate_kit::{Result, bail, ensure, text};
use regate_notebook::{Entry, Key, Kind};
use regate_program::AddressSpace;

use super::batch::Batch;
use super::{Edit, required};
use crate::listing::is_thumb;

impl Batch<'_> {
    /// A pointer to Thumb code is odd.
    pub fn without_thumb_bit(&self, address: Address) -> Address {
        let Some(program) = self.loaded() else { return address };
        let (even, thumb) = program.image().target.code_address(address);
        if thumb && self.is_function(even) { even } else { address }
    }

    pub fn is_function(&self, address: Address) -> bool {
        match self.draft.get(&Key::at(Kind::Function, address)) {
            Some(Entry::Function { defined, .. }) => *defined,
            _ => self.loaded().is_some_and(|program| program.analysis().function_at(address).is_some()),
        }
    }

    /// Accepts a function that only another engine found, but not the middle of one of ours.
    pub fn function_entry(&self, address: Address) -> Result<Address> {
        let address = self.without_thumb_bit(address);
        let Some(program) = self.loaded().filter(|_| !self.is_function(address)) else { return Ok(address) };
        if let Some(around) = program.analysis().function_containing(address) {
            let around = self.describe(around.entry);
            bail!(
                "{address} is not where a function starts, but in {around}. Give its entry, or define a function first."
            );
        }
        let image = program.image();
        ensure!(
            image.is_code(address) || image.import_at(address).is_some(),
            "{address} is data; the op `data` types it."
        );
        Ok(address)
    }

    pub(super) fn function_edit(&mut self, given: Address, edit: &Edit) -> Result<()> {
        let (address, is_odd) =
            self.loaded().map_or((given, false), |program| program.image().target.code_address(given));
        if edit.remove {
            return self.remove(Key::at(Kind::Function, address));
        }
        let is_arm = self.loaded().is_none_or(|program| program.image().target.arch == Arch::Arm);
        let thumb = match edit.ctype.as_deref().unwrap_or_default().trim().to_lowercase().as_str() {
            "" => is_odd || self.loaded().is_some_and(|program| is_thumb(program, address)),
            mode @ ("arm" | "thumb") if is_arm => mode == "thumb",
            _ => bail!(
                "its `type` is only for ARM code, to say arm or thumb. The op `prototype` sets a C type."
            ),
        };
        if let Some(program) = self.loaded() {
            ensure!(program.image().is_code(address), "{address} is not in an executable part of the file.");
            let alignment = match program.image().target.arch {
                Arch::X86 | Arch::X86_64 | Arch::Other { .. } => 1,
                Arch::RiscV32 | Arch::RiscV64 => 2,
                _ if thumb => 2,
                _ => 4,
            };
            ensure!(
                address.0.is_multiple_of(alignment),
                "instructions start at multiples of {alignment}, and {address} is none."
            );
        }
        self.ensure_no_data_in(address, 1, None)?;
        self.draft.put(Entry::Function { address, defined: true, thumb });
        self.also_rename(address, edit)
    }

    pub(super) fn data_edit(&mut self, address: Address, edit: &Edit) -> Result<()> {
        if edit.remove {
            return self.remove(Key::at(Kind::Data, address));
        }
        self.define_data(address, required(&edit.ctype, "type")?)?;
        if self.draft.get(&Key::at(Kind::Function, address)).is_some() && self.is_function(address) {
            self.draft.remove(&Key::at(Kind::Function, address));
        }
        self.also_rename(address, edit)
    }

    pub fn define_data(&mut self, address: Address, ctype: &str) -> Result<()> {
        let types = self.types()?;
        let ctype = types.parse_type(ctype)?;
        let size = types.layout(&ctype)?.size;
        ensure!(size > 0, "`{ctype}` is empty; give an array its length.");
        let last = address.0.checked_add(size - 1).map(Address);
        let is_mapped =
            last.is_some_and(|last| self.program().is_ok_and(|program| program.image().is_mapped(last)));
        ensure!(
            is_mapped,
            "`{ctype}` takes {}, which at {address} runs past mapped memory.",
            text::size(size)
        );
        self.ensure_no_data_in(address, size, Some(address))?;
        self.draft.put(Entry::Data { address, ctype: Some(ctype.to_string()), size });
        Ok(())
    }

    fn ensure_no_data_in(&self, start: Address, length: u64, replaced: Option<Address>) -> Result<()> {
        let mut before_end = self.draft.within(Kind::Data, Address(0)..start + length).rev();
        let nearest = before_end.find_map(|entry| match entry {
            Entry::Data { address, ctype: Some(ctype), size } if Some(*address) != replaced => {
                Some((*address, ctype, *size))
            }
            _ => None,
        });
        match nearest.filter(|(address, _, size)| *address + *size > start) {
            Some((address, ctype, _)) => {
                bail!("{start} would overlap the `{ctype}` at {address}. Undefine that first.")
            }
            None => Ok(()),
        }
    }

    pub(super) fn undefine_edit(&mut self, address: Address, edit: &Edit) -> Result<()> {
        let address = self.without_thumb_bit(address);
        let (data, function) = (Key::at(Kind::Data, address), Key::at(Kind::Function, address));
        if edit.remove {
            return self.remove(if self.draft.get(&data).is_some() { data } else { function });
        }
        let is_string = self.loaded().is_some_and(|program| program.analysis().string_at(address).is_some());
        if self.draft.data_type(address).is_some() {
            self.draft.remove(&data);
        } else if self.is_function(address) || self.draft.get(&function).is_some() || self.loaded().is_none()
        {
            self.draft.put(Entry::Function { address, defined: false, thumb: false });
        } else if is_string || self.draft.get(&data).is_some() {
            self.draft.put(Entry::Data { address, ctype: None, size: 0 });
        } else if self.program()?.image().is_code(address) {
            // Another engine may see a function here.
            self.notes.push(format!("the native engine has no function that starts at {address}."));
            self.draft.put(Entry::Function { address, defined: false, thumb: false });
        } else {
            bail!("no function, string or typed data starts at {address}.");
        }
        Ok(())
    }
}
