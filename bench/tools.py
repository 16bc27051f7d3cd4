"""Times every tool over HTTP, from the command line and in code mode, on binaries of three sizes."""

import argparse
import json
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import LARGE_LIBRARY, WITH_RADARE2, seconds, table
from tool_cases import BACKENDS, LIMITS, PEERS, RULE, Stage

from harness import Gateway
from harness.client import Json, text_of
from harness.gateway import executable
from programs.build import build

# A real file, and what makes the crackme about as large: a C++ library's code, or a payload.
SIZES = {
    "small": (Path("/usr/bin/gzip"), []),
    "medium": (Path("/usr/bin/wget"), ["-Wl,--whole-archive,-l:libstdc++.a,--no-whole-archive", "-lm"]),
    "large": (LARGE_LIBRARY, [f"-Wl,--format=binary,{LARGE_LIBRARY},--format=default,-z,noexecstack"]),
}
ROUNDS = 3
# A call that takes longer is made once in each way.
SLOW_SECONDS = 0.1
# No agent sends scripts closer together, and the process for the next one starts in between.
SCRIPT_PAUSE_SECONDS = 0.02
RUN_SCRIPTS = ("gateway__execute", "gateway__run_skill")
PEER_SECONDS = 3
# By case: its times, or why it has none.
Times = dict[str, list[float] | str]


class NoAnswerError(Exception):
    """Its text fills the case's cell."""


def over_http(gateway: Gateway, tool: str, arguments: Json) -> None:
    gateway.text(tool, **arguments)


