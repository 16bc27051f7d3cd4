//! Files whose program is not native code as it stands, and what to do with each.

use memchr::memmem;

use crate::{Foreign, Image};

const fn file(what: &'static str, next: &'static str) -> Foreign {
    Foreign { what, next }
}

const EXTRACT: &str = "Extract it with `7z x` or `binwalk -e` in shell__exec, then load the programs inside.";
const UNPACK: &str = "Unpack it with `tar xf` or `7z x` in shell__exec, then load the programs inside.";
const READ: &str = "Read it with `cat` in shell__exec.";

pub(crate) const DOTNET: Foreign = file(
    "a .NET assembly, whose code is CIL rather than machine code",
    "Decompile it with ILSpy (`ilspycmd`) or dnSpyEx.",
);
const UPX: Foreign = file(
    "packed with UPX, so only its unpacker is visible",
    "Unpack it with `upx -d FILE -o OUT` in shell__exec, then load the result.",
);
const PYINSTALLER: Foreign = file(
    "a PyInstaller bundle, whose program is Python bytecode",
    "Extract it with `pyinstxtractor`, then decompile the .pyc files with `pycdc`.",
);
const TEXT: Foreign = file("a text file, such as a script or source code", READ);

/// An offset, the bytes there, and what they announce.
const SIGNATURES: &[(usize, &[u8], Foreign)] = &[
    (0, b"dex\n0", file("Android bytecode (DEX)", "Decompile it with `jadx`.")),
    (
        0,
        b"\xca\xfe\xba\xbe",
        file("a Java class file", "Decompile it with `jadx` or CFR, or list it with `javap -c`."),
    ),
    (0, b"\0asm", file("a WebAssembly module", "Read it with `wasm-decompile` or `wasm2wat` from WABT.")),
    (0, b"\x1bLua", file("Lua bytecode", "Decompile it with `unluac`.")),
    (0, b"BC\xc0\xde", file("LLVM bitcode", "Read it with `llvm-dis`.")),
    (0, b"#!", file("a script", READ)),
    (0, b"\xef\xbb\xbf", TEXT),
    (
        0,
        b"!<arch>\ndebian",
        file(
            "a Debian package",
            "Unpack it with `dpkg-deb -x` in shell__exec, then load the programs inside.",
        ),
    ),
    (
        0,
        b"!<arch>\n",
        file("a static library (ar archive)", "Unpack it with `ar x` in shell__exec, then load an object."),
    ),
    (0, b"\x1f\x8b\x08", file("gzip-compressed data", UNPACK)),
    (0, b"\xfd7zXZ\0", file("xz-compressed data", UNPACK)),
    (0, b"\x28\xb5\x2f\xfd", file("Zstandard-compressed data", UNPACK)),
    (4, b"1AY&SY", file("bzip2-compressed data", UNPACK)),
    (257, b"ustar", file("a tar archive", UNPACK)),
    (0, b"7z\xbc\xaf\x27\x1c", file("a 7-Zip archive", UNPACK)),
    (0, b"Rar!\x1a\x07", file("a RAR archive", UNPACK)),
    (0, b"MSCF\0", file("a cabinet archive", UNPACK)),
    (0, b"07070", file("a cpio archive", UNPACK)),
    (0, b"\xed\xab\xee\xdb", file("an RPM package", UNPACK)),
    (0, b"xar!", file("a macOS installer package", UNPACK)),
    (4, b"\xef\xbe\xad\xdeNullsoft", file("an NSIS installer archive", UNPACK)),
    (0x8001, b"CD001", file("an ISO disc image", UNPACK)),
    (0, b"hsqs", file("a SquashFS file system", EXTRACT)),
    (0, b"sqsh", file("a SquashFS file system", EXTRACT)),
    (0, b"UBI#", file("a UBI flash image", EXTRACT)),
    (0, b"HDR0", file("a TRX firmware image", EXTRACT)),
    (0, b"\x27\x05\x19\x56", file("a U-Boot image", EXTRACT)),
    (0, b"ANDROID!", file("an Android boot image", EXTRACT)),
    (
        0,
        b"\xd0\xcf\x11\xe0",
        file(
            "an Office document or MSI installer (OLE)",
            "Look for macros with `olevba`, or unpack it with `7z x`.",
        ),
    ),
    (0, b"%PDF-", file("a PDF document", "Inspect it with `pdfid` and `pdf-parser`.")),
    (
        0,
        b"L\0\0\0\x01\x14\x02\0",
        file("a Windows shortcut", "Read its command with `lnkinfo` or `strings -el`."),
    ),
    (0, b"MDMP", file("a Windows minidump", "Open it with WinDbg or `minidump-stackwalk`.")),
    (
        0,
        b"Microsoft C/C++ MSF",
        file("debug information (PDB)", "Put it beside its program, and load the program."),
    ),
    (0, b"\x89PNG", file("a PNG image", "Look for embedded files with `binwalk`.")),
    (0, b"\xff\xd8\xff", file("a JPEG image", "Look for embedded files with `binwalk`.")),
];

