"""native__decompile and native__il. What is expected comes from the programs' sources."""

import re

import pytest

from decompiler.helpers import code
from programs.build import PROGRAMS, build, symbols

WITH_LIBC = ["x86-64", "x86", "aarch64", "arm", "thumb", "mips", "powerpc", "riscv64", "mingw64", "mingw32"]


def ledger(gateway, toolchain="x86-64", *flags, strip=False):
    # MinGW would otherwise inline a printf of its own.
    path = build("ledger.c", toolchain, ["-D__USE_MINGW_ANSI_STDIO=0", *flags], strip=strip)
    return gateway.add(path, f"ledger-{toolchain}{''.join(flags)}-{strip}")


@pytest.mark.parametrize("toolchain", WITH_LIBC)
def test_knows_calls_literals_and_flow(gateway, toolchain):
    binary = ledger(gateway, toolchain, "-O2")

    def c(name):
        return code(gateway, binary, name)

    assert re.search(r'printf\("%s owes %d at %\.2f\\n",param_\d,param_\d,[^;]+\);', c("report"))
    assert re.search(r'sscanf\(param_1,"%d/%d",&?local_\w+,&?local_\w+\)', c("parse"))
    assert 'give_up("negative amount\\n"); // does not return' in c("checked")
    assert "exit(3); // does not return" in c("give_up")
    assert re.search(r'\{\n  puts\("welcome back"\);\n  return;\n\}|= puts\("welcome back"\)', c("greet"))
    assert re.search(
        r"(\w+) = weigh\(param_1,param_2,param_3\);\n  return (\(long\))?\(?\1 \+ 0xb", c("weigh_more")
    )
    assert re.search(r"weigh\(\w+,3,4\)", c("fee"))
    assert "indirect jump" not in c("fee") + c("report")
    assert "members(first_account)" in c("main")


@pytest.mark.parametrize("toolchain", ["macos-x86-64", "macos-arm64"])
def test_apple_passes_variadic_arguments_its_own_way(gateway, toolchain):
    binary = gateway.add(build("linkage.c", toolchain, ["-O2"]), toolchain)
    main = code(gateway, binary, "main")
    text, number = re.search(r'printf\("%s %d\\n",([\w*]+),(?:\(\w+\))?(\w+)\);', main).groups()
    assert text == "*argv" or f"{text} = *argv;" in main
    assert re.search(rf"{number} = .*operations", main)


@pytest.mark.parametrize("toolchain", ["mingw32", "mingw64"])
def test_knows_win32(gateway, toolchain):
    binary = gateway.add(build("dropper.c", toolchain, ["-O2"]), f"dropper-{toolchain}.exe")
    drop = code(gateway, binary, "drop")
    assert re.search(r'CreateFileW\(L"C:\\\\drop.bin",0x40000000,0,NULL,2,0x80,NULL\)', drop)
    assert re.search(r"WriteFile\(\w+,param_1,param_2,&?\w+,NULL\)", drop)
    assert 'MessageBoxA(NULL,"dropped","note",0)' in drop
    assert "ExitProcess(9); // does not return" in drop


def test_literals_in_cold_parts_in_copies_and_of_two_letters(gateway):
    stamp = code(gateway, ledger(gateway, "x86-64", "-O2"), "stamp")
    assert 'complain("no path to stamp")' in stamp
    assert "".join(re.findall(r'; // "(.*)"', stamp)) == "stamped by the night shift clerk"
    assert '"rw"' in stamp
    assert "ELF" not in stamp


def test_says_where_it_left_code_out(gateway):
    # xor eax, eax; test eax, eax; jz over; mov eax, 7; over: ret
    (gateway.workspace / "opaque").write_bytes(bytes.fromhex("31c085c07405b807000000c3"))
    gateway.text("native__load", binary="opaque", arch="x86-64", base="0x10000", entry="0x10000")
    assert "left out as unreachable: 0x10006" in code(gateway, "opaque", "0x10000")


def test_null_is_not_the_header_and_a_cleared_buffer_is_one_line(gateway):
    scratch = code(gateway, ledger(gateway, "x86-64", "-O1"), "scratch")
    assert "0x464c457f" not in scratch
    assert re.search(r"local_\w+\[0x0 \.\.\. 0x3f\] = '\\0';", scratch)


