"""The command line, the token and the config."""

import json
import os
import re
import subprocess

import pytest

from gateway.children import section, stdio_child, without_built_ins
from harness import Client, executable


def printed_header(gateway):
    """What the start-up line gives `claude` as the header, when a shell runs it."""
    [line] = [line for line in gateway.log().splitlines() if "claude mcp add" in line]
    assert f"--transport http regate {gateway.url}" in line
    script = f'claude() {{ for last; do :; done; printf %s "$last"; }}; {line}'
    return subprocess.check_output(["sh", "-c", script], env=gateway.env, text=True)


def test_the_token_is_private_lasting_and_never_logged(start_gateway):
    gateway = start_gateway(without_built_ins(), env={"REGATE_LOG": "trace"})
    token = gateway.token
    assert len(token) >= 32 and (gateway.state / "token").stat().st_mode & 0o777 == 0o600
    assert printed_header(gateway) == f"Authorization: Bearer {token}"
    assert token not in gateway.log()
    gateway.restart()
    assert gateway.token == token


def test_a_token_from_the_environment_is_not_stored_or_given_to_children(start_gateway, tmp_path):
    spy = section(
        "spy", command="sh", args=["-c", "env > seen; exit 69"], cwd=str(tmp_path), env={"GIVEN": "$HOME"}
    )
    gateway = start_gateway(without_built_ins(spy), env={"REGATE_TOKEN": "open-sesame"})
    assert printed_header(gateway) == "Authorization: Bearer open-sesame"
    assert not (gateway.state / "token").exists()
    seen = (tmp_path / "seen").read_text()
    assert "GIVEN=$HOME" in seen and "open-sesame" not in seen + gateway.log()


def test_no_auth_on_loopback_still_checks_the_origin(start_gateway):
    client = Client(start_gateway(without_built_ins(), args=["--no-auth"]).port, None)
    assert "gateway__status" in client.tools()
    assert client.post(client.message("tools/list"), {"Origin": "http://page.test"}).status == 403


def test_settings_and_prefix_reach_a_built_in_backend(start_gateway, tmp_path):
    (tmp_path / "granted").write_text("visible")
    gateway = start_gateway(f"[backends.shell]\nprefix = 'sh'\nread = [{json.dumps(str(tmp_path))}]")
    assert gateway.json("sh__exec", command=f"cat {tmp_path}/granted")["stdout"] == "visible"


def test_a_noisy_child_and_a_log_that_nobody_reads_block_nothing(tmp_path):
    (tmp_path / "config.toml").write_text(without_built_ins(stdio_child("noisy")))
    command = [executable(), "--port", "0", "--no-auth", "--state", "state", "--config", "config.toml"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as gateway:
        try:
            client = Client(int(re.search(rb":(\d+)/mcp", gateway.stdout.readline())[1]), None)
            assert client.text("noisy__flood") == "flooded"
        finally:
            gateway.terminate()
        assert gateway.wait(30) == 0


def refusal(folder, *args):
    env = os.environ | {"XDG_STATE_HOME": str(folder / "xdg"), "XDG_CONFIG_HOME": str(folder / "xdg")}
    ended = subprocess.run(
        [executable(), *args], cwd=folder, env=env, capture_output=True, text=True, timeout=30
    )
    assert ended.returncode == 1 and ended.stdout == ""
    return ended.stderr


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["--no-auth", "--host", "0.0.0.0"], "--no-auth is refused off loopback"),
        (["--state", "workspace/deep/state"], "is inside the workspace"),
        (["--state", "link-in/state"], "is inside the workspace"),
        (["--state", "workspace/link-out"], "is inside the workspace"),
        (["--workspace", "."], "is inside the workspace"),
        (["--config", "workspace/config.toml"], "is inside the workspace"),
        (["--config", "missing.toml"], "cannot read the config"),
        (
            ["--config", "wrong.toml"],
            'wrong.toml, line 3: `backends.ida.ulr`: unknown key. Did you mean "url"?',
        ),
    ],
)
def test_unsafe_or_wrong_starts_are_refused(tmp_path, args, expected):
    (tmp_path / "workspace").mkdir()
    (tmp_path / "workspace/config.toml").touch()
    (tmp_path / "workspace/link-out").symlink_to(tmp_path)
    (tmp_path / "link-in").symlink_to("workspace")
    (tmp_path / "wrong.toml").write_text("# IDA\n[backends.ida]\nulr = 'http://127.0.0.1:1/secret'")
    message = refusal(tmp_path, "--port", "0", *args)
    assert expected in message and "secret" not in message
    assert sorted(os.listdir(tmp_path / "workspace")) == ["config.toml", "link-out"]


def test_a_port_in_use_is_explained(start_gateway, tmp_path):
    assert "already running" in refusal(tmp_path, "--port", str(start_gateway(without_built_ins()).port))
