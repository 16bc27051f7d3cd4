"""COFF and Mach-O objects, whose code must refer to what its source refers to."""

import pytest

from programs.build import build

OBJECTS = ["mingw32", "mingw64", "msvc64", "msvc-arm64", "macos-x86-64", "macos-arm64"]


@pytest.mark.parametrize("toolchain", OBJECTS)
def test_code_refers_to_its_strings_variables_and_imports(gateway, toolchain):
    program = build("linkage.c", toolchain, ["-c", "-O1", "-fcommon"])
    binary = gateway.add(program, f"{toolchain}.o")
    code = gateway.text("native__decompile", binary=binary, at="main")
    assert "partial result" not in code and 'printf("%s %d\\n"' in code and "square(" in code
    for function, variable in [("main", "greeting"), ("main", "printer"), ("twice", "counter")]:
        assert variable in gateway.text("native__disassemble", binary=binary, at=function)


@pytest.mark.parametrize("toolchain", ["mingw32", "mingw64"])
def test_a_beacon_object_file_calls_its_imports_by_name(gateway, toolchain):
    binary = gateway.add(build("bof.c", toolchain, ["-c", "-O1"]), f"bof-{toolchain}.o")
    code = gateway.text("native__decompile", binary=binary, at="go")
    assert "GetCurrentProcessId()" in code and 'BeaconPrintf(0,"process %u has %s"' in code
