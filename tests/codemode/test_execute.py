import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from gateway.children import stdio_child, wait_for_event, without_built_ins
from harness import wait_until
from harness.client import LEGACY
from harness.gateway import living
from programs.build import build, symbols

EXECUTE = "gateway__execute"


def script_processes(gateway):
    return living(gateway.descendants(), lambda process: "script-worker" in process.cmdline())


def only_the_spare_is_left(gateway):
    with suppress(psutil.NoSuchProcess):
        return [process.status() for process in script_processes(gateway)] == [psutil.STATUS_SLEEPING]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("print('a', 1, {b: [2n]}); console.log(new Set([3])); return 'end'", 'a 1 {"b":["0x2"]}\n[3]\nend'),
        ("return new Map([['k', null]])", '{"k":null}'),
        ("await tools.fix__echo({text: 'an expression'});", "an expression"),
        ("async () => { await sleep(1); return 7 }", "7"),
        ("\ufeffconst a = 1;\r\nreturn a // comment", "1"),
        ("async function main() { await sleep(5); print('late') }\nmain();", "late"),
        ("return '\\x1b[2J密'", "\\x1b[2J密"),
        ("let a = 1", "The script ended, and printed and returned nothing."),
    ],
)
def test_only_what_is_printed_or_returned_comes_back(gateway, code, expected):
    assert gateway.text(EXECUTE, code=code) == expected


def test_the_json_result_is_what_the_script_returns(gateway):
    assert gateway.json(EXECUTE, code="print('x'); return [args.n + 1]", args={"n": 1}) == [2]
    assert gateway.client(LEGACY).json(EXECUTE, code="return {a: 1}") == {"a": 1}


def test_all_walks_every_page(gateway, errands):
    code = "return (await tools.native__functions.all({...args, limit: 2})).map(f => [f.name, f.address])"
    found = gateway.json(EXECUTE, code=code, args={"binary": errands})
    assert len(found) == gateway.json("native__functions", binary=errands)["total"]
    expected = symbols(build("errands.c", "x86-64", ["-O1", "-w"]))
    assert all([name, hex(expected[name])] in found for name in ("reveal", "greet", "main"))


def test_text_gives_the_usual_rendering(gateway, errands):
    code = "return tools.native__decompile.text({binary: 'errands', at: 'run'})"
    assert gateway.text(EXECUTE, code=code) == gateway.text("native__decompile", binary=errands, at="run")


def test_calls_run_side_by_side_and_a_flood_of_them_waits_its_turn(gateway):
    code = """
        const name = 'pair';
        const [held] = await Promise.all([tools.fix__hold({name}), tools.fix__release({name})]);
        const echoes = Array.from({length: 200}, (_, i) => tools.fix__echo({text: 'n' + i}));
        return [held, await Promise.all(echoes)]"""
    assert gateway.json(EXECUTE, code=code) == [{"name": "pair"}, [f"n{i}" for i in range(200)]]


def test_64_bit_integers_stay_exact_in_both_directions(gateway):
    code = """
        const {line} = await tools.fix__received({at: args.at + 1n, text: '18446744073709551615'});
        return [line, hex(BigInt('0xffffffff81000001') + 1n), args.small + 1]"""
    line, address, small = gateway.json(EXECUTE, code=code, args={"at": 2**64 - 2, "small": 2**53 - 2})
    assert json.loads(line)["params"]["arguments"] == {"at": 2**64 - 1, "text": str(2**64 - 1)}
    assert (address, small) == ("0xffffffff81000002", 2**53 - 1)
    assert "BigInt" in gateway.error(EXECUTE, code="await tools.fix__echo({at: 0xffffffff81000001})")


def test_a_kernel_address_reaches_the_engine(gateway):
    (gateway.workspace / "high.bin").write_bytes(b"\x90\x90\xc3")
    code = """
        const binary = 'high.bin', base = 0xffffffff81000000n;
        await tools.native__load({binary, arch: 'x86-64', base: hex(base)});
        const rows = await tools.native__disassemble.all({binary, at: base + 1n, count: 2});
        return rows.map(row => row.address)"""
    assert gateway.json(EXECUTE, code=code) == ["0xffffffff81000001", "0xffffffff81000002"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "print('kept');\n\nawait tools.native__functions({binary: 'absent'});",
            ["kept\nLine 3: ", 'native__functions({"binary":"absent"}) failed: There is no "absent"'],
        ),
        (
            "let a;\nawait Promise.all([1].map(() =>\n  tools.native__strings.all({})));",
            ["Line 3: ", "`binary`"],
        ),
        ("let a;\nreturn tools.native__function_s({})", ["Line 2: ", 'Did you mean "native__functions"']),
        ("let a;\nlet b = (;\nreturn 1", ["Line 2: SyntaxError", "2 | let b = (;"]),
        ("const a = {};\nawait sleep(0);\nreturn a.b.c;", ["Line 3: TypeError"]),
        ("let a;\ntools.fix__refuse();\nreturn 'unawaited'", ["Line 2: ", "fix__refuse({}) failed: No."]),
        ("let a;\nreturn {a: tools.fix__echo()}", ["await"]),
        ("throw 5", ["threw 5"]),
        ("const f = () => 1 + f(); f()", ["stack"]),
        ("return tools.fix__echo('text')", ["one object of arguments"]),
    ],
)
def test_an_error_gives_the_line_and_the_failed_call(gateway, code, expected):
    message = gateway.error(EXECUTE, code=code)
    assert all(part in message for part in expected), message


