"""native__emulate, against the same code running for real."""

import random
import struct
import subprocess

import pytest

from programs.build import TOOLCHAINS, build, symbols

ROUTINES = ["crc32", "fnv64", "adler", "sha1_block", "rc4", "xtea", "base64", "rewrite"]
OUT_SIZE = 256
BUILDS = [
    *(
        (toolchain, "-O2")
        for toolchain in ["x86-64", "x86", "aarch64", "arm", "thumb", "mips", "powerpc", "riscv64"]
    ),
    ("x86-64", "-O0"),
    ("x86-64", "-O3"),
]


def routines(gateway, toolchain="x86-64", level="-O2"):
    path = build("routines.c", toolchain, [level, "-fstack-protector-strong"])
    return path, gateway.add(path, f"routines-{toolchain}{level}")


@pytest.fixture(scope="module")
def binary(gateway):
    return routines(gateway)[1]


@pytest.mark.parametrize(("toolchain", "level"), BUILDS)
def test_equals_real_execution(gateway, toolchain, level):
    path, binary = routines(gateway, toolchain, level)
    chance = random.Random(f"{toolchain}{level}")
    cases = [
        (index, chance.getrandbits(32), chance.randbytes(chance.randint(1, 64)))
        for index in range(len(ROUTINES))
        for _ in range(3)
    ]
    lines = "".join(f"{index} {key} {data.hex()}\n" for index, key, data in cases)
    command = [*TOOLCHAINS[toolchain].runner, path]
    real = subprocess.run(
        command, input=lines, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    for (index, key, data), expected in zip(cases, real, strict=True):
        # RISC-V passes even an unsigned 32-bit argument with its sign extended.
        passed = key - (key >> 31 << 32) if toolchain == "riscv64" else key
        arguments = [{"size": OUT_SIZE}, {"hex": data.hex()}, len(data), passed]
        run = gateway.json("native__emulate", binary=binary, at=ROUTINES[index], args=arguments)
        assert run["stopped"] is None, ROUTINES[index]
        written = [change["hex"] for change in run["changes"] if change["place"] == "argument 1"]
        out = written[0] if written else "00" * OUT_SIZE
        assert f"{int(run['result']['value'], 16) % 2**32} {out}" == expected, ROUTINES[index]


def test_recovers_an_obfuscated_string_in_one_call(gateway, binary):
    path, _ = routines(gateway)
    secret = subprocess.run([path, "reveal"], capture_output=True, text=True, check=True).stdout.strip()
    assert secret.encode() not in path.read_bytes()
    assert f'-> "{secret}"' in gateway.text("native__emulate", binary=binary, at="reveal")


@pytest.mark.parametrize("toolchain", ["x86-64", "x86", "arm", "mips", "mingw64", "mingw32"])
def test_passes_arguments_on_the_stack_and_stubs_an_import(gateway, toolchain):
    _, binary = routines(gateway, toolchain)
    values = [3, "0x10", "-4", 1, 5, 9, 2, 6, 5, 35]
    expected = sum((position + 1) * int(str(value), 0) for position, value in enumerate(values))
    run = gateway.json("native__emulate", binary=binary, at="sums_ten", args=values)
    assert int(run["result"]["value"], 16) % 2**32 == expected

    run = gateway.json("native__emulate", binary=binary, at="asks_the_system", args=[2], stubs={"rand": 40})
    assert run["result"]["value"] == hex(42)
    assert (run["calls"][-1]["name"], run["calls"][-1]["result"]) == ("rand", hex(40))


@pytest.mark.parametrize(
    ("function", "more", "reason"),
    [
        ("main", {"args": [1]}, "scanf, which is not modelled; give it a result in `stubs`"),
        ("scales", {"args": [2**31 - 1]}, "where processors differ"),
        ("follows", {"args": [0x123456789]}, "it reads 0x123456789, which is not mapped"),
        ("spins", {"max_steps": 500}, "the limit of 500 steps"),
    ],
)
def test_what_is_not_modelled_stops_the_run(gateway, binary, function, more, reason):
    run = gateway.json("native__emulate", binary=binary, at=function, **more)
    assert run["result"] is None
    assert reason in run["stopped"]["reason"]


def test_memory_can_be_set_and_pointed_at(gateway, binary):
    run = gateway.json(
        "native__emulate",
        binary=binary,
        at="follows",
        args=[{"at": "hidden"}],
        memory={"hidden": "78 56 34 12"},
    )
    assert (run["result"]["value"], run["changes"]) == ("0x12345678", [])


def test_names_the_stubs_that_were_never_called(gateway, binary):
    stubs = {"rand": 1, "puts": 0, "*": 0}
    text = gateway.text("native__emulate", binary=binary, at="asks_the_system", args=[2], stubs=stubs)
    assert 'never called: "puts".' in text


def test_shows_what_is_printed_and_called(gateway, binary):
    text = gateway.text("native__emulate", binary=binary, at="main", args=[2, 0])
    assert 'Printed: "http://' in text
    assert 'puts("http://' in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"args": [{"hex": "4g"}]}, "Argument 1"),
        ({"args": [1, {"text": "long text", "size": 2}]}, "Argument 2: `size` is 2"),
        ({"args": [{"size": 1 << 40}]}, "at most 16.0 MB"),
        ({"args": [[[1]]]}, "no list among them"),
        ({"registers": {"nosuch": 1}}, 'no register "nosuch"'),
        ({"stubs": {"rand": 1.5}}, "no integer"),
        ({"stubs": {"rnad": 1}}, '"rand"'),
        ({"at": "crc32+4"}, "inside crc32"),
    ],
)
def test_bad_input_is_named(gateway, binary, arguments, message):
    assert message in gateway.error("native__emulate", **{"binary": binary, "at": "crc32"} | arguments)


