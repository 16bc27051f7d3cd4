from pathlib import Path

import pytest


def strings(stop):
    return [register.get("string") for register in stop["registers"]]


@pytest.mark.parametrize("toolchain", ["x86-64", "x86", "aarch64", "thumb", "mips", "powerpc", "riscv64"])
def test_breaks_by_notebook_name_in_a_stripped_pie_and_reads_the_password(gatekeeper, toolchain):
    program = gatekeeper(toolchain)
    session = program.launch(break_at="my_compare", stdin="guess\n")
    stop = session.first
    assert (stop["at"]["address"], stop["at"]["label"]) == (hex(program.addresses["compare"]), "my_compare")
    assert {"guess", "hunter2"} <= set(strings(stop))
    assert session.memory(at="my_password", format="string")["items"][0]["string"] == "hunter2"
    assert session.backtrace()["items"][1]["label"].startswith("main+")
    end = session.run()
    assert (end["state"], end["exit_code"]) == ("exited", 1)
    assert stop["output"] + end["output"] == "Password: denied\n"
    assert "exited with code 1" in session.error("registers")


def test_two_sessions_lie_at_different_addresses_and_do_not_disturb_each_other(gatekeeper):
    program = gatekeeper()
    first, second = (program.launch(break_at="my_compare", stdin=text) for text in ("one\n", "hunter2\n"))
    counters = [session.registers(names=["pc"])["items"][0] for session in (first, second)]
    assert counters[0]["value"] != counters[1]["value"] and counters[0]["address"] == counters[1]["address"]
    first.memory(at="my_password", write=b"one\0".hex())
    assert [session.run()["exit_code"] for session in (second, first)] == [0, 0]


def test_a_step_shows_the_code_and_only_what_changed(gateway, gatekeeper):
    program = gatekeeper()
    session = program.launch()
    listing = gateway.items("native__disassemble", binary=program.binary, at="main")
    assert session.first["at"]["label"] == "main" and listing[0]["text"].startswith("push")
    stop = session.run(action="step")
    assert stop["at"]["address"] == listing[1]["address"]
    assert [row["text"] for row in stop["code"]] == [row["text"] for row in listing[:6]]
    assert [register["name"] for register in stop["registers"]] == ["rsp"]


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64"])
def test_a_program_that_waits_for_input_says_so_and_gets_it(gatekeeper, toolchain):
    session = gatekeeper(toolchain).launch(break_at="my_compare", timeout=120)
    assert (session.first["state"], session.first["output"]) == ("waiting_for_input", "Password: ")
    assert "wrong" in strings(session.run(input="wrong\n"))
    assert session.run(action="finish")["at"]["label"].startswith("main+")
    session.registers(set={"rax" if toolchain == "x86-64" else "x0": 1})
    assert session.run()["output"] == "granted\n"


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64"])
def test_conditions_and_watchpoints(gatekeeper, toolchain):
    program = gatekeeper(toolchain)
    register = "edi" if toolchain == "x86-64" else "w0"
    session = program.launch(args=["triangle"])
    [row] = session.breakpoint(at="my_triangle", condition=f"${register} == 1")["items"]
    assert session.run()["reason"] == f"breakpoint {row['id']}"
    assert [frame["label"].split("+")[0] for frame in session.backtrace()["items"][:4]] == [
        "my_triangle"
    ] * 3 + ["main"]
    assert session.breakpoint(remove=[row["id"]])["items"] == []
    assert session.run()["exit_code"] == 6

    session = program.launch(break_at="my_compare", stdin="x\n")
    session.breakpoint(at="my_attempts", watch="write")
    stop = session.run()
    assert "changed from 0x0 to 0x7" in stop["reason"] and stop["at"]["label"].startswith("my_compare+")


def test_breaks_in_a_library_function_that_has_no_thunk(gatekeeper):
    stop = gatekeeper(flags=["-fno-plt"]).launch(break_at="fgets", stdin="x\n").first
    assert not stop["at"]["in_file"] and "fgets" in stop["at"]["label"] and stop["code"]


def test_runs_the_patched_program(gateway, gatekeeper):
    program = gatekeeper(flags=["-Wl,-z,now"])
    gateway.text("native__patch", binary=program.binary, at="my_compare", op="return", value=1)
    session = program.launch(stdin="anything\n")
    assert session.run()["output"] == "Password: granted\n"
    assert (gateway.workspace / program.binary).read_bytes() == program.path.read_bytes()