def test_a_failed_call_can_be_caught(gateway):
    code = "try { await tools.fix__refuse() } catch (error) { return [error.tool, error.reason] }"
    assert gateway.json(EXECUTE, code=code) == ["fix__refuse", "No."]


def test_there_is_no_way_to_files_or_the_network(gateway):
    code = "return ['std', 'os', 'require', 'process', 'fetch'].filter(name => name in globalThis)"
    assert gateway.json(EXECUTE, code=code) == []
    assert "module" in gateway.error(EXECUTE, code="await import('os')")


def test_output_and_nesting_are_limited(gateway):
    text = gateway.text(EXECUTE, code="for (let i = 0; i < 1e5; i++) print('line', i); return 'the answer'")
    assert len(text) <= 16000 and text.startswith("line 0\n") and "the answer\n[Cut at 16000" in text
    assert "more than 16 MB" in gateway.error(EXECUTE, code="return 'x'.repeat(17 << 20)")
    code = "return tools.gateway__execute({code: args.code, args})"
    assert "nest at most 3 deep" in gateway.error(EXECUTE, code=code, args={"code": code})


def test_an_endless_loop_is_confined_holds_up_nobody_and_dies_when_its_client_leaves(gateway):
    arguments = {"code": "tools.fix__hold({name: 'left'}); for (;;);"}
    stream = gateway.send(
        "tools/call", {"name": EXECUTE, "arguments": arguments, "_meta": {"progressToken": 1}}
    )
    assert stream.until("notifications/progress")["message"] == "fix__hold"
    wait_for_event(gateway, "fix", "started left")
    assert gateway.text("fix__echo", text="served") == "served"
    assert gateway.text(EXECUTE, code="'another'") == "another"
    processes = wait_until(lambda: len(found := script_processes(gateway)) == 2 and found)
    statuses = [Path(f"/proc/{process.pid}/status") for process in processes]
    wait_until(lambda: all("Seccomp:\t2" in status.read_text() for status in statuses))
    stream.close()
    wait_for_event(gateway, "fix", "cancelled left")
    wait_until(lambda: only_the_spare_is_left(gateway))


def test_scripts_share_nothing_and_outlive_a_killed_spare(gateway):
    code = "const seen = [globalThis.left, [].left]; globalThis.left = Array.prototype.left = 1; return seen"
    assert [gateway.json(EXECUTE, code=code) for _ in range(3)] == [[None, None]] * 3
    wait_until(lambda: only_the_spare_is_left(gateway))
    [spare] = script_processes(gateway)
    keeper = spare.parent()
    spare.kill()
    wait_until(lambda: not keeper.is_running())
    assert gateway.text(EXECUTE, code="'alive'") == "alive"


def test_runaway_scripts_end_at_their_limits_while_other_calls_go_on(start_gateway):
    limits = "[scripts]\ncpu_seconds = 1\nmemory_mb = 32"
    gateway = start_gateway(without_built_ins(stdio_child("fix"), limits))
    runaways = {
        "for (;;);": "1 s of computing",
        "for (;;) try { await 0 } catch {}": "1 s of computing",
        "/(a+)+b/.test('a'.repeat(99))": "1 s of computing",
        "const all = []; for (;;) all.push('x'.repeat(1 << 16) + all.length)": "memory limit of 32 MB",
        "globalThis.all = {}; for (;;) all = {all, more: Array(99).fill(0)}": "memory limit of 32 MB",
        "new Uint8Array(1 << 30)": "memory limit of 32 MB",
        "await new Promise(() => {})": "nothing can resolve",
    }
    with ThreadPoolExecutor(len(runaways)) as pool:
        ends = {code: pool.submit(gateway.error, EXECUTE, code=code) for code in runaways}
        assert gateway.text("fix__echo", text="served") == "served"
        for code, expected in runaways.items():
            assert expected in ends[code].result(), code
    assert "time limit of 0.5 s" in gateway.error(
        EXECUTE, code="await tools.fix__hold({name: 'a'})", timeout=0.5
    )
    wait_until(lambda: only_the_spare_is_left(gateway))
    assert gateway.text(EXECUTE, code="return 'alive'") == "alive"


def test_a_slow_script_becomes_a_job_but_its_calls_do_not(start_gateway):
    gateway = start_gateway(without_built_ins(stdio_child("fix"), top="job_after_seconds = 0.2"))
    arguments = {"code": "return (await tools.fix__hold({name: 'slow'})).name"}
    job = gateway.request("tools/call", {"name": EXECUTE, "arguments": arguments})["_meta"]["regate/job"]
    gateway.text("fix__release", name="slow")
    assert gateway.text("gateway__job", id=job) == "slow"
