//! What a C++ name says about the arguments.

use regate_image::demangle;

const INTEGERS: &[&str] = &["bool", "char", "short", "int", "long", "wchar_t", "char16_t", "char32_t"];

fn parameters(signature: &str) -> Vec<&str> {
    let Some(end) = signature.rfind(')') else { return Vec::new() };
    let (mut depth, mut parameters, mut parameter_end) = (0, Vec::new(), end);
    for (at, character) in signature[..end].char_indices().rev() {
        match character {
            ')' | '>' => depth += 1,
            '(' | '<' if depth > 0 => depth -= 1,
            ',' | '(' if depth == 0 => {
                parameters.push(signature[at + 1..parameter_end].trim());
                parameter_end = at;
                if character == '(' {
                    break;
                }
            }
            _ => {}
        }
    }
    parameters.reverse();
    parameters
}

/// How many integers and pointers a function of this Itanium name takes at least. The name tells neither a
/// class from a namespace nor how a class is passed, so `this` and values count only where they are sure.
pub fn least_arguments(symbol: &str) -> usize {
    // A clone such as `f.isra.0` has other parameters than its name says.
    let Some(names) = (symbol.starts_with("_Z") && !symbol.contains('.')).then(|| demangle(symbol)).flatten()
    else {
        return 0;
    };
    let is_word = |parameter: &&&str| {
        parameter.ends_with(['*', '&'])
            || parameter.contains("(*)")
            || parameter.rsplit(' ').next().is_some_and(|last| INTEGERS.contains(&last))
    };
    let is_structor =
        ["C1E", "C2E", "C1I", "C2I", "D0Ev", "D1Ev", "D2Ev"].iter().any(|mark| symbol.contains(mark))
            && names.short.rsplit_once("::").is_some_and(|(class, method)| {
                class.contains(method.trim_start_matches('~').split('<').next().unwrap_or_default())
            });
    parameters(&names.full).iter().filter(is_word).count()
        + usize::from(is_structor || symbol.starts_with("_ZNK") || is_standard_member(symbol))
}

/// The sizes of the `float`s and `double`s that it takes.
pub fn floats(symbol: &str) -> Vec<u64> {
    let full = symbol
        .starts_with("_Z")
        .then(|| demangle(symbol))
        .flatten()
        .map(|names| names.full)
        .unwrap_or_default();
    let sizes = parameters(&full).into_iter().filter_map(|parameter| match parameter {
        "float" => Some(4),
        "double" => Some(8),
        _ => None,
    });
    sizes.collect()
}

/// Whether it is a member of one of libstdc++'s class templates, and not static.
pub fn is_standard_member(symbol: &str) -> bool {
    let name =
        ["_ZNS", "_ZNKS"].iter().any(|start| symbol.starts_with(start)).then(|| demangle(symbol)).flatten();
    name.is_some_and(|name| {
        name.short.rsplit_once("::").is_some_and(|(class, method)| {
            let is_instance = class.ends_with('>')
                || ["_ZNSs", "_ZNSi", "_ZNSo"].iter().any(|start| symbol.starts_with(start));
            let has_objects = ["string", "stream", "filebuf", "basic_ios"]
                .iter()
                .any(|kind| class.split('<').next().is_some_and(|name| name.contains(kind)));
            is_instance && has_objects && !method.starts_with("_S_") && !method.starts_with("__")
        })
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::seeded;

    use super::*;

    #[test]
    fn counts_what_is_sure() {
        for (symbol, expected) in [
            ("puts", 0),
            ("_Z1fv", 0),
            ("_Z1fPKcdm", 2),
            ("_ZNK5Shape4areaEv", 1),
            ("_ZN5ShapeC1Ei", 2),
            ("_Z1fPFviiERSt4pairIiiE", 2),
            ("_Z1fii.isra.0", 0),
        ] {
            assert_eq!(least_arguments(symbol), expected, "{symbol}");
        }
    }

    #[test]
    fn damaged_names_give_a_count_that_the_name_can_hold() {
        let name = "_Z(NK?5Shape(C1|4areaI[ic]E)E|1f)(P|R|K|F|E|S_|S0_|St4pairI|A2_|[ivcd]){1,10}";
        proptest!(seeded(1000), |(symbol in name)| {
            prop_assert!(least_arguments(&symbol) <= symbol.len());
        });
    }
}
