import hashlib
import re

import pytest

from programs.build import build, run


def test_identifies_a_stripped_elf_and_finds_its_main(gateway, stripped):
    triage = gateway.json("native__triage", binary=stripped.binary)
    content = stripped.path.read_bytes()
    for name in ("sha256", "sha1", "md5"):
        assert triage[name] == hashlib.new(name, content).hexdigest()
    assert (triage["format"], triage["architecture"], triage["stripped"]) == ("ELF", "x86-64", True)
    assert (triage["main"], triage["entry"]) == (stripped.at("main"), stripped.at("_start"))
    assert "GCC" in triage["compilers"][0]


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64", "mingw64", "mingw32"])
def test_points_at_the_functions_that_matter_with_the_reason(gateway, sample, toolchain):
    program = sample(toolchain=toolchain, strip=True)
    triage = gateway.json("native__triage", binary=program.binary)
    reasons = {lead["address"]: " ".join(lead["reasons"]) for lead in triage["read_first"]}
    assert triage["read_first"][0]["address"] == program.at("main")
    expected = {
        "phone_home": "network",
        "is_watched": "anti-debugging",
        "checksum": "CRC-32",
        "unseal": "XOR",
    }
    for function, reason in expected.items():
        assert reason in reasons[program.at(function)]
    url = next(string for string in triage["notable_strings"] if string["kind"] == "url")
    assert url["text"] == "http://beacon.example/gate.php"
    assert [user["address"] for user in url["functions"]] == [program.at("phone_home")]


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64"])
def test_leaves_out_a_linked_in_c_library(gateway, sample, toolchain):
    program = sample("sealed.c", toolchain, ["-O1", "-static"], strip=True)
    triage = gateway.json("native__triage", binary=program.binary)
    leads = {lead["address"] for lead in triage["read_first"]}
    assert {program.at("main"), program.at("check")} <= leads and program.at("fgets") not in leads
    texts = {string["text"] for string in triage["notable_strings"]}
    assert "Sealed" in texts and not any("ELF class" in text or "/proc/" in text for text in texts)


def test_groups_windows_imports_by_capability(gateway, sample):
    triage = gateway.json("native__triage", binary=sample(toolchain="mingw64", strip=True).binary)
    expected = {
        "injection": "WriteProcessMemory",
        "persistence": "RegCreateKeyA",
        "network": "connect",
        "crypto": "CryptEncrypt",
        "anti-debugging": "IsDebuggerPresent",
    }
    for capability, name in expected.items():
        assert name in triage["capabilities"][capability]


def test_the_imphash_covers_the_imports_in_their_order(gateway, sample):
    program = sample(toolchain="mingw64", strip=True)
    listing = run(["llvm-readobj", "--coff-imports", program.path])
    names = [
        f"{library}.{name}"
        for library, block in re.findall(r"Name: (\S+)\.dll\n(.*?)^}", listing, re.S | re.M)
        for name in re.findall(r"Symbol: (\S+)", block)
    ]
    expected = hashlib.md5(",".join(names).lower().encode()).hexdigest()
    assert gateway.json("native__triage", binary=program.binary)["imphash"] == expected


def test_reports_an_overlay_and_writable_code(gateway):
    content = build(
        "connector.c", "x86-64", ["-shared", "-fPIC", "-nostdlib", "-Wl,-N"], strip=True
    ).read_bytes()
    (gateway.workspace / "odd").write_bytes(content + bytes(range(256)) * 16)
    text = gateway.text("native__triage", binary="odd")
    assert f"overlay of 4.0 KB at file offset {len(content):#x}, entropy 8.0" in text
    assert "W+X" in text


def test_stays_under_6000_characters_whatever_the_file(gateway, tmp_path):
    functions = [
        f'int {"f" * 400}{n}(void) {{ return system("http://host{n}.example/\\033[2J{"密" * 300}"); }}'
        for n in range(200)
    ]
    source = tmp_path / "loud.c"
    source.write_text("int system(const char *);\n" + "\n".join(functions))
    sections = [f"-Wl,--soname={'n' * 900}", "-shared", "-fPIC"]
    for path in ("/usr/bin/bash", "/usr/bin/ls", build(source, "x86-64", sections)):
        text = gateway.text("native__triage", binary=gateway.add(path))
        assert len(text) < 6000 and "Read first" in text and "\x1b" not in text