pub(crate) fn recognize(bytes: &[u8]) -> Option<Foreign> {
    let announces = |at: usize, magic| bytes.get(at..).is_some_and(|rest| rest.starts_with(magic));
    if let Some((.., foreign)) = SIGNATURES.iter().find(|(at, magic, _)| announces(*at, magic)) {
        return Some(*foreign);
    }
    let head = &bytes[..bytes.len().min(512)];
    let is_text = |text: &[u8]| {
        let valid = text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        // The sample may end within a character.
        !valid.is_empty()
            && text.len() - valid.len() < 4
            && valid.chars().all(|c| !c.is_control() || c.is_whitespace())
    };
    let is_hex = |rest: &[u8]| rest.len() >= 10 && rest[..10].iter().all(u8::is_ascii_hexdigit);
    Some(match head {
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => zip(bytes),
        [b':', rest @ ..] if is_hex(rest) => file(
            "firmware in Intel HEX",
            "Convert it with `objcopy -I ihex -O binary` in shell__exec (`objdump -h` shows its base), then load the result with `arch` and `base`.",
        ),
        [b'S', b'0'..=b'3', rest @ ..] if is_hex(rest) => file(
            "firmware in Motorola S-records",
            "Convert it with `objcopy -I srec -O binary` in shell__exec (`objdump -h` shows its base), then load the result with `arch` and `base`.",
        ),
        [0xff, 0xfe, _, 0, _, 0, ..] => file(
            "a UTF-16 text file, such as a PowerShell script",
            "Read it with `iconv -f utf-16` in shell__exec.",
        ),
        _ if is_text(head) => TEXT,
        [b'M', b'Z', ..] => file(
            "a 16-bit DOS or Windows program",
            "Read it with `objdump -D -b binary -m i8086` in shell__exec.",
        ),
        [_, 0x0c..=0x0e | 0xf3, b'\r', b'\n', ..] => {
            file("Python bytecode", "Decompile it with `pycdc`, or list it with Python's `dis`.")
        }
        _ => return None,
    })
}

/// Told by the names of its members, which the start and the directory at the end hold uncompressed.
fn zip(bytes: &[u8]) -> Foreign {
    let ends = [&bytes[..bytes.len().min(4096)], &bytes[bytes.len().saturating_sub(4 << 20)..]];
    let has = |name: &str| ends.iter().any(|end| memmem::find(end, name.as_bytes()).is_some());
    if has("AndroidManifest.xml") {
        file(
            "an Android package (APK)",
            "Decompile it with `jadx`. For its native code, `unzip` it in shell__exec and load lib/*/*.so.",
        )
    } else if has("Payload/") && has(".app/") {
        file("an iOS app (IPA)", "`unzip` it in shell__exec, then load the Mach-O in Payload/*.app.")
    } else if has("META-INF/MANIFEST.MF") {
        file("a Java archive (JAR)", "Decompile it with `jadx` or CFR.")
    } else if has("[Content_Types].xml") {
        file("an Office document", "Look for macros with `olevba`, or `unzip` it.")
    } else {
        file(
            "a ZIP archive",
            "Unpack it with `unzip` in shell__exec (samples often have the password `infected`), then load the programs inside.",
        )
    }
}

pub(crate) fn is_upx(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(1024)];
    memmem::find(head, b"UPX!").or_else(|| memmem::find(head, b"UPX0\0\0\0\0")).is_some()
}

/// What hides the real program of a file that loads.
pub(crate) fn wrapped(image: &Image) -> Option<Foreign> {
    let file = &image.file[image.file_range()];
    // A signature may follow the bundle's last bytes.
    let tail = &file[file.len().saturating_sub(32 << 10)..];
    let in_code = |at: usize| image.address_of_offset((image.slice.end - tail.len() + at) as u64).is_some();
    let bundled = memmem::rfind(tail, b"MEI\x0c\x0b\x0a\x0b\x0e").is_some_and(|at| !in_code(at));
    // A small program that merely mentions UPX has its ordinary sections.
    let packed = is_upx(file) && image.section_named(".text").is_none();
    [(packed, UPX), (bundled, PYINSTALLER)].into_iter().find_map(|(found, foreign)| found.then_some(foreign))
}