def services(gateway, toolchain, level="-O1"):
    path = build("services.c", toolchain, [level, "-fno-math-errno", "-lm"])
    return [*TOOLCHAINS[toolchain].runner, path], gateway.add(path, f"services-{toolchain}{level}")


@pytest.mark.parametrize("toolchain", ["x86-64", "x86", "aarch64", "mips"])
def test_the_c_library_equals_the_real_one(gateway, toolchain):
    command, binary = services(gateway, toolchain)
    run = gateway.json("native__emulate", binary=binary, at="library")
    assert (run["stopped"], run["output"]) == (None, subprocess.check_output(command, text=True))


@pytest.mark.parametrize("toolchain", ["x86-64", "x86", "aarch64"])
def test_floats_equal_the_real_ones(gateway, toolchain):
    command, binary = services(gateway, toolchain)
    run = gateway.json("native__emulate", binary=binary, at="floats")
    assert (run["stopped"], run["output"]) == (None, subprocess.check_output([*command, "floats"], text=True))
    run = gateway.json("native__emulate", binary=binary, at="mean", args=[4, 10.5, {"float": 0.25}])
    assert run["float_result"] == 10.75 / 4


@pytest.mark.parametrize("toolchain", ["x86-64", "x86", "aarch64"])
def test_mathematics_and_its_printing_equal_the_real_ones(gateway, toolchain):
    command, binary = services(gateway, toolchain, "-fno-builtin")
    run = gateway.json("native__emulate", binary=binary, at="mathematics")
    real = subprocess.check_output([*command, "the", "mathematics"], text=True)
    assert (run["stopped"], run["output"]) == (None, real)
    assert " fmod(2.5, 0.75) = 0.25\n" in gateway.text("native__emulate", binary=binary, at="mathematics")


def test_floats_stop_the_run_on_other_processors(gateway):
    assert "floating-point" in gateway.text(
        "native__emulate", binary=services(gateway, "mips")[1], at="floats"
    )


def test_lists_registers_and_parts_of_a_function(gateway):
    _, binary = services(gateway, "x86-64")
    call = {"binary": binary, "at": "second_length"}
    assert gateway.json("native__emulate", **call, args=[2, ["a", "seven"]])["result"]["value"] == hex(7)
    code = gateway.items("native__disassemble", **call)
    [index] = [index for index, row in enumerate(code) if row["text"].startswith("call")]
    part = {"at": code[index]["address"], "until": code[index + 1]["address"], "registers": {"rdi": "four"}}
    run = gateway.json("native__emulate", binary=binary, **part)
    assert (run["reached"], run["result"]["value"]) == (True, hex(4))


@pytest.mark.parametrize(("toolchain", "flags"), [("x86-64", []), ("aarch64", ["-static"])])
def test_constructors_run_first_unless_stubbed(gateway, toolchain, flags):
    addresses = symbols(build("sealed.c", toolchain, ["-O1", *flags]))
    binary = gateway.add(build("sealed.c", toolchain, ["-O1", *flags], strip=True), f"sealed-{toolchain}")
    run = gateway.json("native__emulate", binary=binary, at=addresses["first_letter"])
    assert run["result"]["value"] == hex(ord("R")) and run["changes"] == []
    assert {"name": f"sub_{addresses['unseal']:x}", "stopped": None} in run["constructors"]
    stubs = {hex(addresses["unseal"]): 0}
    run = gateway.json("native__emulate", binary=binary, at=addresses["first_letter"], stubs=stubs)
    assert run["result"]["value"] == hex(ord("T"))


@pytest.mark.parametrize("toolchain", ["mingw32", "mingw64"])
def test_recovers_a_windows_programs_settings(gateway, toolchain):
    def microsoft_rand(state=1):
        while True:
            state = (state * 214013 + 2531011) % 2**32
            yield state >> 16 & 0xFF

    plain = struct.pack("<HH16s16s", 8443, 3, b"relay.invalid", "-lock".encode("utf-16-le"))
    masked = bytes(a ^ b for a, b in zip(plain, microsoft_rand(), strict=False))
    binary = gateway.add(build("configured.c", toolchain, ["-O1"]), f"configured-{toolchain}")
    common = {"binary": binary, "memory": {hex(address_of(toolchain, "masked")): masked.hex()}}
    shown = gateway.text("native__emulate", **common, at=address_of(toolchain, "unmask"))
    assert plain.hex() in shown and '+0x4 "relay.invalid"' in shown and '+0x14 L"-lock"' in shown
    shown = gateway.text("native__emulate", **common, at="main", stubs={"*": 1})
    assert 'CreateMutexW(0x0, 0x1, "relay.invalid:8443-lock")' in shown and "(23)" in shown


def address_of(toolchain, name):
    addresses = symbols(build("configured.c", toolchain, ["-O1"]))
    return addresses.get(name) or addresses[f"_{name}"]


def test_a_cxx_static_is_initialised(gateway):
    binary = gateway.add(build("turnstile.cpp", flags=["-O1"]))
    assert gateway.json("native__emulate", binary=binary, at="first_gate", args=[12])["result"][
        "value"
    ] == hex(12)
