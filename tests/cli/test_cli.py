import json
import os
import pty
import signal
import subprocess

import pytest

from cli.shell import environment
from gateway.children import stdio_child, wait_for_event
from harness import Gateway, executable
from programs.build import build


@pytest.fixture(scope="module")
def gateway():
    with Gateway("job_after_seconds = 0.2\n" + stdio_child("fix")) as running:
        running.add(build("errands.c", "x86-64", ["-O1", "-w"]), "errands")
        yield running


@pytest.fixture
def regate(gateway, tmp_path):
    def run(*words, code=0, stdin="", env=None):
        options = {"env": environment(gateway) | (env or {}), "cwd": tmp_path, "input": stdin}
        ended = subprocess.run([executable(), *map(str, words)], capture_output=True, text=True, **options)
        assert ended.returncode == code, ended.stderr
        return ended.stderr if code and not ended.stdout else ended.stdout

    return run


def test_tools_and_describe_come_from_the_live_catalogue(gateway, regate):
    assert [line.split()[0] for line in regate("tools").splitlines()] == list(gateway.tools())
    assert regate("tools", "yara", "rules").startswith("native__yara ")
    text = regate("describe", "native__search")
    assert (
        "(only reads)" in text
        and "--ignore-case\n" in text
        and '--kind "bytes"|' in text
        and "next_offset" in text
    )
    assert regate("call", "native__search", "--help") == text
    assert "--zone string" in regate("describe", "fix__received")
    assert json.loads(regate("describe", "fix__echo", "--json"))["name"] == "fix__echo"


def test_a_call_prints_what_the_running_server_answers(gateway, regate, tmp_path):
    words = ["native__decompile", "--binary", "errands", "--at", "main", "--at=run", "--addresses"]
    arguments = {"binary": "errands", "at": ["main", "run"], "addresses": True}
    assert regate("call", *words) == gateway.text("native__decompile", **arguments) + "\n"
    assert json.loads(regate("call", *words, "--json")) == gateway.json("native__decompile", **arguments)
    assert list(tmp_path.iterdir()) == []


def test_flags_take_their_types_from_the_schema(regate, tmp_path):
    note = '{"op": "comment", "at": "run", "text": "-- 密 $HOME"}'
    regate("call", "native__annotate", "--binary", "errands", "--edits", note)
    assert "-- 密 $HOME" in regate("call", "native__annotations", "--binary=errands", "--kind", "comment")
    words = ["--kind", "text", "--pattern", "UPTIME", "--ignore_case", "true", "--limit", "0x1"]
    assert "uptime" in regate("call", "native__search", "--binary", "errands", *words)
    received = json.loads(
        regate("call", "fix__received", "--zone", "007", "--arguments", f'{{"n": {2**64 + 1}}}')
    )
    assert json.loads(received["line"])["params"]["arguments"] == {"zone": "007", "n": 2**64 + 1}
    (tmp_path / "script.js").write_bytes(b"\xef\xbb\xbfprint('aside');\r\nreturn [args.n]\r\n")
    assert (
        regate("call", "gateway__execute", "--code-file", "script.js", "--args", '{"n": 1}', "--json")
        == "[1]\n"
    )
    assert regate("call", "gateway__execute", "--code-file", "-", stdin="return 2") == "2\n"


@pytest.mark.parametrize(
    ("words", "code", "expected"),
    [
        ("native__functions --binary absent", 1, 'There is no "absent"'),
        ("native__function_s", 2, 'Did you mean "native__functions"'),
        ("native__functions --binry errands", 2, 'Did you mean "--binary"?'),
        ("native__functions", 2, "needs --binary"),
        ("native__functions --binary", 2, "needs a value"),
        ("native__functions --binary errands --limit many", 2, "--limit takes integer"),
        ("native__functions --binary a --binary b", 2, "more than once"),
        ("--read-only shell__exec --command true", 2, "read-only"),
    ],
)
def test_the_exit_code_tells_what_went_wrong(regate, words, code, expected):
    assert expected in regate("call", *words.split(), code=code)


def test_a_server_that_refuses_or_is_gone_is_exit_3(regate, start_gateway):
    assert "REGATE_TOKEN" in regate("tools", code=3, env={"REGATE_TOKEN": "wrong"})
    other = start_gateway("[backends.shell]\nenabled = false")
    reach = {"REGATE_URL": other.url, "REGATE_TOKEN": other.token}
    assert "is disabled" in regate("call", "shell__exec", "--command", "true", code=3, env=reach)
    other.stop()
    assert "cannot be reached" in regate("tools", code=3, env=reach)


def test_a_batch_answers_every_line(regate):
    echo = json.dumps({"name": "fix__echo", "arguments": {"text": "密"}})
    lines = f'\ufeff{echo}\r\n\r\n# a comment\n{{"name": "fix__refuse"}}\n  {echo} '
    assert regate("call", stdin=lines, code=1) == "密\n密\n"
    rows = [
        json.loads(row)
        for row in regate("call", "-", "--json", stdin=f"{lines}\nnonsense", code=2).splitlines()
    ]
    assert (
        rows[:3] == [{"result": "密"}, {"error": "No."}, {"result": "密"}]
        and "a line is JSON" in rows[3]["error"]
    )


def test_a_terminal_gets_progress_and_ctrl_c_cancels(gateway):
    ours, theirs = pty.openpty()
    command = [executable(), "call", "fix__hold", "--arguments", '{"name": "cli"}']
    with subprocess.Popen(command, env=environment(gateway), stderr=theirs) as process:
        shown = b""
        while b"[50%]" not in shown:
            shown += os.read(ours, 100)
        # It outlasts `job_after_seconds`, and still waits.
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.send_signal(signal.SIGINT)
    wait_for_event(gateway, "fix", "cancelled cli")
    os.close(ours)
    os.close(theirs)


def test_it_works_alone_with_the_same_notebook_when_the_server_is_gone(
    gateway, start_gateway, regate, tmp_path
):
    other = start_gateway()
    binary = other.add(gateway.workspace / "errands")
    other.stop(signal.SIGKILL)
    places = ["--state", other.state, "--config", other.config]
    assert "native__triage" in regate("tools", *places) and list(tmp_path.iterdir()) == []
    edits = '[{"op": "rename", "at": "run", "name": "named_alone"}]'
    regate(
        "call",
        "native__annotate",
        "--binary",
        binary,
        "--edits",
        edits,
        *places,
        "--workspace",
        other.workspace,
    )
    other.start()
    assert "named_alone" in other.text("native__functions", binary=binary)


def test_another_workspace_is_not_sent_to_the_running_server(regate, tmp_path):
    (tmp_path / "errands").write_text("not the server's file")
    assert "21 B" in regate("call", "native__binaries", "--workspace", tmp_path)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("des", ["describe"]),
        ("completions z", ["zsh"]),
        ("call fix__ec", ["fix__echo"]),
        ("call native__search --ig", ["--ignore-case"]),
        ("call native__search --kind co", ["constant", "code"]),
        ("call native__decompile --binary err", ["errands"]),
        ("call native__decompile --binary errands --at reve", ["reveal", "reveal_into"]),
    ],
)
def test_bash_completes_commands_tools_flags_and_values(gateway, line, expected):
    script = """
        source <(regate completions bash)
        COMP_WORDS=(regate "$@") COMP_CWORD=$#
        _regate regate
        echo "${COMPREPLY[@]}"
    """
    command = ["bash", "-c", script, "bash", *line.split()]
    assert subprocess.check_output(command, env=environment(gateway), text=True).split() == expected
