"""What can be checked of the container without an engine: its files, and its entrypoint on this machine."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, Gateway, executable
from programs.build import build

USER = 4321


def linter(name):
    folder = subprocess.check_output([ROOT / "scripts/install-linters"], text=True).strip()
    return shutil.which(name, path=f"{folder}:{os.environ['PATH']}") or pytest.skip(
        f"NOT TESTED: {name} is missing"
    )


@pytest.fixture(scope="module")
def service():
    output = subprocess.check_output([linter("docker-compose"), "config", "--format", "json"], cwd=ROOT)
    return json.loads(output)["services"]["regate"]


def test_compose_is_valid_and_gives_away_nothing(service):
    assert [(port["host_ip"], port["published"]) for port in service["ports"]] == [("127.0.0.1", "3100")]
    assert {(mount["type"], mount["target"]) for mount in service["volumes"]} == {
        ("bind", "/workspace"),
        ("volume", "/state"),
    }
    assert service["init"] and service["healthcheck"] and service["mem_limit"] and service["pids_limit"]
    assert service["cap_drop"] == ["ALL"] and service["security_opt"] == ["no-new-privileges:true"]
    assert all(f"ARG {name}=" in (ROOT / "Dockerfile").read_text() for name in service["build"]["args"])


def test_the_workflow_and_the_containers_scripts_pass_their_linters():
    shellcheck = linter("shellcheck")
    subprocess.run(
        [linter("actionlint"), "-shellcheck", shellcheck, *ROOT.glob(".github/workflows/*")], check=True
    )
    scripts = [path for path in ROOT.glob("container/*") if not path.suffix]
    subprocess.run([shellcheck, "--severity=warning", *scripts], check=True)


@pytest.fixture(scope="module", params=["with Landlock", "without Landlock"])
def contained(request, service):
    """A gateway that the entrypoint started, with only the capabilities that the compose file gives."""
    if os.geteuid() != 0:
        pytest.skip("THE ENTRYPOINT IS NOT TESTED: it needs root")
    kernel = build("without_landlock.c") if request.param == "without Landlock" else "env"
    capabilities = ",".join(f"+{name.lower()}" for name in service["cap_add"])
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        Path(folder).chmod(0o755)
        copy, wrapper = shutil.copy(executable(), folder), Path(folder, "wrapper")
        # The harness's seventh argument is the workspace, and its ninth the state folder.
        wrapper.write_text(f"""#!/bin/sh
            chmod 755 "$(dirname "$7")" && mkdir -p "$7" && chown {USER}:{USER} "$7" && cd /
            export REGATE_EXECUTABLE={copy} REGATE_WORKSPACE="$7" REGATE_VOLUME="$9" PATH=/usr/bin:/bin
            exec {kernel} setpriv --bounding-set -all,{capabilities} --no-new-privs \\
                {ROOT}/container/entrypoint serve --host 127.0.0.1 --port 0""")
        wrapper.chmod(0o755)
        patch.setenv("REGATE_BIN", str(wrapper))
        with Gateway() as gateway:
            yield gateway


def test_files_belong_to_the_workspaces_owner_and_notes_outlive_a_restart(contained):
    assert contained.shell("cp /usr/bin/true made && id -G")["stdout"] == f"{USER}\n"
    contained.text("native__annotate", binary="made", edits=[{"op": "note", "text": "kept"}])
    contained.text("native__export", binary="made", format="report")
    owners = {(path.stat().st_uid, path.stat().st_gid) for path in contained.workspace.glob("made*")}
    token = contained.token
    contained.restart()
    assert owners == {(USER, USER)} and contained.token == token
    assert "kept" in contained.text("native__annotations", binary="made")
    assert "main" in contained.text("native__decompile", binary="made", at="main")


def test_a_sample_reaches_neither_the_token_nor_the_notebooks(contained):
    own = [contained.process.pid, contained.pid("shell"), "$PPID"]
    private = [f"/proc/{pid}/{name}" for pid in own for name in ("environ", "mem")]
    guarded = ["token", "regate/notebooks", "regate/skills", "regate/server.json"]
    for path in [*(contained.state / name for name in guarded), *private]:
        assert "Permission denied" in contained.shell(f"exec 3<{path}")["stderr"], path
    assert contained.shell(f"cd {contained.state}/regate && mv notebooks moved")["exit_code"] != 0
    status = contained.shell("env; cat /proc/self/status")["stdout"]
    assert contained.token not in status and "CapPrm:\t0000000000000000" in status


def test_the_toolbox_gets_terminals_and_shared_memory(contained):
    assert contained.shell('script -qec tty /dev/null && rm "$(mktemp -p /dev/shm)"')["exit_code"] == 0


def test_a_sample_has_no_network_and_can_be_debugged(contained):
    sample = contained.add(build("connector.c", "x86-64", ["-static"]))
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
        result = contained.shell(f"./{sample} {port}")
        assert (result["stdout"], result["exit_code"]) == ("running\n", 1)
        session = contained.json("debug__launch", binary=sample, args=[port], timeout=120)["session"]
        assert contained.json("debug__run", session=session, timeout=120)["exit_code"] == 1
