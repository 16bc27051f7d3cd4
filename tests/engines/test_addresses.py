"""All engines use the file's own addresses."""

import re

import pytest

from programs.build import build, run, symbols

ANGRS_OWN = """
symbol = project.loader.find_symbol('main')
print(hex(symbol.rebased_addr) if symbol else '', project.loader.memory.load(names['main'], 16).hex())
"""


@pytest.mark.parametrize(
    ("toolchain", "flags"),
    [
        ("x86-64", ["-pie", "-fPIE"]),
        ("x86-64", ["-no-pie", "-fno-PIE"]),
        ("mingw64", ["-Wl,--export-all-symbols"]),
    ],
    ids=["pie", "no-pie", "pe"],
)
def test_main_has_one_address(gateway, toolchain, flags):
    gateway.require("r2")
    gateway.require("angr")
    program = build("gauge.c", toolchain, flags)
    binary, main = gateway.add(program, f"{toolchain}{flags[0]}"), hex(symbols(program)["main"])
    for engine in ("native", "r2", "angr"):
        listed = gateway.items(f"{engine}__functions", binary=binary, filter="^main$")
        assert [row["address"] for row in listed] == [main], engine

    # The lists share the native engine's seeds, so ask each engine's own loader too.
    listing = run(["objdump", "-w", "--disassemble=main", program])
    code = "".join(re.findall(r"^ +\w+:\t(.+?)\t", listing, re.MULTILINE)).replace(" ", "")[:32]
    assert len(code) == 32
    assert gateway.items("native__read", binary=binary, at=main, count=16)[0]["value"] == code
    assert gateway.text("angr__script", binary=binary, code=ANGRS_OWN).split() == [main, code]
    assert code in gateway.text("r2__command", binary=binary, command=f"p8 16 @ {main}")
