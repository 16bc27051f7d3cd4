"""Children that are slow, absent, broken or dying."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from gateway.children import (
    FIXTURE,
    TOOL_COUNT,
    hold,
    http_server,
    result_text,
    section,
    stdio_child,
    wait_for_state,
    without_built_ins,
)
from harness import LEGACY, MODERN, wait_until
from harness.gateway import is_alive


@pytest.fixture
def start(start_gateway):
    return lambda *sections, top="", **options: start_gateway(
        without_built_ins(*sections, top=top), **options
    )


def family(gateway, backend):
    """The child, with a grandchild and a daemon that it starts."""
    gateway.text(f"{backend}__spawn")
    child = psutil.Process(gateway.pid(backend))
    sleepers = wait_until(lambda: len(found := gateway.processes("sleep")) == 2 and found)
    return [child, *sleepers]


def test_a_slow_starter_delays_nobody_and_its_calls_wait(start, tmp_path):
    gateway = start(stdio_child("slow", "--wait-for", tmp_path / "go"), stdio_child("quick"), wait=False)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(gateway.text, "slow__echo", text="at last")
        assert gateway.text("quick__echo", text="now") == "now"
        assert {name.split("__")[0] for name in gateway.tools()} == {"gateway", "quick"}
        assert gateway.backends()["slow"]["state"] == "starting"
        notices = gateway.notices()
        (tmp_path / "go").touch()
        assert waiting.result() == "at last"
    notices.until("notifications/tools/list_changed")


def test_a_crash_fails_its_calls_by_name_and_runs_nothing_twice(start, tmp_path):
    gateway = start(stdio_child("frail"))
    bystander, tools = hold(gateway, "frail", "a"), gateway.tools()
    for message in (gateway.error("frail__crash", tally=str(tmp_path / "tally")), result_text(bystander)):
        assert "Backend `frail` exited with code 7" in message
        assert "cheese" in message and "not repeated" in message
    assert gateway.text("frail__echo", text="back") == "back"
    assert (tmp_path / "tally").read_text() == "ran\n"
    assert gateway.tools() == tools
    status = gateway.text("gateway__status")
    assert (
        f"frail: ready, {TOOL_COUNT} tools, 1 restarts" in status
        and "last error: exited with code 7" in status
    )
    assert "\x1b" not in status + gateway.log()


def test_a_dead_child_leaves_no_grandchild_and_no_zombie(start):
    gateway = start(stdio_child("parent"))
    for _ in range(3):
        processes = family(gateway, "parent")
        gateway.kill_backend("parent")
        gateway.text("parent__echo")
        assert not any(process.is_running() for process in processes)
    wait_until(lambda: len(gateway.descendants()) == 2)
    assert all(map(is_alive, gateway.descendants()))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_nothing_outlives_the_gateway(start_gateway, how):
    gateway = start_gateway(stdio_child("stubborn", "--quirk", "ignores-eof"))
    processes = family(gateway, "stubborn") + gateway.descendants()
    call = hold(gateway, "stubborn", "a")
    # As a terminal sends Ctrl-C.
    os.killpg(gateway.process.pid, how)
    assert gateway.process.wait(30) == (-how if how == signal.SIGKILL else 0)
    wait_until(lambda: not any(map(is_alive, processes)))
    assert how == signal.SIGKILL or "shutting down" in result_text(call)


@pytest.mark.parametrize("era", ["modern", "legacy"])
def test_a_child_that_stops_answering_is_replaced(start, era):
    gateway = start(stdio_child("stuck", "--era", era, hang_seconds=1))
    processes, call = family(gateway, "stuck"), hold(gateway, "stuck", "a")
    processes[0].suspend()
    assert "Backend `stuck` stopped answering" in result_text(call)
    assert gateway.text("stuck__echo", text="back") == "back"
    assert not any(process.is_running() for process in processes)


def test_silence_is_no_hang_while_a_child_computes_or_only_ignores_ping(start):
    gateway = start(
        stdio_child("busy", "--era", "legacy", "--quirk", "one-thread", hang_seconds=1),
        stdio_child("rude", "--era", "legacy", "--quirk", "ignores-ping", hang_seconds=1),
    )
    assert gateway.text("busy__compute", seconds=2.5) == "computed"
    assert [gateway.backends()[name]["restarts"] for name in ("busy", "rude")] == [0, 0]


def test_a_child_that_closes_its_output_is_replaced(start):
    gateway = start(stdio_child("mute"))
    assert "closed its output" in gateway.error("mute__close_output")
    assert gateway.text("mute__echo", text="back") == "back"


def test_failed_children_are_explained_and_take_only_their_own_tools(start):
    gateway = start(
        section("absent", command="no-such-program-anywhere"),
        section("unsplit", command="sleep 600"),
        section("uninstalled", command="sh", args=["-c", "echo Run: apt install frob >&2; exit 69"]),
        section("dying", command="sh", args=["-c", "echo bad licence >&2; exit 1"]),
        section("silent", command="sleep", args=["600"], start_seconds=0.3),
        stdio_child("good"),
    )
    for name, state, cause, fix in [
        ("absent", "unavailable", "cannot be started", "Install `no-such-program-anywhere`"),
        ("unsplit", "unavailable", "cannot be started", "put its arguments in `args`"),
        ("uninstalled", "unavailable", "is not installed", "Run: apt install frob"),
        ("dying", "failed", "bad licence", "[backends.dying]"),
        ("silent", "failed", "did not start within", "start_seconds"),
    ]:
        status, message = wait_for_state(gateway, name, state), gateway.error(f"{name}__anything")
        assert cause in status["last_error"] and fix in status["fix"]
        assert f"`{name}`" in message and cause in message and fix in message
    assert "enabled = false" in gateway.error("shell__exec")
    assert {name.split("__")[0] for name in gateway.tools()} == {"gateway", "good"}


@pytest.mark.parametrize("version", [MODERN, LEGACY])
def test_a_child_that_keeps_dying_leaves_the_list_and_is_tried_again(start, tmp_path, version):
    broken = tmp_path / "broken"
    gateway = start(
        section("flaky", command="sh", args=["-c", f'test ! -e {broken} && exec "$@"', "sh", *FIXTURE])
    )
    client = gateway.client(version)
    notices, tools = client.notices(), client.tools()
    broken.touch()
    gateway.kill_backend("flaky")
    notices.until("notifications/tools/list_changed")
    assert set(client.tools()) == {name for name in tools if name.startswith("gateway__")}
    assert gateway.backends()["flaky"]["state"] == "failed"
    broken.unlink()
    notices.until("notifications/tools/list_changed")
    assert client.tools() == tools


@pytest.mark.parametrize("quirk", ["banner", "ignores-probe", "exits-on-probe"])
def test_a_legacy_child_with_a_quirk_works(start, quirk):
    gateway = start(stdio_child("odd", "--era", "legacy", "--quirk", quirk), wait=False)
    assert gateway.text("odd__echo", text="fine") == "fine"


def test_broken_output_fails_one_call_at_most(start):
    gateway = start(stdio_child("odd"), top="max_message_mb = 1")
    bystander = hold(gateway, "odd", "a")
    assert (
        gateway.text("odd__verbatim", hex=b'{"content":[{"type":"text","text":"a\xffb"}]}'.hex())
        == "a\ufffdb"
    )
    assert "broken message" in gateway.error("odd__verbatim", hex=b'{"content":NaN}'.hex())
    assert "max_message_mb" in gateway.error("odd__large", size=3 << 20)
    gateway.text("odd__release", name="a")
    assert result_text(bystander) == "a"


def test_a_subscription_survives_a_restart(start):
    gateway = start(stdio_child("notes", "--era", "legacy"))
    notices = gateway.notices(resourceSubscriptions=["note://shared"])
    gateway.kill_backend("notes")
    wait_until(lambda: '["note://shared"]' in gateway.text("notes__received"))
    gateway.text("notes__touch", uri="note://shared")
    assert notices.until("notifications/resources/updated")["uri"] == "note://shared"


def test_two_backends_may_share_an_empty_prefix(start):
    gateway = start(stdio_child("first", prefix=""), stdio_child("second", prefix=""))
    tools = gateway.tools()
    assert len(tools) == 2 * TOOL_COUNT + sum(name.startswith("gateway__") for name in tools)
    gateway.text("release", name="a")
    [twin] = [name for name in tools if name.startswith("hold_")]
    assert gateway.text("hold", name="a") == "a"
    waiting = gateway.send(
        "tools/call", {"name": twin, "arguments": {"name": "a"}, "_meta": {"progressToken": 1}}
    )
    gateway.kill_backend("second")
    assert "Backend `second`" in result_text(waiting)
    gateway.restart()
    assert gateway.tools() == tools


@pytest.mark.parametrize("era", ["modern", "legacy"])
def test_an_http_server_that_comes_and_goes(start, era):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    gateway = start(
        section("gui", url=f"http://127.0.0.1:{port}/mcp?key=hush", headers={"Authorization": "Bearer hush"})
    )
    assert "cannot be reached" in gateway.error("gui__echo")
    for _ in range(2):
        with http_server("--era", era, "--token", "hush", port=port):
            wait_until(lambda: "gui__echo" in gateway.tools())
            call = hold(gateway, "gui", "a")
        assert "Backend `gui`" in result_text(call)
        wait_until(lambda: "gui__echo" not in gateway.tools())
    with http_server("--era", era, "--token", "changed", port=port):
        wait_until(lambda: "refused our credentials" in gateway.error("gui__echo"))
    assert "hush" not in gateway.log() + gateway.text("gateway__status")


def test_a_server_that_died_behind_a_proxy_is_not_reported_healthy(start, tmp_path, monkeypatch):
    monkeypatch.setenv("FIXTURE_BAD_GATEWAY", str(tmp_path / "gone"))
    with http_server() as url:
        gateway = start(section("far", url=url, hang_seconds=2))
        (tmp_path / "gone").touch()
        assert "HTTP 502" in gateway.error("far__echo")
        assert "HTTP 502" in wait_until(lambda: gateway.backends()["far"]["last_error"])
        (tmp_path / "gone").unlink()
        wait_for_state(gateway, "far", "ready")
        assert gateway.text("far__echo", text="back") == "back"


def test_a_missing_engine_is_logged_once_however_often_it_is_tried(start, tmp_path):
    script = f"echo >> {tmp_path}/tries; echo Run: apt install frob >&2; exit 69"
    gateway = start(section("uninstalled", command="sh", args=["-c", script]))
    wait_until(lambda: gateway.error("uninstalled__anything") and len((tmp_path / "tries").read_text()) > 2)
    assert gateway.log().count("uninstalled: Run: apt install frob") == 1
