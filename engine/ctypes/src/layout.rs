//! Sizes, alignments and field offsets, by the rules of GCC and of MSVC.

use regate_image::Abi;

use crate::model::is_record_name;
use crate::{Body, Class, Error, Field, Layout, Record, Result, Type, Types, abi};

/// Far above any real type, and low enough that sums of bits cannot overflow.
const MAX_SIZE: u64 = 1 << 40;

impl Layout {
    fn new(size: u64, align: u64) -> Self {
        Self { size, align, required: 1 }
    }
}

fn bounded(size: Option<u64>) -> Result<u64> {
    size.filter(|size| *size <= MAX_SIZE).ok_or_else(|| Error::new("the type is larger than 1 TiB"))
}

impl Types {
    /// The size and alignment of a type, or why it has none.
    pub fn layout(&self, ctype: &Type) -> Result<Layout> {
        let pointer = self.target().pointer_size() as u64;
        match ctype {
            Type::Void | Type::Function(_) => {
                Err(Error::new(format!("`{ctype}` has no size; use a pointer to it")))
            }
            Type::Scalar(scalar) => Ok(Layout::new(scalar.size, abi::alignment(self.target(), *scalar))),
            Type::Pointer { .. } => Ok(Layout::new(pointer, pointer)),
            Type::Array { of, count } => {
                let element = self.layout(of)?;
                Ok(Layout { size: bounded(element.size.checked_mul(count.unwrap_or(0)))?, ..element })
            }
            Type::Named { name } => match self.get(name) {
                Some(found) => found.layout.ok_or_else(|| {
                    Error::new(format!(
                        "`{name}` has no size, being `{}`; use a pointer to it",
                        self.resolve(ctype)
                    ))
                }),
                None if is_record_name(name) => Err(Error::new(format!(
                    "`{name}` is not defined; declare its fields, or use a pointer to it"
                ))),
                None => Err(Error::unknown_type(name, None)),
            },
        }
    }

    /// Lays out `roots` and all they rest on. An error comes with the name of the definition at fault.
    /// `steps` counts the types that it looks at.
    pub(crate) fn lay_out(
        &mut self,
        roots: &[String],
        steps: &mut usize,
    ) -> std::result::Result<(), (String, String)> {
        let needs = self.sort_needs(roots.iter().map(String::as_str), steps);
        let needs =
            needs.map_err(|name| (name.to_owned(), format!("`{name}` contains itself; use a pointer")))?;
        let names: Vec<String> =
            needs.into_iter().filter(|need| need.size).map(|need| need.name.into()).collect();
        for name in names {
            let Some(mut body) = self.get(&name).map(|found| found.body.clone()) else { continue };
            let layout = match &mut body {
                Body::Record(record) => match self.lay_out_record(record) {
                    Ok(layout) => Some(layout),
                    Err(error) => return Err((name.clone(), format!("in `{name}`, {error}"))),
                },
                Body::Enum { base, .. } => self.layout(&Type::Scalar(*base)).ok(),
                Body::Typedef { ctype, aligned } => self.layout(ctype).ok().map(|layout| match *aligned {
                    Some(align) => Layout { align, required: align, ..layout },
                    None => layout,
                }),
                Body::Constant { .. } => None,
            };
            self.set_layout(&name, body, layout);
        }
        Ok(())
    }

    fn lay_out_record(&self, record: &mut Record) -> Result<Layout> {
        let target = self.target();
        let microsoft = target.abi == Abi::Windows;
        let mut placer = Placer {
            union: record.union,
            packed: record.packing.packed,
            pack: record.pack.filter(|pack| !microsoft || *pack <= target.pointer_size() as u64),
            unnamed_bit_fields_align: abi::unnamed_bit_fields_align(target),
            end: 0,
            align: 1,
            required: 1,
            unit: None,
        };
        for field in &mut record.fields {
            let in_field =
                |error| Error::new(format!("field `{}`: {error}", field.name.as_deref().unwrap_or("")));
            let layout = self.field_layout(field).map_err(in_field)?;
            let bit = if microsoft {
                placer.place_microsoft(field, layout)
            } else {
                placer.place_gcc(field, layout)
            };
            bounded(Some(placer.end / 8))?;
            (field.offset, field.size) = (bit / 8, layout.size);
            if let Some(bits) = &mut field.bits {
                bits.offset = bit % 8;
                field.size = (bits.offset + bits.width).div_ceil(8);
            }
        }
        let align = placer.align.max(record.packing.aligned.unwrap_or(1));
        let required = if record.packing.aligned.is_some() { align } else { placer.required };
        let size = if microsoft && placer.end == 0 {
            required.max(4)
        } else {
            placer.end.div_ceil(8).next_multiple_of(align)
        };
        Ok(Layout { size, align, required })
    }

