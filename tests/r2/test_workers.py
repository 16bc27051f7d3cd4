"""Finding radare2, and the life of its processes."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import CACHE, wait_until
from programs.build import build
from r2.helpers import workers

# Stands for a decompiler plugin, which no package registry has.
PLUGIN = """
r2.plugin("core", () => ({
    name: "%s",
    call: (command) => command == "%s" && (r2.log("plugin at " + r2.cmd("s").trim()), true),
}));
"""


def at_home(home, path):
    """An environment in which radare2 can only be found on `path`."""
    places = {"XDG_CACHE_HOME": f"{home}/.cache", "XDG_DATA_HOME": f"{home}/.local/share"}
    return {"HOME": str(home), "PATH": path, **places}


def install_at(prefix):
    """Copies the real radare2's program and data into another prefix."""
    found = shutil.which("radare2") or CACHE / "radare2/bin/radare2"
    source = Path(subprocess.check_output([found, "-H", "R2_PREFIX"], text=True).strip())
    shutil.copytree(source / "share/radare2", prefix / "share/radare2", ignore=shutil.ignore_patterns("www"))
    (prefix / "bin").mkdir()
    shutil.copy(source / "bin/radare2", prefix / "bin/radare2")
    (prefix / "bin/r2").symlink_to("radare2")
    return source


def test_a_missing_or_old_radare2_is_reported(start_gateway, tmp_path):
    (tmp_path / "r2").write_text("#!/bin/sh\necho R2_VERSION=5.5.0\n")
    (tmp_path / "r2").chmod(0o755)
    for path, cause in [("/nonexistent", "not installed"), (str(tmp_path), "version 5.5.0")]:
        gateway = start_gateway(env=at_home(tmp_path, path))
        status = str(gateway.backends()["r2"])
        assert cause in status and "install-radare2" in status
        assert "r2__info" not in gateway.tools() and "native__triage" in gateway.tools()


@pytest.mark.parametrize(("plugin", "command"), [("r2ghidra", "pdg"), ("r2dec", "pdd")])
def test_an_installation_at_home_works_with_its_plugins(start_gateway, tmp_path, plugin, command):
    prefix = tmp_path / ".local"
    source = install_at(prefix)
    (prefix / "share/radare2/plugins").mkdir()
    (prefix / "share/radare2/plugins/decompiler.r2.js").write_text(PLUGIN % (plugin, command))
    secrets = [tmp_path / "secret", prefix / "share/secret", prefix / "bin/secret"]
    for secret in secrets:
        secret.write_text("private words")
    environment = at_home(tmp_path, f"{prefix}/bin:/usr/bin:/bin") | {"R2_PREFIX": str(prefix)}
    # The copy still loads the original's libraries.
    gateway = start_gateway(f'[backends.r2]\nread = ["{source}/lib"]', env=environment)
    binary = gateway.add(build("cipher.c"))
    answer = gateway.json("r2__decompile", binary=binary, at="main")
    [function] = answer["functions"]
    assert (answer["decompiler"], function["code"]) == (plugin, f"plugin at {function['address']}")
    assert [worker.exe() for worker in workers(gateway)] == [str(prefix / "bin/radare2")]
    assert "int puts" in gateway.text("r2__command", binary=binary, command="tfc puts")
    for secret in secrets:
        assert "private words" not in str(gateway.call("r2__command", binary=binary, command=f"cat {secret}"))


def test_one_process_for_each_binary(start_gateway):
    gateway = start_gateway()
    assert workers(gateway) == []
    binaries = [gateway.add(build(source)) for source in ("cipher.c", "linkage.c")]
    with ThreadPoolExecutor(6) as pool:
        answers = list(
            pool.map(lambda name: gateway.text("r2__decompile", binary=name, at="main"), binaries * 3)
        )
    assert answers == answers[:2] * 3 and len(workers(gateway)) == 2


def test_an_idle_process_ends_and_leaves_no_copy(start_gateway):
    gateway = start_gateway("[backends.r2]\nidle_seconds = 1")
    gateway.text("r2__info", binary=gateway.add(build("cipher.c")))
    wait_until(lambda: not workers(gateway) and not list((gateway.state / "r2").iterdir()))


def test_one_worker_is_enough(start_gateway):
    gateway = start_gateway("[backends.r2]\nmax_workers = 1")
    binary = gateway.add(build("cipher.c"))
    gateway.text("r2__analyze", binary=binary, level="aa")
    assert "announce" in gateway.text("r2__xrefs", binary=binary, at="str.decoding_finished")
    assert "announce" in gateway.text("r2__command", binary=binary, command="afl")


def test_a_command_that_hangs_blocks_nothing_and_is_stopped(start_gateway):
    gateway = start_gateway("[backends.r2]\ntimeout_seconds = 4")
    binary = gateway.add(build("cipher.c"))
    gateway.text("r2__info", binary=binary)
    with ThreadPoolExecutor(1) as pool:
        hanging = pool.submit(gateway.error, "r2__command", binary=binary, command="!sleep 600")
        wait_until(lambda: gateway.processes("sleep", "r2"))
        assert "decode" in gateway.text("r2__disassemble", binary=binary, at="main") and not hanging.done()
        assert "no answer in 4 s" in hanging.result()
    assert "again" in gateway.text("r2__command", binary=binary, command="?e again")
