//! Pointers, arrays and parameter lists around a name.

use super::attributes::{Attributes, hints_at_layout, looks_like_macro};
use super::specifier::{Specifiers, is_scalar_word, is_tag_keyword};
use super::{NODE_EFFORT, Parser};
use crate::{MAX_NESTING, Parameter, Result, Signature, Type, abi};

pub struct Declarator {
    pub name: Option<String>,
    pub ctype: Type,
    /// Its own and those of the specifiers.
    pub attributes: Attributes,
}

enum Derivation {
    Pointer,
    Array(Option<u64>),
    Function { parameters: Vec<Parameter>, variadic: bool },
}

impl Parser<'_> {
    pub(super) fn declarator(&mut self, specifiers: &Specifiers) -> Result<Declarator> {
        let (mut attributes, mut derivations) = (specifiers.attributes, Vec::new());
        let name = self.derivations(&mut derivations, &mut attributes)?;
        self.attributes(&mut attributes, false)?;
        if let Some(name) = name.as_ref().filter(|name| self.is_word(0) && hints_at_layout(name)) {
            return Err(self.unknown_macro(name));
        }
        let is_function = matches!(derivations.first(), Some(Derivation::Function { .. }));
        while self.is_word(0) && looks_like_macro(self.peek(0)) {
            if hints_at_layout(self.peek(0)) && !is_function {
                return Err(self.unknown_macro(self.peek(0)));
            } else if !is_function {
                break;
            }
            // Such as glibc's `__THROW`.
            self.position += 1;
            self.skip_arguments()?;
            self.attributes(&mut attributes, false)?;
        }
        let mut ctype = self.resized(specifiers.ctype.clone(), &mut attributes)?;
        // A calling convention belongs to the function nearest the name.
        let nearest =
            derivations.iter().position(|derivation| matches!(derivation, Derivation::Function { .. }));
        for (index, derivation) in derivations.into_iter().enumerate().rev() {
            ctype = match derivation {
                Derivation::Pointer => Type::Pointer { to: Box::new(ctype) },
                Derivation::Array(count) => Type::Array { of: Box::new(ctype), count },
                Derivation::Function { parameters, variadic } => Type::Function(Box::new(Signature {
                    returns: ctype,
                    parameters,
                    variadic,
                    convention: attributes.convention.filter(|_| Some(index) == nearest),
                    noreturn: attributes.noreturn && index == 0,
                })),
            };
        }
        self.spend(NODE_EFFORT * ctype.weight());
        Ok(Declarator { name, ctype, attributes })
    }

    /// Applies GCC's `mode` and `vector_size`.
    fn resized(&self, mut ctype: Type, attributes: &mut Attributes) -> Result<Type> {
        let target = self.types.target();
        let scalar = |ctype: &Type| match self.types.resolve(ctype) {
            Type::Scalar(scalar) => Ok(*scalar),
            _ => Err(self.error("`mode` and `vector_size` apply only to numbers")),
        };
        if let Some(size) = attributes.integer_size {
            ctype = Type::Scalar(abi::integer(target, size, abi::is_signed(target, scalar(&ctype)?)));
        }
        if let Some(size) = attributes.vector_size {
            attributes.packing.aligned.get_or_insert(size.min(abi::largest_alignment(target)));
            ctype = Type::Array { count: Some(size / scalar(&ctype)?.size), of: Box::new(ctype) };
        }
        Ok(ctype)
    }

    /// Appends the derivations from the name outwards, and gives the name.
    fn derivations(
        &mut self,
        found: &mut Vec<Derivation>,
        attributes: &mut Attributes,
    ) -> Result<Option<String>> {
        let mut pointers = 0;
        self.attributes(attributes, true)?;
        while self.eat("*") || self.eat("&") {
            pointers += 1;
            self.attributes(attributes, true)?;
        }
        let mut name = None;
        if self.is_word(0) {
            if is_scalar_word(self.peek(0)) || is_tag_keyword(self.peek(0)) || self.peek(0) == "typedef" {
                return Err(self.expected("a name or `;`"));
            }
            name = Some(self.advance().to_owned());
        } else if self.peek(0) == "(" && self.opens_declarator() {
            self.position += 1;
            name = self.nested(|parser| parser.derivations(found, attributes))?;
            self.expect(")")?;
        }
        loop {
            if self.eat("(") {
                found.push(self.nested(Self::parameters)?);
            } else if self.peek(1) != "[" && self.eat("[") {
                found.push(Derivation::Array(self.array_length()?));
            } else {
                break;
            }
        }
        found.extend((0..pointers).map(|_| Derivation::Pointer));
        if found.len() > MAX_NESTING / 2 {
            return Err(self.error(format!("this has more than {} pointers and dimensions", MAX_NESTING / 2)));
        }
        Ok(name)
    }

    /// Whether the `(` here groups a declarator, and does not begin parameters.
    fn opens_declarator(&mut self) -> bool {
        if self.starts_type(1) {
            return false;
        }
        let start = self.position;
        self.position += 1;
        let is_readable = self.nested(|parser| parser.attributes(&mut Attributes::default(), true)).is_ok();
        let is_name = self.is_word(0) && !self.starts_type(0) && matches!(self.peek(1), ")" | "(" | "[");
        // `(API *f)(…)`, with a macro that is not defined, is left to fail as parameters.
        let opens = is_readable && (is_name || matches!(self.peek(0), "*" | "("));
        self.position = start;
        opens
    }

    fn array_length(&mut self) -> Result<Option<u64>> {
        self.attributes(&mut Attributes::default(), true)?;
        if self.eat("]") {
            return Ok(None);
        }
        let length = self.constant()?.number;
        let length = u64::try_from(length)
            .map_err(|_| self.error(format!("an array cannot have {length} elements")))?;
        self.expect("]")?;
        Ok(Some(length))
    }

    fn parameters(&mut self) -> Result<Derivation> {
        let (mut parameters, mut variadic) = (Vec::new(), false);
        while self.peek(0) != ")" {
            variadic = self.eat("...");
            if variadic {
                break;
            }
            let specifiers = self.specifiers()?;
            let Declarator { name, ctype, .. } = self.declarator(&specifiers)?;
            let ctype = match self.types.resolve(&ctype) {
                Type::Void if parameters.is_empty() && name.is_none() => break,
                Type::Void => return Err(self.error("a parameter cannot be `void`; did you mean `void *`?")),
                // The one place where a typedef's type is copied, so that types could grow without bound.
                Type::Array { of, .. }
                    if matches!(ctype, Type::Named { .. }) && of.weight() > MAX_NESTING =>
                {
                    self.spend(NODE_EFFORT * of.weight());
                    return Err(self.error(format!("give the elements of `{ctype}` a typedef of their own")));
                }
                Type::Array { of, .. } => Type::Pointer { to: of.clone() },
                Type::Function(_) => Type::Pointer { to: Box::new(ctype) },
                _ => ctype,
            };
            parameters.push(Parameter { name, ctype });
            if !self.eat(",") {
                break;
            }
        }
        self.expect(")")?;
        Ok(Derivation::Function { parameters, variadic })
    }
}
