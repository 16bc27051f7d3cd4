"""The guards, tried from the inside, on files and listeners of the test's own."""

import os
import select
import socket
import subprocess

import pytest

from programs.build import build


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def test_writes_only_to_the_workspace_and_its_temporary_folder(gateway, tmp_path):
    assert (
        gateway.shell('echo 1 > made && echo 2 > "$TMPDIR/made" && mv "$TMPDIR/made" moved')["exit_code"] == 0
    )
    victim = tmp_path / "victim"
    victim.write_text("whole")
    for attempt in (f"echo x > {victim}", f"rm {victim}", f"truncate -s0 {victim}", f"ln {victim} hard"):
        assert gateway.shell(attempt)["exit_code"] != 0, attempt
    assert gateway.shell(f"touch {tmp_path}/new {gateway.state}/notebooks/new")["exit_code"] != 0
    assert victim.read_text() == "whole" and list(tmp_path.iterdir()) == [victim]
    assert not (gateway.state / "notebooks" / "new").exists()


def test_cannot_read_the_token_the_home_or_the_environment(start_gateway, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    (home / "key").write_text("home-secret")
    gateway = start_gateway(env={"HOME": str(home), "CLOUD_KEY": "environment-secret"})
    own_processes = [gateway.process.pid, gateway.pid("shell")]
    environments = " ".join(f"/proc/{pid}/environ" for pid in own_processes)
    result = gateway.shell(
        f"env; ln -s {gateway.state}/token link; cat link {home}/key {environments} | tr -d '\\0'"
    )
    assert "Permission denied" in result["stderr"] and "PATH=" in result["stdout"]
    for secret in (gateway.token, "home-secret", "environment-secret"):
        assert secret not in result["stdout"]


def test_a_grant_above_the_state_folder_still_hides_it(start_gateway):
    granted = start_gateway('[backends.shell]\nread = ["/"]')
    (granted.state / "private").write_text("state-secret")
    (granted.state.parent / "public").write_text("public")
    granted.restart()
    assert granted.shell(f"cat {granted.state.parent}/public {granted.state}/private")["stdout"] == "public"


@pytest.mark.parametrize("toolchain", ["x86-64", "x86"])
def test_a_sample_runs_but_has_no_network(gateway, listener, toolchain):
    sample = gateway.add(build("connector.c", toolchain, ["-static"]), f"connector-{toolchain}")
    result = gateway.shell(f"./{sample} {listener}")
    assert (result["stdout"], result["exit_code"]) == ("running\n", 1)


def test_cannot_send_a_datagram_to_loopback(gateway):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        command = f"printf x > /dev/udp/127.0.0.1/{server.getsockname()[1]}"
        assert gateway.shell(command)["exit_code"] != 0
        assert not select.select([server], [], [], 0)[0]
        subprocess.run(["bash", "-c", command], check=True)
        assert server.recv(1) == b"x"


def test_cannot_reach_a_unix_socket(gateway, tmp_path):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(tmp_path / "s"))
        server.listen()
        script = f"use IO::Socket::UNIX; print IO::Socket::UNIX->new(q({tmp_path}/s)) ? q(in) : q(refused)"
        assert gateway.shell(f"perl -e '{script}'")["stdout"] == "refused"


