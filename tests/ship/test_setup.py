"""`regate setup`, `regate doctor`, and the release archive."""

import functools
import hashlib
import http.server
import os
import re
import subprocess
import sys
import tarfile
import threading
import zipfile

import pytest

from ghidra.lab import find_install
from harness import CACHE, ROOT, executable
from programs.build import build
from ship.engines import hollow_ghidra, python_engines


@pytest.fixture
def release(tmp_path):
    """The URL and the checksum of a zip that is laid out as Ghidra's."""
    served = tmp_path / "served"
    served.mkdir()
    with zipfile.ZipFile(served / "ghidra.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ghidra_12_PUBLIC/Ghidra/application.properties", "application.version=12.1")
        archive.write("/usr/bin/true", "ghidra_12_PUBLIC/ghidraRun")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield (
            f"http://127.0.0.1:{server.server_port}/ghidra.zip",
            hashlib.sha256((served / "ghidra.zip").read_bytes()).hexdigest(),
        )
        server.shutdown()


def verdicts(result):
    return {name: label for label, name in re.findall(r"^(\w+) +(\w+)", result.stdout, re.MULTILINE)}


def test_ghidra_is_unpacked_once_and_stays_executable(regate, release, tmp_path):
    url, sha256 = release
    result = regate("setup", "Ghidra", "--ghidra-url", url, "--ghidra-sha256", f" {sha256.upper()}")
    folder = tmp_path / ".cache/regate/ghidra"
    assert result.returncode == 0 and "JDK" in result.stdout, result.stderr
    assert subprocess.call([folder / "ghidraRun"]) == 0 and list(folder.parent.iterdir()) == [folder]
    assert "already there" in regate("setup", "ghidra", "--ghidra-url", f"{url}.gone").stdout


def test_a_bad_download_installs_nothing(regate, release, tmp_path):
    url, sha256 = release
    for arguments, cause in [
        ([url], sha256),
        ([f"{url}.gone"], "404"),
        ([url, "--ghidra-sha256", "12"], "64 hex"),
    ]:
        result = regate("setup", "ghidra", "--ghidra-url", *arguments)
        assert result.returncode == 1 and cause in result.stderr
        assert not list((tmp_path / ".cache/regate").iterdir())


def test_a_python_engine_is_installed_where_its_backend_looks(regate, tmp_path):
    assert "not a Python 3.12" in regate("setup", "frida", "--python", "/bin/false").stderr
    # pip keeps the real home, for its config and its cache.
    env = {"HOME": os.environ["HOME"], "XDG_DATA_HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}
    result = regate("setup", "frida", "--python", sys.executable, env=env)
    assert result.returncode == 0, result.stderr
    assert subprocess.call([tmp_path / "regate/frida/bin/python", "-c", "import frida"]) == 0


def test_the_image_and_the_tests_use_what_setup_installs():
    pins = re.findall(r'pub const (URL|SHA256): &str =\s+"(.*)"', (ROOT / "setup/src/ghidra.rs").read_text())
    assert len(pins) == 2 and all(
        f"GHIDRA_{name}={pin}\n" in (ROOT / "Dockerfile").read_text() for name, pin in pins
    )
    for name in ("angr", "frida"):
        [version] = re.findall(
            rf"^{name}==(\S+)", (ROOT / f"setup/python/{name}.txt").read_text(), re.MULTILINE
        )
        assert version in (ROOT / f"scripts/install-{name}").read_text()


def test_doctor_gives_each_engine_a_job(regate, tmp_path):
    env = python_engines(tmp_path / "data") | {"XDG_CACHE_HOME": str(CACHE.parent)}
    env |= {"GHIDRA_INSTALL_DIR": str(find_install() or tmp_path)}
    result = regate("doctor", env=env)
    found = verdicts(result)
    assert found.pop("ghidra") == ("ok" if find_install() else "MISSING"), result.stdout
    assert (
        set(found.values()) == {"ok"}
        and {"sandbox", "native", "r2", "angr", "debug", "frida"} <= found.keys()
    ), result.stdout
    assert result.returncode == (not find_install()) and not (tmp_path / "workspace").exists()


def test_doctor_says_how_to_fix_a_missing_or_broken_engine(regate, tmp_path):
    result = regate("doctor", "angr", "ghidra", env=hollow_ghidra(tmp_path / "hollow") | {"PATH": "/nowhere"})
    assert (result.returncode, verdicts(result)) == (1, {"angr": "MISSING", "ghidra": "FAILED"})
    assert "regate setup angr" in result.stdout and "Fix: Check the JDK" in result.stdout
    assert 'Did you mean "ghidra"' in regate("doctor", "gidra").stderr


def test_doctor_notices_a_sandbox_that_is_off_or_absent(regate, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text("[backends.shell]\nunconfined = true")
    result = regate("doctor", "sandbox", "--config", config)
    assert (
        result.returncode == 1 and "can read the token" in result.stdout and "has a network" in result.stdout
    )
    result = regate(executable(), "doctor", "sandbox", program=build("without_landlock.c"))
    assert result.returncode == 1 and "no Landlock" in result.stdout


def test_the_release_archive_works_on_its_own(regate, tmp_path):
    script = [ROOT / "scripts/release", tmp_path / "dist"]
    env = os.environ | {"REGATE_BIN": str(executable())}
    path = subprocess.run(script, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    subprocess.run(["sha256sum", "--check", f"{path}.sha256"], cwd=tmp_path / "dist", check=True)
    with tarfile.open(path) as archive:
        archive.extractall(tmp_path / "unpacked", filter="data")
    [folder] = (tmp_path / "unpacked").iterdir()
    assert all(
        (folder / name).exists() for name in (".mcp.json", "scripts/mcp-headers", ".claude/agents", "NOTICE")
    )
    assert verdicts(regate("doctor", "native", program=folder / "regate")) == {"native": "ok"}