def within(limit: int, gateway: Gateway, tool: str, arguments: Json) -> None:
    """Over HTTP. At the limit the client drops its connection, which cancels the call."""

    def give_up(*_: object) -> None:
        raise NoAnswerError(f"over {limit} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(limit)
    start = time.perf_counter()
    try:
        result = gateway.call(tool, **arguments)
    finally:
        signal.alarm(0)
    if result.get("isError"):
        assert re.search(r"\d [MG]B", text_of(result)), f"not for the file's size: {text_of(result)}"
        raise NoAnswerError(f"refused in {milliseconds(time.perf_counter() - start)}")


def from_command_line(gateway: Gateway, tool: str, arguments: Json) -> None:
    options = ["--state", str(gateway.state), "--arguments", json.dumps(arguments)]
    subprocess.run([executable(), "call", tool, *options], check=True, stdout=subprocess.DEVNULL)


def in_code_mode(gateway: Gateway, tool: str, arguments: Json) -> None:
    gateway.text("gateway__execute", code=f"await tools.{tool}(args); return 0", args=arguments)


def time_case(gateway: Gateway, tool: str, prepare: Callable[[], Json], limit: int | None) -> list[float]:
    """The first call, which has `limit` seconds, and then each way."""

    def once(way: Callable[[Gateway, str, Json], None]) -> float:
        arguments = prepare()
        if way is in_code_mode or tool in RUN_SCRIPTS:
            time.sleep(SCRIPT_PAUSE_SECONDS)
        return seconds(partial(way, gateway, tool, arguments))

    first, second = once(partial(within, limit) if limit else over_http), once(over_http)
    if second > SLOW_SECONDS:
        return [first, second, once(from_command_line), once(in_code_mode)]
    ways = (over_http, from_command_line, in_code_mode)
    return [first, *(statistics.median(once(way) for _ in range(ROUNDS)) for way in ways)]


def time_peer(command: str, **variables: str) -> float | None:
    """None if it takes too long."""
    limited = ["timeout", str(PEER_SECONDS), "bash", "-c", command]
    start = time.perf_counter()
    ended = subprocess.run(
        limited, env=WITH_RADARE2 | variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False
    )
    # grep says 1 when it finds nothing.
    assert ended.returncode in (0, 1, 124), f"{command}: {ended.stderr.decode()}"
    return None if ended.returncode == 124 else time.perf_counter() - start


def set_stage(gateway: Gateway, size: str) -> tuple[Stage, dict[str, str]]:
    """With the peers' variables."""
    path, ballast = SIZES[size]
    binary, program = gateway.add(path), gateway.add(build("crackme.c", flags=["-O1", "-DFGETS", *ballast]))
    static = build("crackme.c", flags=["-O1", "-DFGETS", "-static", *ballast], strip=True)
    gateway.text("native__functions", binary=program)
    functions = gateway.json("native__functions", binary=binary, offset=100, limit=2000)["items"]
    at, length = next((row["address"], row["size"]) for row in functions if 300 < row["size"] < 900)
    references = gateway.items("native__xrefs", binary=binary, at=at, direction="from")
    call = next((row["from"] for row in reversed(references) if row["kind"] == "call"), at)
    rules = gateway.folder / "rules.yar"
    rules.write_text(RULE)
    variables = {"F": str(path), "RULES": str(rules), "A": at, "Z": hex(int(at, 16) + length)}
    return Stage(gateway, size, binary, at, call, program, gateway.add(static, "static")), variables


def measure(
    size: str, backends: list[str], failures: list[str]
) -> tuple[Times, dict[str, float | None], set[str]]:
    """The cases' times, their peers', and the tools that are listed."""
    times: Times = {}
    with Gateway("[backends.ghidra]\nservers = true\n") as gateway:
        tools = gateway.tools()
        stage, variables = set_stage(gateway, size)
        for backend in backends:
            if backend != "gateway":
                gateway.require(backend)
            for title, given in BACKENDS[backend](stage):
                tool = title.split(",")[0]
                needs_binary = "binary" in tools[tool]["inputSchema"].get("required", [])
                prepare = partial(arguments_of, given, stage.binary, needs_binary)
                limit = LIMITS.get(title) if size == "large" else None
                try:
                    times[title] = time_case(gateway, tool, prepare, limit)
                except NoAnswerError as why:
                    times[title] = str(why)
                except (AssertionError, subprocess.CalledProcessError) as failure:
                    failures.append(f"{title}, {size}: {failure}")
        peers = {title: time_peer(command, **variables) for title, command in PEERS.items() if title in times}
    return times, peers, set(tools)


def arguments_of(given: Json | Callable[[], Json], binary: str, needs_binary: bool) -> Json:
    return ({"binary": binary} if needs_binary else {}) | (given() if callable(given) else given)


def milliseconds(*times: float | None) -> str:
    def shown(time: float | None) -> str:
        return f"over {PEER_SECONDS * 1000}" if time is None else f"{time * 1000:.{int(time < 0.01)}f}"

    return " / ".join(map(shown, times))


def cell(times: list[float] | str) -> str:
    return times if isinstance(times, str) else milliseconds(*times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--only", nargs="+", choices=BACKENDS, help="these backends")
    given = parser.parse_args()
    failures: list[str] = []
    results = [measure(size, given.only or list(BACKENDS), failures) for size in given.sizes]
    files = [SIZES[size][0] for size in given.sizes]
    heading = [f"{path.name}, {path.stat().st_size / 2**20:.1f} MB" for path in files]
    titles = list({title: None for times, _, _ in results for title in times})

    print("Milliseconds: first call / then over HTTP / from the command line / in code mode\n")
    rows = (
        [f"`{title}`", *(cell(times.get(title, "failed")) for times, _, _ in results)] for title in titles
    )
    table(["tool", *heading], rows)
    print("Milliseconds: `regate call`, for one page of a known file / the peer, which starts anew\n")
    rows = (
        [
            f"`{title}`",
            "`" + PEERS[title].replace("|", r"\|") + "`",
            *(
                milliseconds(own[2], peers[title]) if isinstance(own := times.get(title), list) else ""
                for times, peers, _ in results
            ),
        ]
        for title in titles
        if title in PEERS
    )
    table(["tool", "peer", *heading], rows)

    if not given.only and "small" in given.sizes:
        untimed = results[0][2] - {title.split(",")[0] for title in titles}
        failures += [
            f"{tool} was not timed; its case belongs in bench/tool_cases.py" for tool in sorted(untimed)
        ]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
