//! Our prototypes against the systems' own headers.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use regate_ctypes::{Class as CClass, Type as CType};
use regate_image::{Arch, Endian};

use super::*;

/// Compares the shape of a function: a hexadecimal digit for its result and for each parameter.
const SHAPES: &str = r#"
template <class T> constexpr bool is_reference = false;
template <class T> constexpr bool is_reference<T &> = true;
template <class T> constexpr unsigned long long code() {
  if constexpr (__is_same(T, void)) return 1;
  else if constexpr (is_reference<T>) return 2 + sizeof(void *) / 2;
  else return (__is_same(T, float) || __is_same(T, double) ? 8 : 2) + sizeof(T) / 2;
}
template <class... T> constexpr unsigned long long fold() { unsigned long long n = 0; ((n = n * 16 + code<T>()), ...); return n; }
template <class R, class... A> constexpr bool is(R (*)(A...), unsigned long long n, char kind) { return n == fold<R, A...>() && kind == 'c'; }
template <class R, class... A> constexpr bool is(R (*)(A..., ...), unsigned long long n, char kind) { return n == fold<R, A...>() && kind == 'v'; }
#ifdef _WIN32
template <class R, class... A> constexpr bool is(R (__stdcall *)(A...), unsigned long long n, char kind) { return n == fold<R, A...>() && kind == 's'; }
#endif
"#;

/// Has `compiler` check the shape of every prototype that its headers declare without overloads.
fn check(compiler: &str, abi: Abi, arch: Arch, headers: &str) {
    let library = Library::new(Target { arch, endian: Endian::Little, abi });
    let types = library.types();
    let code = |ctype: &CType| match types.scalar_of(ctype) {
        Some(scalar) if scalar.class == CClass::Float => 8 + scalar.size / 2,
        _ => types.layout(ctype).map_or(1, |layout| 2 + layout.size / 2),
    };
    let mut source = String::new();
    headers.split_whitespace().for_each(|header| writeln!(source, "#include <{header}.h>").unwrap());
    source += SHAPES;
    let names = library.declarations.keys().flat_map(|name| [name.replace('$', "A"), name.replace('$', "W")]);
    // No header declares the system calls.
    let names = std::collections::BTreeSet::from_iter(names.filter(|name| !name.starts_with("sys_")));
    for name in &names {
        let text = library.text(name).unwrap();
        let signature =
            types.parse_prototype(&text).unwrap_or_else(|error| panic!("{text}: {error}")).signature;
        let parts = [&signature.returns]
            .into_iter()
            .chain(signature.parameters.iter().map(|parameter| &parameter.ctype));
        let shape = parts.fold(0, |shape, part| shape * 16 + code(part));
        let kind = if signature.variadic {
            'v'
        } else if text.contains("__stdcall") {
            's'
        } else {
            'c'
        };
        writeln!(source, "static_assert(is(&::{name}, {shape}ull, '{kind}'), \"differs: {name}\");").unwrap();
    }
    let mut words = compiler.split(' ');
    let mut child = Command::new(words.next().unwrap())
        .args(words)
        .args(["-std=c++17", "-fsyntax-only", "-w", "-xc++", "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("{compiler} (see scripts/apt-packages.txt): {error}"));
    let mut stdin = child.stdin.take().unwrap();
    std::thread::spawn(move || stdin.write_all(source.as_bytes()).unwrap());
    let errors = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert_eq!(Vec::from_iter(errors.lines().filter(|line| line.contains("differs: "))), [""; 0]);
    let unchecked = errors.lines().filter(|line| line.contains("error")).count();
    assert!(!errors.contains("fatal error") && unchecked < names.len() / 5, "{errors}");
}

#[test]
fn libc_and_posix_agree_with_glibc() {
    let headers = "stdio stdio_ext stdlib string strings ctype wchar wctype locale signal time setjmp inttypes unistd \
        fcntl dirent dlfcn err error errno assert fnmatch getopt grp iconv langinfo libintl netdb poll pthread pwd regex syslog \
        termios arpa/inet sys/auxv sys/epoll sys/file sys/ioctl sys/mman sys/prctl sys/ptrace sys/random sys/resource \
        sys/sendfile sys/socket sys/stat sys/time sys/uio sys/utsname sys/wait";
    check("g++ -fno-diagnostics-show-caret -D_FORTIFY_SOURCE=2 -O1", Abi::SysV, Arch::X86_64, headers);
}

#[test]
fn win32_agrees_with_mingw() {
    let headers = "winsock2 ws2tcpip windows wininet winternl tlhelp32 shlobj shlwapi bcrypt urlmon stdio stdlib string io \
        direct process wchar ctype locale signal time";
    check(
        "clang++ --target=i686-w64-mingw32 -fno-caret-diagnostics -fno-spell-checking -ferror-limit=0",
        Abi::Windows,
        Arch::X86,
        headers,
    );
}
