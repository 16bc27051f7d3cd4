//! What runs before `main`, and where a linked-in C library begins.

use std::collections::BTreeSet;

use regate_analysis::{Function, ReferenceKind, Thunk};
use regate_image::{Address, EntryKind, Format};

use crate::Program;

/// Shorter start-up functions only pass their arguments on.
const LONGEST_WRAPPER: u32 = 20;
const MOST_WRAPPERS: usize = 3;
/// How many functions are followed, from a function and from each constructor.
const MOST_REACHED: usize = 200;
const MOST_FROM_CONSTRUCTOR: usize = 16;
/// Two addresses this close may lie in one variable.
const NEAR: u64 = 256;

impl Program {
    /// In a static ELF program. Linkers put the program's own code first, and then the first thing that it needs
    /// from the library, which is what the entry point calls.
    pub fn library_start(&self) -> Option<Address> {
        let (image, analysis) = (self.image(), self.analysis());
        if image.format != Format::Elf || !image.libraries().is_empty() {
            return None;
        }
        let last_callee = |function: &&Function| {
            let leaving = analysis
                .references_of(function)
                .filter(|it| it.kind.is_call() || it.kind == ReferenceKind::Jump);
            analysis.function_at(leaving.map(|it| it.to).filter(|to| !function.contains(*to)).max()?)
        };
        let calls = std::iter::successors(analysis.function_at(image.entry?), last_callee)
            .skip(1)
            .take(MOST_WRAPPERS);
        // All of musl's are short.
        let first =
            calls.clone().find(|function| function.instruction_count > LONGEST_WRAPPER).or(calls.last())?;
        (analysis.main()?.entry < first.entry).then_some(first.entry)
    }

    /// Tells the linked-in library's functions, with their stubs and cold parts, from the program's own.
    pub fn library_test(&self) -> impl Fn(Address) -> bool {
        let start = self.library_start();
        move |entry| {
            let home = self.analysis().function_at(entry).and_then(|function| match function.thunk {
                Some(Thunk::Function(target)) => Some(target),
                _ => function.part_of,
            });
            // What the library seldom runs, such as `abort`, lies before the program's own code.
            let is_called_from = |start| {
                self.analysis().main().is_some_and(|main| main.entry != entry)
                    && self.analysis().references_to(entry).any(|it| it.kind.is_call() && it.from >= start)
            };
            start.is_some_and(|start| home.unwrap_or(entry) >= start || is_called_from(start))
        }
    }

    /// The notebook's name for a function of the library, less the number that tells `free_2` from `free`.
    pub fn library_name(&self, function: Address) -> Option<&str> {
        let name = self.notes().name(function).filter(|_| self.library_test()(function))?;
        let numbered = name.rsplit_once('_').filter(|(_, count)| count.parse::<u8>().is_ok());
        Some(numbered.map(|(stem, _)| stem).filter(|stem| !stem.starts_with('_')).unwrap_or(name))
    }

    /// Without the library's cold code, which comes before both `main` and the entry point.
    pub fn own_functions(&self) -> impl Iterator<Item = &Function> {
        let (analysis, is_library) = (self.analysis(), self.library_test());
        let (main, start) = (analysis.main().map(|main| main.entry), self.image().entry);
        let is_own =
            move |entry| Some(entry) >= main.min(start) && Some(entry) != start && !is_library(entry);
        // Where start-up code jumps to `main`, that counts as a part of it.
        let home = move |function: &Function| function.part_of.filter(|_| Some(function.entry) != main);
        analysis.functions().iter().filter(move |function| is_own(home(function).unwrap_or(function.entry)))
    }

    /// The linked-in library's functions that the program calls itself, and that nobody has named. Sorted.
    pub fn nameless_library_callees(&self) -> Vec<Address> {
        if self.library_start().is_none() {
            return Vec::new();
        }
        let (analysis, is_library) = (self.analysis(), self.library_test());
        let callees =
            BTreeSet::from_iter(self.own_functions().flat_map(|function| analysis.callees(function)));
        callees
            .into_iter()
            .filter(|callee| is_library(*callee) && self.given_name(*callee).is_none())
            .collect()
    }

    /// The program's own, in the order of their table.
    pub fn constructors(&self) -> Vec<&Function> {
        let is_library = self.library_test();
        let points = self.image().entry_points().iter();
        let own = points.filter(|point| point.kind == EntryKind::Initializer && !is_library(point.address));
        // Every C runtime brings a few that only register things.
        let is_runtimes = |function: &Function| {
            let in_init = self.image().section_at(function.entry).is_some_and(|each| each.name == ".init");
            in_init || function.thunk.is_some()
        };
        let functions = own.filter_map(|point| self.analysis().function_at(point.address));
        let mut constructors = Vec::from_iter(functions.filter(|function| !is_runtimes(function)));
        constructors.sort_by_cached_key(|function| {
            let mut references = self.analysis().references_to(function.entry);
            references.find(|each| each.kind == ReferenceKind::Pointer).map(|slot| slot.from)
        });
        constructors
    }

    /// The constructors that seem to set up what `function` uses, or the variables in `passed`.
    pub fn constructors_for(&self, function: &Function, passed: &[Address]) -> Vec<&Function> {
        let mut constructors = self.constructors();
        if !constructors.is_empty() {
            let mut used = self.variables_reached(function, MOST_REACHED);
            used.extend(passed);
            let is_used =
                |at: &Address| used.range(Address(at.0.saturating_sub(NEAR))..*at + NEAR).next().is_some();
            constructors.retain(|constructor| {
                constructor.entry != function.entry
                    && self.variables_reached(constructor, MOST_FROM_CONSTRUCTOR).iter().any(is_used)
            });
        }
        constructors
    }

    /// The writable places that a function, or the program's own code that it leads to, refers to.
    fn variables_reached(&self, function: &Function, most: usize) -> BTreeSet<Address> {
        let (image, analysis, is_library) = (self.image(), self.analysis(), self.library_test());
        let (mut reached, mut variables) = (vec![function], BTreeSet::new());
        let (mut seen, mut next) = (BTreeSet::from([function.entry]), 0);
        while let Some(function) = reached.get(next).copied().filter(|_| next < most) {
            next += 1;
            for reference in analysis.references_of(function) {
                let target = image.pointer_at(reference.to).filter(|_| reference.kind == ReferenceKind::Read);
                for to in [reference.to].into_iter().chain(target).filter(|to| image.import_at(*to).is_none())
                {
                    match analysis.function_at(to) {
                        Some(callee) if !is_library(to) && seen.insert(to) => {
                            reached.push(callee);
                        }
                        None if image.segment_at(to).is_some_and(|segment| segment.permissions.write) => {
                            variables.insert(to);
                        }
                        _ => {}
                    }
                }
            }
        }
        variables
    }
}
