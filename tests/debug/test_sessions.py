"""Programs that misbehave, and the life of a session."""

import re
import select
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.gateway import is_alive
from programs.build import build


@pytest.mark.parametrize(
    ("toolchain", "mode"), [("x86-64", "loop"), ("x86-64", "blocked"), ("aarch64", "loop")]
)
def test_a_loop_is_interrupted_at_the_timeout(gatekeeper, toolchain, mode):
    session = gatekeeper(toolchain).launch(args=[mode], break_at="my_spin")
    for _ in range(2):
        stop = session.run(timeout=0.3)
        session.breakpoint(remove=[row["id"] for row in session.breakpoint()["items"]])
    assert "interrupted" in stop["reason"] and stop["at"]["label"].startswith("my_spin")


def test_a_flood_of_output_is_cut(gateway, gatekeeper):
    session = gatekeeper().launch(args=["noise"])
    text = gateway.text("debug__run", session=session.id, timeout=1)
    assert "bytes left out" in text and len(text) < 16_000


def test_attaches_to_a_daemon_that_the_program_forked_and_ends_it_with_the_session(gateway, gatekeeper):
    session = gatekeeper().launch(args=["fork"])
    assert session.run()["state"] == "exited"
    [daemon] = gateway.items("debug__sessions")[0]["pids"]
    assert "did not start" in session.error("attach", pid=gateway.pid("debug"))
    session.attach(pid=daemon)
    assert session.run(to="my_triangle")["at"]["label"] == "my_triangle"
    assert session.run(action="detach")["state"] == "running"
    assert session.attach()["state"] == "stopped"
    family = gateway.descendants("debug")
    gateway.json("debug__sessions", close=session.id)
    wait_until(lambda: not any(map(is_alive, family)))


def test_attaches_again_to_a_program_that_waits_for_input(gatekeeper):
    session = gatekeeper().launch(break_at="my_compare", timeout=120)
    assert session.run(action="detach")["state"] == "running"
    assert session.attach()["state"] == "stopped"
    assert session.run(input="x\n", timeout=120)["at"]["label"] == "my_compare"


def test_follows_a_child_and_an_exec(gatekeeper):
    program = gatekeeper()
    assert (
        program.launch(args=["fork"], follow_child=True, break_at="my_triangle").first["state"] == "stopped"
    )
    session = program.launch(args=["x"], break_at="my_compare")
    assert "became the program" in session.first["reason"]
    assert session.run()["output"] == "replaced\n"


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64"])
def test_killing_gdb_leaves_no_target_running(gateway, gatekeeper, toolchain):
    session = gatekeeper(toolchain).launch(break_at="my_compare", timeout=120)
    family = gateway.descendants("debug")
    [gdb] = gateway.processes("gdb", "debug")
    gdb.kill()
    wait_until(lambda: not any(map(is_alive, family)))
    assert "aunch again" in session.error("run")


def test_sessions_expire_and_are_not_pushed_out(start_gateway, gatekeeper):
    gateway = start_gateway("[backends.debug]\nmax_workers = 1")
    program = gatekeeper(gateway=gateway)
    session = program.launch(stdin="")
    assert "sessions are in use" in gateway.error("debug__launch", binary=program.binary)
    assert session.run()["exit_code"] == 2
    assert program.launch().first["state"] == "stopped"

    gateway = start_gateway("[backends.debug]\nidle_seconds = 1")
    session = gatekeeper(gateway=gateway).launch()
    wait_until(lambda: not gateway.descendants("debug"))
    assert "expired" in session.error("run")


def test_launches_that_race_for_the_last_place_push_no_session_out(start_gateway, gatekeeper):
    gateway = start_gateway("[backends.debug]\nmax_workers = 2")
    program = gatekeeper(gateway=gateway)
    first = program.launch(stdin="")
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda _: gateway.call("debug__launch", binary=program.binary), range(4))
    assert sum("sessions are in use" in str(answer) for answer in answers) == 3
    assert first.run()["exit_code"] == 2


def test_the_backend_does_not_follow_a_link_in_place_of_qemus_socket(gateway, gatekeeper):
    library = gateway.workspace / gateway.add(build("impostor.c", flags=["-shared", "-fPIC"]))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(gateway.workspace / "socket"))
        listener.listen()
        env = {"LD_PRELOAD": str(library), "TARGET": listener.getsockname()}
        assert "linked" in gateway.error("debug__launch", binary=gatekeeper("aarch64").binary, env=env)
        assert not select.select([listener], [], [], 0)[0]


def test_attaches_to_a_gdbserver(start_gateway, gatekeeper):
    program = gatekeeper(gateway=start_gateway("[backends.debug]\nnetwork = true"))
    command = ["gdbserver", "--once", "--no-disable-randomization", "127.0.0.1:0", program.path, "triangle"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(found[1] for line in server.stderr if (found := re.search(r"port (\d+)", line)))
            session = program.attach(remote=f"127.0.0.1:{port}")
            assert session.run(to="my_triangle")["at"]["address"] == hex(program.addresses["triangle"])
            assert session.run()["exit_code"] == 6
        finally:
            server.kill()
