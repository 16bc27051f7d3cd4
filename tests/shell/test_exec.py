import json
import uuid

import psutil

from harness import wait_until


def marked(marker):
    return [p for p in psutil.process_iter(["cmdline"]) if marker in " ".join(p.info["cmdline"] or [])]


def test_gives_both_streams_and_the_exit_code(gateway):
    command = "echo out; echo err >&2; exit 3"
    result = gateway.json("shell__exec", command=command)
    assert result == {"exit_code": 3, "stdout": "out\n", "stderr": "err\n", "timed_out": False}
    assert gateway.text("shell__exec", command=command) == "out\n[stderr]\nerr\n[exit code 3]"


def test_runs_in_the_workspace_or_a_folder_of_it(gateway):
    assert gateway.json("shell__exec", command="mkdir 'a b'; pwd")["stdout"] == f"{gateway.workspace}\n"
    assert gateway.json("shell__exec", command="pwd", workdir="a b")["stdout"] == f"{gateway.workspace}/a b\n"
    assert "outside the workspace" in gateway.error("shell__exec", command="pwd", workdir="..")


def test_stdin_is_given_or_closed(gateway):
    assert gateway.json("shell__exec", command="cat")["stdout"] == ""
    assert gateway.json("shell__exec", command="wc -c", stdin="密" * 100_000)["stdout"] == "300000\n"
    assert gateway.json("shell__exec", command="true", stdin="x" * 1_000_000)["exit_code"] == 0


def test_a_signal_shows_in_the_exit_code(gateway):
    assert gateway.json("shell__exec", command="kill -SEGV $$")["exit_code"] == 139


def test_a_timeout_kills_the_whole_tree_and_keeps_the_output(gateway):
    marker = uuid.uuid4().hex
    escapee = f"(setsid bash -c 'trap \"\" TERM; exec -a {marker} sleep 600' &)"
    result = gateway.json("shell__exec", command=f"echo early; {escapee}; sleep 600", timeout=1.5)
    assert (result["timed_out"], result["stdout"]) == (True, "early\n")
    assert not marked(marker)


def test_a_background_process_neither_hangs_the_call_nor_outlives_it(gateway):
    marker = uuid.uuid4().hex
    assert gateway.json("shell__exec", command=f"(exec -a {marker} sleep 600) & echo ok")["stdout"] == "ok\n"
    assert not marked(marker)


def test_cancelling_a_call_kills_its_command(gateway):
    marker = uuid.uuid4().hex
    call = {"name": "shell__exec", "arguments": {"command": f"exec -a {marker} sleep 600"}}
    message, connection = gateway.message("tools/call", call), gateway.connect()
    connection.request("POST", gateway.path, json.dumps(message), gateway.headers(message))
    wait_until(lambda: marked(marker))
    connection.close()
    wait_until(lambda: not marked(marker))


def test_long_output_is_cut_and_kept_whole(gateway):
    expected = "".join(f"{number}\n" for number in range(1, 200_001))
    text = gateway.text("shell__exec", command="seq 200000; seq 200000 >&2")
    assert len(text) <= 16_000 and text.endswith("200000\n[exit code 0]")
    result = gateway.json("shell__exec", command="seq 200000")
    assert result["stdout"].startswith("1\n2\n") and result["stdout"].endswith("200000\n")
    assert result["stdout_file"] in result["stdout"]
    assert (gateway.workspace / result["stdout_file"]).read_text() == expected


def test_binary_output_is_escaped_and_kept_whole(gateway):
    result = gateway.json("shell__exec", command=r"printf 'a\xff\0b'")
    assert result["stdout"].startswith(r"a\xff\x00b")
    assert (gateway.workspace / result["stdout_file"]).read_bytes() == b"a\xff\0b"
    assert gateway.text("shell__exec", command=r"printf '\033[2J'").startswith(r"\x1b[2J")


def test_bad_arguments_are_explained(gateway):
    assert "Missing argument `command`" in gateway.error("shell__exec")
    assert "in seconds" in gateway.error("shell__exec", command="true", timeout=0)
    assert "NUL" in gateway.error("shell__exec", command="echo \0")
    assert gateway.json("shell__exec", command="true", timeout="5")["exit_code"] == 0