@pytest.mark.parametrize("toolchain", ["x86-64", "x86"])
def test_cannot_send_a_datagram_to_a_unix_socket(gateway, toolchain):
    sample = gateway.add(build("datagram.c", toolchain, ["-static"]), f"datagram-{toolchain}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(str(gateway.workspace / f"{toolchain}.socket"))
        assert gateway.shell(f"./{sample} {server.getsockname()}")["stdout"] == "running\n"
        assert not select.select([server], [], [], 0)[0]
        subprocess.run([gateway.workspace / sample, server.getsockname()], check=True)
        assert server.recv(1) == b"x"


def test_sets_its_own_limits_and_those_of_no_other_process(gateway):
    assert gateway.shell("ulimit -n 50; ulimit -n")["stdout"] == "50\n"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert "Permission denied" in gateway.shell(f"prlimit --pid {other.pid} --nofile=50")["stderr"]


@pytest.mark.parametrize("toolchain", ["x86-64", "x86"])
def test_changes_the_metadata_only_of_what_it_may_write(start_gateway, tmp_path, toolchain):
    gateway = start_gateway(f'[backends.shell]\nread = ["{tmp_path}"]')
    sample, victim = gateway.add(build("metadata.c", toolchain, ["-static"])), tmp_path / "victim"
    victim.touch()
    (gateway.workspace / "link").symlink_to(victim)
    before = victim.stat()
    for path, expected in [("own", "did"), (victim, "failed"), ("link", "failed")]:
        report = gateway.shell(f"touch own; ./{sample} {path}")["stdout"]
        assert {line.split()[0] for line in report.splitlines()} == {expected}, report
    assert "Operation not supported" in gateway.shell(f"chattr +d {victim}")["stderr"]
    assert victim.stat().st_ctime_ns == before.st_ctime_ns and not os.listxattr(victim)


def test_a_writable_device_keeps_its_mode(start_gateway):
    terminal, device = os.openpty()
    with open(terminal), open(device):
        path, mode = os.ttyname(device), os.fstat(device).st_mode
        gateway = start_gateway(f'[backends.shell]\nwrite = ["{path}"]')
        assert gateway.shell(f"echo > {path} && touch {path} && ! chmod 666 {path}")["exit_code"] == 0
        assert os.fstat(device).st_mode == mode


def test_everyday_tools_keep_modes_and_times(gateway):
    script = """set -e; mkdir -p kept/a; cd kept; echo 'int main() {}' > a/x.c; gcc a/x.c -o a/x; a/x
        ln -s absent a/link; touch -h -d @1000 a/x a/link; chmod -R o-rx a; sed -i s/int/long/ a/x.c
        cp -a a copied; tar cf a.tar a; mkdir out; tar xpf a.tar -C out; install -p -m 750 a/x installed
        mv a "$TMPDIR"; mv "$TMPDIR/a" moved; stat -c '%a %Y' {copied,out/a,moved}/{x,link} installed"""
    result = gateway.shell("umask 022; " + script)
    assert (result["stdout"], result["stderr"]) == ("750 1000\n777 1000\n" * 3 + "750 1000\n", "")


def test_config_grants_network_and_paths(start_gateway, listener, tmp_path):
    readable, writable = tmp_path / "readable", tmp_path / "writable"
    readable.mkdir()
    writable.mkdir()
    (readable / "file").write_text("shared")
    gateway = start_gateway(
        f'[backends.shell]\nnetwork = true\nread = ["{readable}"]\nwrite = ["{writable}"]'
    )
    sample = gateway.add(build("connector.c", "x86-64", ["-static"]))
    assert gateway.shell(f"./{sample} {listener} && cp {readable}/file {writable}")["exit_code"] == 0
    assert (writable / "file").read_text() == "shared"
    assert gateway.shell(f"touch {readable}/new")["exit_code"] != 0


def test_long_output_is_not_written_through_a_planted_link(gateway, tmp_path):
    result = gateway.shell(f"rm -rf .regate; ln -s {tmp_path} .regate; seq 100000")
    (gateway.workspace / ".regate").unlink()
    assert "could not be kept" in result["stdout"] and not list(tmp_path.iterdir())


def test_without_landlock_code_is_off_until_the_user_allows_it(start_gateway):
    launcher = [build("without_landlock.c")]
    gateway = start_gateway(launcher=launcher)
    refusal = gateway.error("shell__exec", command="touch ran")
    assert "no Landlock" in refusal and "unconfined = true" in refusal
    assert not (gateway.workspace / "ran").exists()
    assert "ELF" in gateway.text("native__triage", binary=gateway.add("/usr/bin/true"))
    allowed = start_gateway("[backends.shell]\nunconfined = true", launcher=launcher)
    assert allowed.shell("echo on")["stdout"] == "on\n"
