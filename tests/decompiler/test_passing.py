"""Arguments, results and memory across calls. What is expected comes from passing.c."""

import re
from functools import partial

import pytest

from decompiler import helpers
from programs.build import build


def decompiler(gateway, toolchain):
    binary = gateway.add(build("passing.c", toolchain, ["-O2"]), f"passing-{toolchain}")
    return partial(helpers.code, gateway, binary)


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64", "riscv64", "mingw64"])
def test_calls_show_what_their_callees_take_and_give(gateway, toolchain):
    code = decompiler(gateway, toolchain)
    assert re.search(r"(\w+) = thrice\([^,]+\);\n  return \1;", code("hand_on"))
    assert re.search(r"= thrice\([^,]+\);", code("after_dividing"))
    assert re.search(r"scale\(param_1\)", code("scale_twice"))


@pytest.mark.parametrize("toolchain", ["x86", "mingw32"])
def test_x86_passes_arguments_in_registers_too(gateway, toolchain):
    code = decompiler(gateway, toolchain)("conventions")
    assert "in_registers(5,6)" in code
    assert re.search(r"fast\S*\(7,8\)", code)
    assert ("method(&marks)" if toolchain == "mingw32" else "method(&marks") in code


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64", "mips"])
def test_a_global_is_read_and_written_between_the_right_calls(gateway, toolchain):
    steps = re.findall(r'puts\("(\w*)"\)|(= level|level = 7)', decompiler(gateway, toolchain)("remembers"))
    order = ["one", "two", "= level", "three", "four", "five", "level = 7", "six", ""]
    assert ["".join(step) for step in steps] == order


def test_a_load_stays_before_the_store_that_overwrites_it(gateway):
    code = decompiler(gateway, "x86-64")("take_over")
    _, after_clearing = re.split(r"\*param_2 = .*0;", code)
    assert "param_2" not in after_clearing


def test_error_exits_only_with_a_status(gateway):
    code = decompiler(gateway, "x86-64")("checks")
    assert 'error(1,0,"fatal"); // does not return' in code
    assert 'error(0,0,"a warning");\n' in code


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64", "arm", "thumb", "mips", "powerpc", "riscv64"])
def test_a_system_call_has_its_name_arguments_and_result(gateway, toolchain):
    binary = gateway.add(build("passing.c", toolchain, ["-O2", "-static"]), f"static-{toolchain}")
    code = helpers.code(gateway, binary, "munmap")
    assert re.search(r"\w+ = (\(.*\))?sys_munmap\(address,length\)", code)


def test_shellcode_reads_as_its_system_calls(gateway):
    # push "/sh"; mov ebx, esp; xor ecx, ecx; xor edx, edx; push 11; pop eax; int 0x80;
    # mov ebx, eax; push 1; pop eax; int 0x80; ret
    (gateway.workspace / "egg").write_bytes(bytes.fromhex("682f73680089e331c931d26a0b58cd8089c36a0158cd80c3"))
    gateway.text("native__load", binary="egg", arch="x86", base="0x10000", entry="0x10000")
    code = helpers.code(gateway, "egg", "0x10000")
    assert re.search(
        r"(\w+) = sys_execve\([^,]*local_4,NULL,NULL\);\n  sys_exit\(\1\); // does not return", code
    )
    assert "/sh" in code or "0x68732f" in code


def test_recursion_and_a_pointer_that_only_starts_as_an_import(gateway):
    code = decompiler(gateway, "x86-64")
    assert "leaves()" not in code("leaves")
    assert re.search(r'\(\*.*speak\)\("hello"\)', code("greets"))


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64", "thumb", "riscv64"])
def test_a_value_outlives_a_call_in_a_register_that_the_callee_leaves_alone(gateway, toolchain):
    code = decompiler(gateway, toolchain)("kept")
    first, second = re.findall(r"(\w+) = nudge\(", code)
    assert f"{first} - {second}" in code


@pytest.mark.parametrize("toolchain", ["x86-64", "x86", "aarch64", "thumb", "riscv64", "mingw64"])
def test_threaded_code_is_one_switch(gateway, toolchain):
    code = decompiler(gateway, toolchain)("interpret")
    assert code.count("switch(") == 1 and "[16]" not in code
    handlers = dict(re.findall(r"case (\d):\n(.*?)(?=case |\Z)", code, re.DOTALL))
    assert sorted(handlers) == list("01234")
    assert "0x5a" in handlers["2"] and "return" in handlers["4"]
