"""Each pipeline's steps, played on examples/vault.c by agents that have only the tools their files grant."""

import subprocess

import pytest

from ghidra.lab import install_or_skip
from harness import ROOT, RpcError
from programs.build import build, symbols
from ship.agents import AGENTS, COMMANDS

SOURCE = str(ROOT / "examples/vault.c")
KEY, FLAG = "open-s3sam", "flag{one_gate}"


class Player:
    def __init__(self, gateway, name, binary):
        self.gateway, self.agent, self.binary, self.used = gateway, AGENTS[name], binary, set()

    def _use(self, tool, arguments):
        assert tool in self.agent.granted
        self.used.add(tool)
        takes_binary = "session" not in arguments and tool not in ("native__binaries", "debug__sessions")
        return {"binary": self.binary} | arguments if takes_binary else arguments

    def text(self, tool, **arguments):
        return self.gateway.text(tool, **self._use(tool, arguments))

    def json(self, tool, **arguments):
        return self.gateway.json(tool, **self._use(tool, arguments))

    def accepts(self, key, at="check_key", **arguments):
        answer = self.json("native__emulate", at=at, args=[{"text": key}], **arguments)
        return int(answer["result"]["value"], 16) & 0xFFFFFFFF == 1

    def tagged(self, tag):
        entries = self.json("native__annotations")["items"]
        return [entry for entry in entries if entry.get("tag") == tag]

    def finish(self, note, text, edits=(), without=()):
        self.text("native__annotate", edits=[*edits, {"op": "note", "name": note, "text": text}])
        assert self.agent.steps - self.used <= set(without)


def sample(gateway, name, *flags):
    """Stripped, and with a notebook of its own. Also returns the addresses that the compiler gave."""
    flags = ["-O1", f"-Wl,--build-id=0x{name.encode().hex()}", *flags]
    return gateway.add(build(SOURCE, "x86-64", flags, strip=True), name), symbols(
        build(SOURCE, "x86-64", flags)
    )


def triage(gateway, binary):
    agent = Player(gateway, "binary-triage", binary)
    assert binary in agent.text("native__binaries")
    agent.text("native__annotations", kind="note")
    assert "stripped" in agent.text("native__triage")
    assert "The vault opens" in agent.text("native__strings", used=True)
    assert "fgets" in agent.text("native__imports")
    [main] = agent.json("native__function", at="main")["items"]
    leads = [callee["address"] for callee in main["callees"] if callee["name"].startswith("sub_")]
    tags = [{"op": "tag", "at": lead, "name": "lead", "text": "called by main"} for lead in leads]
    agent.finish("triage", "Reads a key and checks it.\nVerdict: deep", tags, without=["native__identify"])


def analyse(gateway, binary, with_ghidra):
    agent = Player(gateway, "ghidra-analyst", binary)
    leads = [entry["address"] for entry in agent.tagged("lead")]
    [unseal] = [lead for lead in leads if "^ 0x5a" in agent.text("native__decompile", at=lead)]
    [check] = set(leads) - {unseal}
    table = agent.json("native__xrefs", at=check, direction="from")["items"][0]["to"]
    assert f"{ord(KEY[0]) * 7 % 256:02x}" in agent.text("native__read", at=table, count=10)
    edits = [
        {"op": "rename", "at": check, "name": "check_key"},
        {"op": "prototype", "at": check, "text": "int f(char *key)"},
        {"op": "rename", "at": unseal, "name": "unseal"},
    ]
    agent.text("native__annotate", edits=edits)
    if with_ghidra:
        assert "check_key(char *key)" in agent.text("ghidra__decompile", at="check_key")
    assert not agent.accepts("wrong") and agent.accepts(KEY)
    assert FLAG in agent.text("native__emulate", at="unseal", args=[{"size": 16}])
    prediction = {"op": "tag", "at": "check_key", "name": "verify", "text": KEY}
    agent.finish(
        "analysis",
        f"executed: unseal gives {FLAG}",
        [prediction],
        without=["ghidra__decompile"] * (not with_ghidra),
    )
    return agent


def debug(gateway, binary):
    agent = Player(gateway, "ghidra-debugger", binary)
    [prediction] = agent.tagged("verify")
    at, key = prediction["label"], prediction["text"]
    assert "check_key" in agent.text("native__decompile", at="main")
    assert "stays shut" in agent.text("debug__trace", at=at, stdin="wrong\n", timeout=120)
    session = agent.json("debug__launch", break_at=at, stdin=f"{key}\n", timeout=120)["session"]
    assert key in agent.text("debug__registers", session=session)
    assert key in agent.text("debug__memory", session=session, at="$rdi", format="string")
    assert FLAG in agent.text("debug__run", session=session, action="continue", timeout=120)
    agent.text("debug__sessions", close=[session])
    agent.finish("debug", f"confirmed: {key} opens the vault")


