"""Traces, while somebody else stops or kills the program or gdb."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from harness import wait_until
from harness.client import text_of

# `env` hands each to `putenv`.
SETTINGS = [f"N{number}=" for number in range(150)]


@pytest.fixture
def trace(gateway):
    """Starts a trace, and returns its future."""
    gateway.require("debug")
    arguments = {"binary": gateway.add("/usr/bin/env"), "at": "putenv"}
    with ThreadPoolExecutor(1) as pool:
        yield lambda way, **more: pool.submit(way, "debug__trace", **arguments, **more)


def catch_program(gateway, call):
    """As early as can be. `None` if the call is over by then."""
    [gdb] = wait_until(lambda: gateway.processes("gdb", "debug")[:1] or (call.done() and [None]))
    with suppress(psutil.NoSuchProcess):
        while not call.done():
            for child in gdb.children():
                with suppress(psutil.NoSuchProcess):
                    if child.name() == "env":
                        return child
    return None


def test_being_stopped_and_continued_neither_repeats_nor_drops_a_call(gateway, trace):
    call = trace(gateway.json, args=["-i", *SETTINGS], timeout=120)
    program = catch_program(gateway, call)
    with suppress(psutil.NoSuchProcess):
        # Until then it has not mapped the C library, and gdb is still starting it.
        wait_until(lambda: any("libc" in area.path for area in program.memory_maps()))
        while not call.done():
            program.suspend()
            time.sleep(0.002)
            program.resume()
            time.sleep(0.01)
    assert [row["arguments"][0]["string"] for row in call.result()["items"]] == SETTINGS


def test_a_kill_while_gdb_starts_the_program_is_reported_as_that(gateway, trace):
    for delay in range(0, 60, 5):
        call = trace(gateway.call, args=["sleep", "60"], timeout=60)
        if program := catch_program(gateway, call):
            time.sleep(delay / 1000)
            with suppress(psutil.NoSuchProcess):
                program.kill()
        answer = text_of(call.result())
        assert "timeout" not in answer and "first instruction" not in answer


def test_a_gdb_that_hangs_gets_no_longer_than_a_short_trace_is_worth(gateway, trace):
    call = trace(gateway.error, args=["-i", *SETTINGS], timeout=5)
    wait_until(lambda: gateway.processes("gdb", "debug"))[0].suspend()
    assert "no answer in 5 s" in call.result()
