//! The worker's Python, embedded.

pub const PACKAGE: &str = "regate_angr";

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../worker/regate_angr/", $name)))),*]
    };
}

pub const FILES: &[(&str, &str)] = embedded![
    "__init__.py",
    "__main__.py",
    "decompile.py",
    "dependencies.py",
    "functions.py",
    "knowledge.py",
    "loading.py",
    "locations.py",
    "omissions.py",
    "protocol.py",
    "recovery.py",
    "script.py",
    "server.py",
    "solve/__init__.py",
    "solve/answer.py",
    "solve/candidates.py",
    "solve/cxx/__init__.py",
    "solve/cxx/buffers.py",
    "solve/cxx/extraction.py",
    "solve/cxx/insertion.py",
    "solve/cxx/ios.py",
    "solve/cxx/layout.py",
    "solve/cxx/overloads.py",
    "solve/cxx/strings.py",
    "solve/exact.py",
    "solve/goal.py",
    "solve/libc/__init__.py",
    "solve/libc/call.py",
    "solve/libc/files.py",
    "solve/libc/printing.py",
    "solve/libc/reading.py",
    "solve/libc/strings.py",
    "solve/libc/system.py",
    "solve/merging.py",
    "solve/mixing.py",
    "solve/request.py",
    "solve/running.py",
    "solve/scanning.py",
    "solve/search.py",
    "solve/solver.py",
    "solve/start.py",
    "solve/stream.py",
    "solve/tables.py",
    "solve/text.py",
    "solve/world.py",
    "values/__init__.py",
    "values/block.py",
    "values/interval.py",
    "vectors.py",
];
