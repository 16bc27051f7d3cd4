//! Text as people paste it, and text that must be refused.

use std::sync::LazyLock;

use proptest::prelude::*;
use regate_ctypes::{Type, Types};
use regate_image::{Abi, Address, Arch, Endian, Target};
use regate_testkit::damage::{self, seeded};

const LINUX: Target = Target { arch: Arch::X86_64, endian: Endian::Little, abi: Abi::SysV };
const WINDOWS: Target = Target { arch: Arch::X86, endian: Endian::Little, abi: Abi::Windows };
const SAMPLE: &str = include_str!("sample.h");

fn sources(types: &Types) -> Vec<String> {
    types.declared().map(|definition| types.source(definition)).collect()
}

fn declare(target: Target, text: &str) -> Types {
    Types::new(target).declare(text).unwrap_or_else(|error| panic!("{text}: {error}")).types
}

#[test]
fn a_header_reads_the_same_however_it_was_saved_and_however_often() {
    let clean = declare(LINUX, SAMPLE);
    let saved = [
        format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")),
        SAMPLE.replace('\n', "\r"),
        SAMPLE.replace('\n', " \t\n").replace("    ", "\u{a0}"),
        format!("```c\n{SAMPLE}```"),
    ];
    for text in saved {
        assert_eq!(sources(&declare(LINUX, &text)), sources(&clean));
    }
    assert_eq!(sources(&clean.declare(SAMPLE).unwrap().types), sources(&clean));
}

#[test]
fn reads_the_dialects_of_windows_ghidra_and_ida() {
    for (target, text, name, size) in [
        (WINDOWS, "typedef struct _A { DWORD cb; WCHAR name[MAX_PATH]; HANDLE h; } A, *PA;", "A", 528),
        (
            WINDOWS,
            "#include <pshpack1.h>\nstruct a { BYTE b; LONG l; };\n#include <poppack.h>",
            "struct a",
            5,
        ),
        (WINDOWS, "struct __declspec(align(16)) a { unsigned __int64 q; };", "struct a", 16),
        (WINDOWS, "struct p { int x, y; }; struct a { struct p; int z; };", "struct a", 12),
        (
            WINDOWS,
            "typedef BOOL (WINAPI *F)(_In_ HANDLE h, IN OUT PVOID p OPTIONAL, _Out_writes_(n) char *s);",
            "F",
            4,
        ),
        (LINUX, "struct a { undefined4 field0_0x0; byte b; undefined1 c[3]; code *f; };", "struct a", 16),
        (LINUX, "struct __cppobj a { _QWORD q; _BYTE gap[4]; __int16 s; };", "struct a", 16),
        (LINUX, "struct a { Later l; a *next; }; struct Later { DWORD x[3]; }", "struct a", 24),
        (LINUX, "enum e : uint8_t { IN, OUT }; struct a { e IN; volatile uint8_t OUT; }", "struct a", 2),
        (LINUX, "struct 点 { int 横, e\u{301}; };", "struct 点", 8),
    ] {
        let types = declare(target, text);
        assert_eq!(types.get(name).unwrap().layout.unwrap().size, size, "{text}");
        let stored = sources(&types);
        assert!(
            Types::from_sources(target, stored.iter().map(String::as_str))
                .unwrap()
                .declared()
                .eq(types.declared())
        );
    }
}

#[test]
fn a_new_definition_moves_the_fields_of_what_contains_it() {
    let types = declare(LINUX, "#define N 2\nstruct in { char c; }; struct out { struct in a; char b; };");
    let types = types.declare("struct in { int c[N]; };").unwrap().types;
    assert_eq!(types.layout(&Type::named("struct out")).unwrap().size, 12);
}

#[test]
fn prototypes_are_printed_so_that_they_read_back() {
    let types = Types::new(WINDOWS);
    for (given, printed) in [
        ("int main(int argc, const char *argv[]);", "int f(int argc, char **argv)"),
        ("void (int, ...)", "void f(int, ...)"),
        ("DWORD WINAPI fcn.00401000(VOID)", "DWORD __stdcall f(void)"),
        ("void __noreturn Log::die(struct opaque *why)", "_Noreturn void f(struct opaque *why)"),
        ("char *__fastcall g(int (__cdecl *each)(int))", "char *__fastcall f(int (__cdecl *each)(int))"),
        ("void (*signal(int, void (*)(int)))(int)", "void (*f(int, void (*)(int)))(int)"),
    ] {
        let signature = types.parse_prototype(given).unwrap().signature;
        assert_eq!(signature.declare("f"), printed);
        assert_eq!(types.parse_prototype(printed).unwrap().signature, signature);
    }
}

