"""Raw commands can do what radare2 can, and harm nothing."""

import pytest

from r2.helpers import raw


def test_state_lasts_between_commands_and_reaches_no_other_tool(gateway, add):
    binary, symbols = add()

    def typed():
        tools = ["r2__decompile", "r2__disassemble", "r2__hexdump", "r2__xrefs"]
        return [gateway.text(tool, binary=binary, at="decode") for tool in tools]

    before = typed()
    commands = "s sym.decode; af; afn changed\r\nwx 9090; CC mine; e asm.syntax=att; e asm.bits=32"
    assert gateway.json("r2__command", binary=binary, command=commands)["fresh"]
    assert typed() == before
    assert raw(gateway, binary, "s; p8 2; afn").split() == [hex(symbols["decode"]), "9090", "changed"]


@pytest.mark.parametrize(
    "command",
    [
        "pr 64 @ obj.scratch",
        "!printf 'a\\0b\\0\\377'",
        "e scr.color=3; pd 3 @ main",
        "e scr.null=true",
        "e scr.html=true",
        "e scr.prompt=true",
        "cd /",
        "/* never closed",
        "?e " + "x" * 10_000,
        '?e "unclosed',
        "no_such_command",
        "q",
        "q!!",
    ],
    ids=lambda command: command[:20],
)
def test_no_command_disturbs_the_next(gateway, add, command):
    binary, _ = add()
    answer = gateway.call("r2__command", binary=binary, command=command)["content"][0]["text"]
    assert "\x1b" not in answer and "\\x1b" not in answer and "gave no answer" not in answer
    assert raw(gateway, binary, "?e next") == "next\n"


def test_errors_are_shown(gateway, add):
    binary, _ = add()
    assert "Cannot find function" in gateway.error("r2__command", binary=binary, command="pdf @ obj.rounds")


def test_it_is_confined(gateway, add):
    binary, _ = add()
    path, token = gateway.workspace / binary, (gateway.state / "token").read_text().strip()
    original = path.read_bytes()
    for command in [
        "oo+; wx 9090; wci",
        f"o+ {path}; wx 9090; wci",
        f"wtf {path}",
        f"?e x > {gateway.workspace}/new",
        f"!echo x >> {path}",
        f"cat {gateway.state}/token",
    ]:
        assert token not in str(gateway.call("r2__command", binary=binary, command=command))
    assert path.read_bytes() == original and not (gateway.workspace / "new").exists()
    assert raw(gateway, binary, "!echo allowed > note; cat note").strip() == "allowed"
