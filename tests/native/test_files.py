"""Which file a call means, and what happens when it is odd, damaged or replaced."""

import base64
import hashlib
import os
import random
import shutil
import zipfile

import pytest

from harness import wait_until
from programs.build import build


def test_binaries_says_what_each_file_is(gateway, beacon, sample):
    windows = sample(toolchain="mingw64")
    (gateway.workspace / "deep").mkdir()
    (gateway.workspace / "deep" / "run.sh").write_text("#!/bin/sh\necho hi\n")
    listed = {row["path"]: row for row in gateway.items("native__binaries")}
    assert "ELF" in listed[beacon.binary]["description"] and "PE" in listed[windows.binary]["description"]
    assert "script" in listed["deep/run.sh"]["description"]
    assert listed[beacon.binary]["size"] == beacon.path.stat().st_size


def test_upload_takes_base64_as_people_paste_it_and_overwrites_nothing_unasked(gateway, beacon):
    content = beacon.path.read_bytes()
    wrapped = base64.encodebytes(content).decode().replace("\n", "\r\n")
    spellings = [
        wrapped,
        base64.urlsafe_b64encode(content).decode().rstrip("="),
        f"data:x/y;base64,{wrapped}",
    ]
    for number, text in enumerate(spellings):
        result = gateway.json("native__upload", path=f"in/{number}", base64=text)
        assert result["sha256"] == hashlib.sha256(content).hexdigest()
    assert "already exists" in gateway.error("native__upload", path="in/0", base64="AAAA")
    assert "damaged" in gateway.error("native__upload", path="in/0", base64="A*AA", overwrite=True)
    assert (gateway.workspace / "in" / "0").read_bytes() == content
    assert sorted(os.listdir(gateway.workspace / "in")) == ["0", "1", "2"]


def test_any_base64_is_stored_exactly_or_refused(gateway):
    chance = random.Random(1)
    for size in range(1, 60):
        content = chance.randbytes(size)
        text = chance.choice([base64.b64encode, base64.urlsafe_b64encode])(content).decode()
        text = chance.choice([text, text.rstrip("=")])
        # A line may wrap anywhere, also within the padding.
        for cut in (chance.randrange(len(text)), -1):
            gateway.text(
                "native__upload", path="any", base64=f"{text[:cut]}\r\n{text[cut:]}\n", overwrite=True
            )
            assert (gateway.workspace / "any").read_bytes() == content
        damaged = text[:1] + chance.choice("*.é\0=") + text[1:]
        assert "damaged" in gateway.error("native__upload", path="any", base64=damaged, overwrite=True)


def test_no_path_leads_out_of_the_workspace(gateway, beacon, tmp_path):
    outside = shutil.copy(beacon.path, tmp_path / "outside")
    (gateway.workspace / "link").symlink_to(outside)
    (gateway.workspace / "folder-link").symlink_to(tmp_path)
    for path in (str(outside), os.path.relpath(outside, gateway.workspace), "link", "folder-link/outside"):
        assert "outside the workspace" in gateway.error("native__triage", binary=path)
        assert "outside the workspace" in gateway.error(
            "native__upload", path=path, base64="AA", overwrite=True
        )
    assert "outside the workspace" in gateway.error("native__upload", path="folder-link/new", base64="AA")
    assert outside.read_bytes() == beacon.path.read_bytes() and os.listdir(tmp_path) == ["outside"]


def test_a_path_may_be_written_in_any_ordinary_way(gateway, beacon):
    name = gateway.add(beacon.path, "-my 样本.bin")
    expected = hashlib.sha256(beacon.path.read_bytes()).hexdigest()
    spellings = [
        name,
        f"./{name}",
        f' "{name}" ',
        str(gateway.workspace / name),
        f"{gateway.workspace.name}/{name}",
    ]
    for path in spellings:
        assert gateway.json("native__triage", binary=path)["sha256"] == expected
    assert f'Did you mean "{name}"' in gateway.error("native__triage", binary="-my 样本.bim")


def test_a_pipe_or_folder_is_refused_without_waiting(gateway):
    os.mkfifo(gateway.workspace / "pipe")
    for path in ("pipe", "."):
        assert "not a regular file" in gateway.error("native__triage", binary=path)


def test_other_kinds_of_file_are_named_with_the_next_tool(gateway):
    with zipfile.ZipFile(gateway.workspace / "app.apk", "w") as package:
        package.writestr("AndroidManifest.xml", "x")
        package.writestr("classes.dex", "dex\n035")
    for text in (
        gateway.text("native__triage", binary="app.apk"),
        gateway.error("native__functions", binary="app.apk"),
    ):
        assert "APK" in text and "jadx" in text
    (gateway.workspace / "empty").touch()
    assert "empty" in gateway.error("native__triage", binary="empty")


def test_raw_code_is_read_as_told_and_that_is_remembered(start_gateway):
    gateway = start_gateway()
    # bl +8; ret; mov w0, #7; ret
    (gateway.workspace / "rom").write_bytes(bytes.fromhex("02000094 c0035fd6 e0008052 c0035fd6"))
    assert "native__load" in gateway.error("native__functions", binary="rom")
    assert "aarch64" in gateway.text("native__load", binary="rom", arch="arm64", base="0x80000")
    gateway.restart()
    assert [row["address"] for row in gateway.items("native__functions", binary="rom")] == [
        "0x80000",
        "0x80008",
    ]


def test_a_replaced_file_is_the_new_file_even_with_the_old_size_and_time(gateway, beacon):
    path = gateway.workspace / gateway.add(beacon.path, "changing")
    content, times = path.read_bytes(), path.stat()
    for round in range(20):
        marker = f"self-rem{round:03}"
        with path.open("r+b") as file:
            file.write(content.replace(b"self-remove", marker.encode()))
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        found = gateway.items("native__strings", binary="changing", filter="self-rem")
        assert [row["text"] for row in found] == [marker]


def test_binaries_are_evicted_under_the_memory_budget(start_gateway):
    gateway = start_gateway("[backends.native]\nmemory_mb = 3")
    content = build("connector.c", "x86-64", ["-static"]).read_bytes()

    def loaded():
        return {row["path"] for row in gateway.items("native__binaries") if row["loaded"]}

    totals = set()
    for name in "abcdefa":
        (gateway.workspace / name).write_bytes(content + name.encode())
        wait_until(
            lambda name=name: (
                totals.add(gateway.json("native__functions", binary=name)["total"]) or name in loaded()
            )
        )
    assert len(totals) == 1 and len(loaded()) <= 3


@pytest.mark.parametrize("toolchain", ["x86-64", "mingw64", "aarch64"])
def test_damaged_files_give_an_error_or_a_result_and_never_a_crash(gateway, sample, toolchain):
    whole = sample(toolchain=toolchain, strip=True).path.read_bytes()
    before, seeded = gateway.pid("native"), random.Random(toolchain)
    (gateway.workspace / "damaged").write_bytes(whole[: len(whole) // 3])
    cut = gateway.call("native__functions", binary="damaged")
    assert "partial result" in str(cut) or "truncated" in str(cut)
    for _ in range(25):
        damaged = bytearray(whole)
        for _ in range(12):
            damaged[seeded.randrange(seeded.choice([1024, len(whole)]))] = seeded.choice(
                [0, 0xFF, seeded.randrange(256)]
            )
        (gateway.workspace / "damaged").write_bytes(damaged)
        for tool in ("triage", "functions", "strings", "imports", "symbols", "sections", "callgraph"):
            assert "hit a bug" not in str(gateway.call(f"native__{tool}", binary="damaged"))
    assert gateway.pid("native") == before