@pytest.mark.parametrize("toolchain", ["x86-64", "aarch64"])
def test_arguments_and_environment_stay_text(gateway, gatekeeper, toolchain):
    text = "a 'b' \"c\" $(touch made) `x`;\n> 密 \\"
    session = gatekeeper(toolchain).launch(args=["echo", text], env={"NOTE": text})
    assert session.run()["output"] == f"./gate keeper's|{text}|{text}\n"
    assert not list(gateway.workspace.rglob("made"))


def test_a_crash_stops_where_it_happened(gatekeeper):
    session = gatekeeper().launch(args=["crash"])
    stop = session.run()
    assert "SIGSEGV" in stop["reason"] and stop["at"]["label"].startswith("main+")
    assert "killed by SIGSEGV" in session.run()["reason"]


def test_raw_commands_may_move_the_program_fail_or_never_end(gatekeeper):
    program = gatekeeper()
    session = program.launch(stdin="x\n")
    assert session.command(command="set $n = 6\nprint $n * 7")["text"] == "$1 = 42\n"
    session.command(command="cd /")
    assert session.command(command="shell printf 42")["text"] == "42"
    assert "Undefined command" in session.error("command", command="frobnicate")
    assert "Quit" in session.error("command", command="while 1\nend", timeout=1)
    answer = session.command(command=f"break *($base + {program.addresses['compare']})\ncontinue")
    assert answer["stop"]["at"]["label"] == "my_compare"
    assert session.memory(at="$rsi", format="string")["items"][0]["string"] == "hunter2"


@pytest.mark.parametrize("toolchain", ["x86-64", "x86", "aarch64", "thumb"])
def test_trace_gives_arguments_and_results(gateway, gatekeeper, toolchain):
    binary = gatekeeper(toolchain).binary
    trace = gateway.json("debug__trace", binary=binary, at="my_triangle", args=["triangle"], arguments=1)
    calls = [
        (int(c["arguments"][0]["value"], 16), int(c["result"]["value"], 16), c["depth"])
        for c in trace["items"]
    ]
    assert calls == [(3, 6, 0), (2, 3, 1), (1, 1, 2), (0, 0, 3)]
    trace = gateway.json("debug__trace", binary=binary, at="strcmp", stdin="guess\n")
    assert [word["string"] for word in trace["items"][-1]["arguments"]] == ["guess", "hunter2"]
    assert (trace["ending"], trace["output"]) == ("the program has exited with code 1", "Password: denied\n")


def test_trace_without_functions_only_runs_the_program(gateway, gatekeeper):
    answer = gateway.text("debug__trace", binary=gatekeeper().binary, stdin="guess\n")
    assert answer.startswith("[the program has exited with code 1]") and "Password: denied" in answer


def test_trace_reads_as_many_arguments_as_the_prototype_has(gateway, gatekeeper):
    binary = gatekeeper().binary
    for parameters, count in [("void (*done)(int, int)", 1), ("void", 0), ("int n, ...", 4)]:
        edit = {"op": "prototype", "at": "my_triangle", "text": f"int f({parameters})"}
        gateway.text("native__annotate", binary=binary, edits=[edit])
        trace = gateway.json("debug__trace", binary=binary, at="my_triangle", args=["triangle"], limit=1)
        assert len(trace["items"][0]["arguments"]) == count


def test_mistakes_are_explained(gateway, gatekeeper):
    program = gatekeeper()
    assert 'Did you mean "my_compare"' in gateway.error(
        "debug__launch", binary=program.binary, break_at="my_compar"
    )
    assert gateway.items("debug__sessions") == []
    session = program.launch(stdin="")
    assert "no register" in session.error("registers", set={"rxa": 1})
    assert "no readable memory" in session.error("memory", at="0x10000000")
    assert "Cannot set a breakpoint" in session.error("breakpoint", at="0x10000000")
    assert "Cannot set a breakpoint" in gateway.error("debug__trace", binary=program.binary, at="0x10000000")
    assert "input is fixed" in session.error("run", input="x")
    assert session.id in gateway.error("debug__run", session="nope")
    assert "network = true" in gateway.error("debug__attach", binary=program.binary, remote="127.0.0.1:1")


def test_a_trace_ends_where_the_program_becomes_another(gateway):
    binary = gateway.add(Path("/usr/bin/env"))
    assert "became another" in gateway.text("debug__trace", binary=binary, at="execvp", args=["true"])