#[test]
fn a_refusal_names_the_line_and_the_cause() {
    let bomb: String = (0..40).map(|n| format!("#define M{} M{n} M{n}\n", n + 1)).collect();
    for (text, message) in [
        ("struct a {\n int x\n int y; };", "line 3: expected `;` after `x`, but found `int`"),
        ("\nstruct a { foo_t x; };", "line 2: in `struct a`, the type `foo_t` is unknown"),
        ("struct a { Dword x; };", "did you mean `DWORD`?"),
        ("struct a { struct a inner; };", "`struct a` contains itself"),
        ("typedef b a; typedef a b;", "contains itself"),
        ("struct a { struct b inner; };", "field `inner`: `struct b` is not defined"),
        ("struct a { char c[SIZE]; };", "the constant `SIZE` is unknown"),
        ("struct a { char c : 9; };", "9 bits do not fit `char`"),
        ("struct a { int x, x; };", "two fields are named `x`"),
        ("struct a { char c[1/0]; };", "`1 / 0` is undefined"),
        ("struct a { char c[1ull << 62][8]; };", "larger than 1 TiB"),
        ("struct a { char c; int i; } PACKED;", "paste its `#define` too"),
        ("typedef struct { char c; int i; } PACKED a;", "paste its `#define` too"),
        ("struct PACKED a { char c; int i; };", "paste its `#define` too"),
        ("struct a { GROUP(, int x;); };", "If `GROUP` is a macro"),
        ("class a { int x; };", "`class` is C++"),
        ("#if 1\nstruct a { int x; };", "line 1: this `#if` has no `#endif`"),
        ("struct a { int x; /* };", "no closing `*/`"),
        (&format!("{bomb}M40"), "macros expand to over"),
        (&"struct a {".repeat(5000), "nests more than"),
        (&format!("typedef char c[{}1];", "(-".repeat(5000)), "nests more than"),
    ] {
        let error = Types::new(LINUX).declare(text).map(drop).unwrap_err().to_string();
        assert!(error.contains(message), "{text:.80}: {error}");
    }
}

#[test]
fn shows_memory_field_by_field() {
    let text = "enum mode { R = 1, W = 2 }; struct s { char name[4]; short at[2]; enum mode mode; float f; void *p; };";
    let types = declare(LINUX, text);
    let bytes = b"a\n\0\0\xff\xff\x02\0\x03\0\0\0\0\0\xc0\x3f\x10\x20\0\0\0\0\0\0";
    let rows = types.show(&types.parse_type("s[2]").unwrap(), bytes, Address(0x100), 100);
    let rows: Vec<String> =
        rows.iter().map(|row| format!("{} {} {}", row.address, row.path, row.text)).collect();
    let expected = [
        "0x100 [0].name \"a\\n\"",
        "0x104 [0].at {-1, 2}",
        "0x108 [0].mode R | W (0x3)",
        "0x10c [0].f 1.5",
        "0x110 [0].p 0x2010",
    ];
    assert_eq!(rows, expected);
}

/// Read without limits, each of these takes hours or all memory.
#[test]
fn text_that_is_read_over_and_over_is_refused_or_read_quickly() {
    let numbered = |count, line: &dyn Fn(usize) -> String| String::from_iter((0..count).map(line));
    let lookahead = "struct { int a; } __attribute__((aligned(sizeof(";
    let arrays =
        numbered(12, &|n| format!("typedef void (*a{}[1])(a{n}, a{n}, a{n}, a{n}, a{n}, a{n});", n + 1));
    let sizes =
        numbered(5000, &|n| format!("struct s{} {{ struct s{n} a; char b[!sizeof(struct s{n})]; }};", n + 1));
    let (unused, repeated) = ("1 ".repeat(20_000), "x ".repeat(20_000));
    for (text, refusal) in [
        ("int a __attribute__((;".repeat(20_000), "too tangled"),
        (format!("struct outer {{ {}int{} x; }};", lookahead.repeat(15), "))))".repeat(15)), "too tangled"),
        (format!("typedef int a0[1]; {arrays}"), "a typedef of their own"),
        (format!("struct s0 {{ int a; }}; {sizes}"), "too tangled"),
        (format!("#define E(x)\n#define F(x) {repeated}\nF(E({unused}))"), "macros expand to over"),
        ("#pragma pack(push, 1)\n".repeat(300), "have no `pop`"),
    ] {
        let error = Types::new(LINUX).declare(&text).err().map(|error| error.to_string()).unwrap_or_default();
        assert!(error.contains(refusal), "{text:.80}: {error}");
    }
    let open_quotes = format!("#if 0\n{} \n#endif\ntypedef int t0;", "\"\\".repeat(200_000));
    let skipped = numbered(20_000, &|n| format!("API{n} int f{n}(missing{n} x); typedef int t{n};"));
    for (text, count) in [(open_quotes, 1), (skipped, 20_000)] {
        assert_eq!(declare(LINUX, &text).declared().count(), count);
    }
}

#[test]
fn constants_are_never_dropped_in_silence() {
    let wide = format!("#define A (0{})\n", "+1".repeat(2000));
    let many = String::from_iter((0..600).map(|n| format!("#define B{n} A\n")));
    let error = Types::new(LINUX).declare(&(wide + &many)).map(drop).unwrap_err();
    assert!(error.message.contains("macros expand to over"), "{error}");
}

#[test]
fn a_pasted_character_constant_is_refused() {
    let error = Types::new(LINUX).declare("#define C 'a'##é\nenum e { A = C };").map(drop).unwrap_err();
    assert!(error.message.contains("cannot read the character"), "{error}");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn damaged_headers_are_refused_or_read_back(text in damage::text(&[SAMPLE]), windows: bool) {
        prop_assert_eq!(regate_fuzz::header(&text, windows), None);
    }

    #[test]
    fn damaged_prototypes_are_refused_or_read_back(text in damage::text(&[
        "void (*signal(int number, void (*)(int)))(int)",
        "_Noreturn DWORD __stdcall f(struct a *b[2 << 1], const unsigned long c, ...);",
    ])) {
        static TYPES: LazyLock<Types> = LazyLock::new(|| Types::new(WINDOWS));
        if let Ok(prototype) = TYPES.parse_prototype(&text) {
            let reread = TYPES.parse_prototype(&prototype.signature.declare("f"));
            prop_assert_eq!(reread.map(|again| again.signature), Ok(prototype.signature));
        }
    }
}
