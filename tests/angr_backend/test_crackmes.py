"""`solve` finds input that the real program accepts."""

import pytest

from angr_backend.helpers import Sample

SOURCES = {
    "SCANF": "stdin",
    "FGETS": "stdin",
    "READ": "stdin",
    "ARGV": "argv[2]",
    "KEY_FILE": "file licence.key",
}
LEVELS = {"x86": "-O1", "x86-64": "-O2", "aarch64": "-O0"}


@pytest.mark.parametrize("keyhole", SOURCES)
@pytest.mark.parametrize("toolchain", LEVELS)
def test_a_stripped_crackme(gateway, tmp_path, toolchain, keyhole):
    """The SCANF one echoes its input, so typing the goal itself must not count."""
    crackme = Sample(gateway, "crackme.c", toolchain, [LEVELS[toolchain]], strip=True)
    by_address = {"find": crackme.at("granted"), "avoid": crackme.at("denied")}
    goal = by_address if keyhole == "READ" else {"stdout_contains": "granted"}
    # Longer input costs more, and takes the same ways on each processor.
    goal |= {} if toolchain == "x86-64" else {"max_length": 16}
    inputs = crackme.solve(**goal, args=[keyhole, *["?"] * (keyhole == "ARGV")], verify=True)
    assert set(inputs) == {"argv[1]", SOURCES[keyhole]}
    assert b"Access granted" in crackme.run(inputs, tmp_path)


def test_arguments_are_tried_where_stdin_makes_no_difference(gateway):
    crackme = Sample(gateway, "crackme.c", flags=["-DARGV", "-O2"], strip=True)
    assert list(crackme.solve(stdout_contains="granted", verify=True)) == ["argv[1]"]


def test_a_static_crackme(gateway, tmp_path):
    crackme = Sample(gateway, "crackme.c", flags=["-DGETCHAR", "-O1", "-static"])
    assert b"Access granted" in crackme.run(crackme.solve(returns=0, verify=True), tmp_path)


def test_a_stripped_static_crackme_whose_library_functions_were_named(gateway, tmp_path):
    crackme = Sample(gateway, "crackme.c", flags=["-DKEY_FILE", "-O1", "-static"], strip=True, private=True)
    assert "fopen" in crackme.text("native__identify")
    crackme.json("native__annotate", edits=[{"op": "rename", "at": crackme.at("fread"), "name": "fread_2"}])
    assert b"Access granted" in crackme.run(crackme.solve(stdout_contains="granted"), tmp_path)


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64"])
def test_a_stripped_static_crackme_with_a_constructor(gateway, tmp_path, toolchain):
    crackme = Sample(gateway, "sealed.c", toolchain, ["-O1", "-static"], strip=True)
    answer = crackme.json("solve", stdout_contains="Opened 82", timeout=280)
    assert answer["found"], answer
    assert crackme.run({"stdin": bytes.fromhex(answer["inputs"][0]["hex"])}, tmp_path) == b"Opened 82\n"
    recognised = dict(answer["search"]["recognised"])
    assert {"fgets", "strcspn", "strlen", "strncmp", "scanf", "strcmp", "printf"} <= set(recognised.values())
    assert all(recognised[crackme.at(name)] == name for name in ("fgets", "printf"))


def test_constructors_run_before_a_lone_function(gateway):
    sealed = Sample(gateway, "sealed.c", flags=["-O1"])
    assert sealed.solve(function="check", args=["?"], returns=1) == {"argument 1": b"ra"}


@pytest.mark.parametrize(
    ("toolchain", "level", "checks"),
    [("x86-64", "-O0", "0123"), ("x86-64", "-O2", "124"), ("aarch64", "-O2", "023")],
)
def test_a_crackme_with_cxx_streams_and_strings(gateway, tmp_path, toolchain, level, checks):
    crackme = Sample(gateway, "turnstile.cpp", toolchain, [level], strip=True)
    for args in [None, *([check] for check in checks)]:
        inputs = crackme.solve(stdout_contains="Entry at gate 12", args=args, max_length=12)
        assert b"Entry at gate 12" in crackme.run(inputs, tmp_path)


def test_a_windows_crackme_is_solved_but_not_run(gateway, tmp_path):
    answer = Sample(gateway, "crackme.c", "mingw64", ["-DFGETS"]).json(
        "solve", stdout_contains="granted", verify=True
    )
    assert answer["verified"] is None
    assert "Linux" in answer["verification"]["detail"]
    twin = Sample(gateway, "crackme.c", flags=["-DFGETS"])
    assert b"granted" in twin.run({"stdin": bytes.fromhex(answer["inputs"][0]["hex"])}, tmp_path)