    fn field_layout(&self, field: &Field) -> Result<Layout> {
        let layout = self.layout(&field.ctype)?;
        let Some(bits) = field.bits else { return Ok(layout) };
        if self.scalar_of(&field.ctype).is_none_or(|scalar| scalar.class == Class::Float) {
            Err(Error::new("a bit-field must be an integer"))
        } else if bits.width > layout.size * 8 {
            Err(Error::new(format!("{} bits do not fit `{}` on this target", bits.width, field.ctype)))
        } else {
            Ok(layout)
        }
    }
}

/// Places the fields of one record in turn. Each method gives the field's offset in bits.
struct Placer {
    union: bool,
    packed: bool,
    pack: Option<u64>,
    unnamed_bit_fields_align: bool,
    /// In bits.
    end: u64,
    align: u64,
    required: u64,
    /// On Windows, the size of the open unit of bit-fields and the bits left in it.
    unit: Option<(u64, u64)>,
}

impl Placer {
    fn next_free(&self, align: u64) -> u64 {
        if self.union { 0 } else { self.end.next_multiple_of(align * 8) }
    }

    fn occupy(&mut self, start: u64, bits: u64, align: u64) -> u64 {
        self.end = self.end.max(start + bits);
        self.align = self.align.max(align);
        start
    }

    fn capped(&self, align: u64) -> u64 {
        self.pack.map_or(align, |pack| align.min(pack))
    }

    fn place_gcc(&mut self, field: &Field, layout: Layout) -> u64 {
        let (packed, asked) = (self.packed || field.packing.packed, field.packing.aligned);
        let raised = |align: u64| align.max(asked.unwrap_or(1));
        let Some(width) = field.bits.map(|bits| bits.width) else {
            let align = self.capped(raised(if packed { 1 } else { layout.align }));
            return self.occupy(self.next_free(align), layout.size * 8, align);
        };
        let align = match width {
            0 => raised(layout.align),
            _ => self.capped(raised(if packed && self.pack.is_none() { 1 } else { layout.align })),
        };
        let here = if self.union { 0 } else { self.end };
        let straddles = !packed && self.pack.is_none() && here % (align * 8) + width > layout.size * 8;
        let start = match asked {
            _ if width == 0 || straddles => self.next_free(align),
            Some(asked) => self.next_free(self.capped(asked)),
            None => here,
        };
        self.occupy(
            start,
            width,
            if field.name.is_some() || self.unnamed_bit_fields_align { align } else { 1 },
        )
    }

    fn place_microsoft(&mut self, field: &Field, layout: Layout) -> u64 {
        let required = layout.required.max(field.packing.aligned.unwrap_or(1));
        let align =
            required.max(if self.packed || field.packing.packed { 1 } else { self.capped(layout.align) });
        let (unit, size) = (self.unit.take(), layout.size * 8);
        let Some(width) = field.bits.map(|bits| bits.width) else {
            self.required = self.required.max(required);
            return self.occupy(self.next_free(align), size, align);
        };
        match unit {
            None if width == 0 => self.next_free(1),
            Some((open, left)) if !self.union && open == size && (1..=left).contains(&width) => {
                self.unit = Some((size, left - width));
                self.end - left
            }
            _ => {
                self.unit = (width > 0).then_some((size, size - width));
                let taken = if width == 0 && !self.union { 0 } else { size };
                self.occupy(self.next_free(align), taken, if self.union { 1 } else { align })
            }
        }
    }
}