def report(gateway, binary):
    agent = Player(gateway, "re-orchestrator", binary)
    assert "confirmed" in agent.text("native__annotations", kind="note")
    assert "char *key" in agent.text("native__decompile", at="check_key") and agent.accepts(KEY)
    agent.text("native__export", format="report", overwrite=True)
    agent.finish("summary", "Prints a hidden message for the right key.")
    agent.text("native__export", format="report", overwrite=True)
    return (gateway.workspace / f"{binary}.report.md").read_text()


def test_triage_leaves_the_real_leads_in_the_notebook(gateway):
    binary, addresses = sample(gateway, "triaged")
    triage(gateway, binary)
    leads = Player(gateway, "ghidra-analyst", binary).tagged("lead")
    assert {int(lead["address"], 16) for lead in leads} == {addresses["check_key"], addresses["unseal"]}


@pytest.mark.parametrize("with_ghidra", [False, True])
def test_analyze_ends_in_a_report_of_every_agents_findings(gateway, with_ghidra):
    if with_ghidra:
        install_or_skip()
    binary, addresses = sample(gateway, f"analysed-{with_ghidra}")
    triage(gateway, binary)
    if with_ghidra:
        importer = Player(gateway, "ghidra-importer", binary)
        assert "Verdict: deep" in importer.text("native__annotations", kind="note")
        assert ".text" in importer.text("native__sections")
        importer.text("ghidra__import", wait=True)
        for tool in ("ghidra__functions", "native__functions"):
            assert hex(addresses["check_key"]) in {row["address"] for row in importer.json(tool)["items"]}
        importer.text("ghidra__adopt")
        importer.finish("import", "x86-64, as its headers say")
    analyse(gateway, binary, with_ghidra)
    debug(gateway, binary)
    text = report(gateway, binary)
    assert all(
        finding in text for finding in ("Verdict: deep", FLAG, "confirmed", "hidden message", "check_key")
    )


def test_crackme_finds_input_that_the_real_program_accepts(gateway):
    binary, _ = sample(gateway, "crackme")
    triage(gateway, binary)
    solved = analyse(gateway, binary, with_ghidra=False).json(
        "angr__solve", stdout_contains="The vault opens"
    )
    key = solved["inputs"][0]["text"]
    assert (
        FLAG in subprocess.run([gateway.workspace / binary], input=key, text=True, capture_output=True).stdout
    )
    assert FLAG in Player(gateway, "ghidra-debugger", binary).text(
        "debug__trace", at="check_key", stdin=key, timeout=120
    )


def test_compare_finds_the_fix_and_an_input_that_shows_it(gateway):
    (old, _), (new, addresses) = sample(gateway, "old"), sample(gateway, "new", "-DFIXED")
    triage(gateway, new)
    agent = Player(gateway, "ghidra-analyst", new)
    [change] = agent.json("native__diff", old=old)["items"]
    assert change["new"]["address"] == hex(addresses["check_key"])
    gateway.text(
        "native__annotate",
        binary=old,
        edits=[{"op": "rename", "at": change["old"]["address"], "name": "check_key"}],
    )
    agent.text("native__diff", old=old, carry=True)
    assert "cmp" in agent.text("native__diff", old=old, at="check_key")
    assert agent.accepts(f"{KEY}!", binary=old) and not agent.accepts(f"{KEY}!") and agent.accepts(KEY)


def test_the_prompts_are_the_commands_and_their_agents(gateway):
    prompts = {prompt["name"]: prompt for prompt in gateway.request("prompts/list")["prompts"]}
    assert prompts.keys() == {f"pipeline__{name}" for name in COMMANDS}
    for name, command in COMMANDS.items():
        prompt = prompts[f"pipeline__{name}"]
        arguments = {argument["name"]: f"my-{argument['name']}" for argument in prompt["arguments"]}
        messages = gateway.request("prompts/get", {"name": prompt["name"], "arguments": arguments})[
            "messages"
        ]
        task, agents = (message["content"]["text"] for message in messages)
        assert task == command.body.replace("$ARGUMENTS", " ".join(arguments.values()))
        assert prompt["description"] == command.fields["description"]
        for agent_name, agent in AGENTS.items():
            assert (agent.body in agents) == (agent_name in command.body or name == "analyze")
    with pytest.raises(RpcError, match="needs `binary`"):
        gateway.request("prompts/get", {"name": "pipeline__triage", "arguments": {"binary": " "}})
