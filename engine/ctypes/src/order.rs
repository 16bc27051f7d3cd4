//! Which definitions must come before which.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::is_record_name;
use crate::{Body, Definition, Type, Types};

/// A name, and how much must be known of it. Behind a pointer, a struct needs nothing and a typedef only its
/// own line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Need<'a> {
    pub name: &'a str,
    pub size: bool,
}

fn collect_needs<'a>(ctype: &'a Type, size: bool, needs: &mut Vec<Need<'a>>) {
    match ctype {
        Type::Void | Type::Scalar(_) => {}
        Type::Named { name } if !size && is_record_name(name) => {}
        Type::Named { name } => needs.push(Need { name, size }),
        Type::Pointer { to } => collect_needs(to, false, needs),
        Type::Array { of, .. } => collect_needs(of, true, needs),
        Type::Function(signature) => signature.parts().for_each(|part| collect_needs(part, false, needs)),
    }
}

impl Types {
    /// The needs of `roots`, each after those it rests on; or the name of a type that rests on itself.
    pub(crate) fn sort_needs<'a>(
        &'a self,
        roots: impl IntoIterator<Item = &'a str>,
        steps: &mut usize,
    ) -> Result<Vec<Need<'a>>, &'a str> {
        let (mut sorted, mut finished) = (Vec::new(), FxHashMap::default());
        for name in roots {
            let mut stack = vec![(Need { name, size: true }, false)];
            while let Some((need, is_leaving)) = stack.pop() {
                match finished.get(&need) {
                    _ if is_leaving => {
                        finished.insert(need, true);
                        sorted.push(need);
                    }
                    Some(true) => {}
                    Some(false) => return Err(need.name),
                    None => {
                        finished.insert(need, false);
                        stack.push((need, true));
                        *steps += self.get(need.name).map_or(0, Definition::weight);
                        stack.extend(self.needs_of(need).into_iter().rev().map(|inner| (inner, false)));
                    }
                }
            }
        }
        Ok(sorted)
    }

    fn needs_of<'a>(&'a self, need: Need<'a>) -> Vec<Need<'a>> {
        let mut needs = Vec::new();
        if need.size && !is_record_name(need.name) {
            needs.push(Need { size: false, ..need });
        }
        for part in self.get(need.name).map(Definition::parts).unwrap_or_default() {
            collect_needs(part, need.size, &mut needs);
        }
        needs
    }

    /// `roots` and every name that they lead to, opaque ones too.
    pub(crate) fn reachable<'a>(&'a self, roots: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
        let mut seen = FxHashSet::default();
        let mut names: Vec<&str> = roots.into_iter().filter(|name| seen.insert(*name)).collect();
        let mut next = 0;
        while let Some(name) = names.get(next) {
            let parts = self.get(name).map(Definition::parts).unwrap_or_default();
            names.extend(parts.into_iter().flat_map(Type::names).filter(|name| seen.insert(*name)));
            next += 1;
        }
        names
    }

    /// The definitions of `roots` and of all they use, built-in ones too. Each comes after those it needs,
    /// provided that every struct and union is first declared empty.
    pub fn ordered<'a>(&'a self, roots: impl IntoIterator<Item = &'a str>) -> Vec<&'a Definition> {
        let needs = self.sort_needs(self.reachable(roots), &mut 0).unwrap_or_default();
        let written = |need: Need<'a>| {
            self.get(need.name).filter(|found| need.size == matches!(found.body, Body::Record(_)))
        };
        needs.into_iter().filter_map(written).collect()
    }
}
