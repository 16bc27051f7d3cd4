"""native__dataflow. What is expected comes from ledger.c."""

import pytest

from programs.build import build


@pytest.fixture(scope="module", params=["x86-64", "aarch64", "mingw32"])
def binary(gateway, request):
    return gateway.add(build("ledger.c", request.param, ["-O1", "-g", "-fno-builtin"]), request.param)


def lines(gateway, binary, **arguments):
    return [row["text"] for row in gateway.items("native__dataflow", binary=binary, **arguments)]


def test_tells_constant_lengths_from_variable_ones(gateway, binary):
    def calls(**more):
        return gateway.items("native__dataflow", binary=binary, at="memmove", query="calls", **more)

    (variable,) = calls(argument=3, constant=False)
    assert variable["function"] == "copy_given"
    assert variable["arguments"][1] == {"text": "from", "constant": None}
    (fixed,) = calls(argument=3, constant=True)
    assert (fixed["function"], fixed["arguments"][2]["constant"]) == ("copy_fixed", hex(4000))
    assert {row["address"] for row in calls()} == {variable["address"], fixed["address"]}


def test_slices_follow_a_value_through_a_buffer(gateway, binary):
    forward = "\n".join(lines(gateway, binary, at="copy_given", query="forward", variable="length"))
    assert "memmove(" in forward
    assert "puts(buffer)" in forward
    assert "return" in forward
    assert "srand" not in forward

    (call,) = [
        row
        for row in gateway.items("native__xrefs", binary=binary, at="puts")
        if "copy_given" in row["from_label"]
    ]
    backward = "\n".join(lines(gateway, binary, at=call["from"], query="backward", variable="buffer"))
    assert "copy_given(" in backward
    assert "memmove(" in backward
    assert "srand" not in backward
    assert "return" not in backward


def test_definitions_and_uses(gateway, binary):
    assert lines(gateway, binary, at="copy_given", query="uses", variable="unrelated") == [
        "srand(unrelated);"
    ]
    (signature,) = lines(gateway, binary, at="copy_given", query="definitions", variable="unrelated")
    assert "copy_given(char *from," in signature
    (increment,) = lines(gateway, binary, at="copy_fixed", query="definitions", variable="visits")
    assert increment in ("visits += 1;", "visits = visits + 1;")


def test_an_unknown_variable_gets_the_known_ones(gateway, binary):
    message = gateway.error("native__dataflow", binary=binary, at="copy_given", query="uses", variable="size")
    assert "length" in message