def test_go_has_a_convention_of_its_own(gateway):
    binary = gateway.add(build("hello.go", "x86-64", ["-ldflags=-w"]), "hello-go")
    assert re.search(r"main\.greet\([^,]*go[^,]*,2\)", code(gateway, binary, "main.main"))


def test_a_stripped_program_keeps_its_imports_and_literals(gateway):
    address = symbols(build("ledger.c", "x86", ["-D__USE_MINGW_ANSI_STDIO=0", "-O2"]))
    checked = code(gateway, ledger(gateway, "x86", "-O2", strip=True), address["checked"])
    assert f'sub_{address["give_up"]:x}("negative amount\\n"); // does not return' in checked


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64", "mingw32"])
def test_uses_dwarf(gateway, toolchain):
    binary = ledger(gateway, toolchain, "-g")
    members = code(gateway, binary, "members")
    assert re.match(r"int (__cdecl )?members\(account \*start\)", members)
    assert "->standing == MEMBER" in members
    assert "->next" in members
    assert "char buffer [64];" in code(gateway, binary, "copy_given")
    assert re.search(r"report\(\*argv,\w+,2\.5\)", code(gateway, binary, "main"))


@pytest.mark.parametrize("flags", [["-O2"], ["-g", "-O1"]])
def test_every_function_of_a_cpp_program_decompiles(gateway, flags):
    binary = gateway.add(build("inventory.cpp", "x86-64", flags), f"inventory{flags[0]}")
    exported = gateway.json("native__export", binary=binary, format="c")
    assert exported["notes"] == []
    text = (gateway.workspace / exported["path"]).read_text()
    for literal in re.findall(r'"[a-z %]{8,}"', (PROGRAMS / "inventory.cpp").read_text()):
        assert literal in text
    assert re.search(r"^int main\(", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("arch", "machine_code"),
    [
        ("armbe", "e2800007e12fff1e"),
        ("mipsel", "0800e00307008224"),
        ("mips64", "03e0000864820007"),
        ("ppc64le", "070063382000804e"),
        ("riscv32", "1305750067800000"),
    ],
)
def test_raw_code_of_other_processors(gateway, arch, machine_code):
    (gateway.workspace / arch).write_bytes(bytes.fromhex(machine_code))
    gateway.text("native__load", binary=arch, arch=arch, base="0x10000", entry="0x10000")
    assert "return param_1 + 7;" in code(gateway, arch, "0x10000")
    assert gateway.json("native__emulate", binary=arch, at="0x10000", args=[5])["result"]["value"] == hex(12)


def test_windows_of_lines_add_up_to_the_whole(gateway):
    arguments = {"binary": ledger(gateway, "x86-64", "-O2"), "at": ["fee", "main", "greet"]}
    whole = gateway.text("native__decompile", **arguments).splitlines()
    assert all(line.strip() for line in whole)
    windows = [
        gateway.text("native__decompile", **arguments, offset=at, limit=9) for at in range(0, len(whole), 9)
    ]
    assert [line for window in windows for line in window.splitlines()[:-1]] == whole


def test_a_line_has_the_address_of_its_instruction(gateway):
    binary = ledger(gateway, "x86-64", "-O2")
    (call,) = gateway.items("native__xrefs", binary=binary, at="weigh_more")
    (line,) = [
        line for line in code(gateway, binary, "main", addresses=True).splitlines() if "weigh_more(" in line
    ]
    assert line.split()[0] == call["from"]


def test_il_is_raw_or_ssa(gateway):
    binary = ledger(gateway, "x86-64", "-O2")
    raw = gateway.text("native__il", binary=binary, at="weigh", form="raw")
    assert re.search(r"0x\w+ E\w+ = INT_SUB E\w+, EDX", raw)
    assert "RETURN RIP" in raw
    ssa = gateway.text("native__il", binary=binary, at="weigh")
    assert "INT_MULT param_1#0, param_2#0" in ssa
    assert "CF" in raw
    assert "CF" not in ssa
    assert "MULTIEQUAL" in gateway.text("native__il", binary=binary, at="members")


def test_the_tools_are_short_to_list(gateway):
    tools = gateway.tools()
    assert (
        sum(len(str(tools[f"native__{name}"])) for name in ["decompile", "il", "dataflow", "emulate"]) < 4096
    )
