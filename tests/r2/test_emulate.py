import pytest

from r2.helpers import addresses

TOOLCHAINS = ["x86-64", "x86", "mingw64", "aarch64", "arm"]


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_calls_follow_the_convention(gateway, add, toolchain):
    binary, symbols = add(toolchain)
    values = [1, 20, 300, 4000, 5, 60, 700, "0x1f40"]
    mixed = gateway.json("r2__emulate", binary=binary, at="mix", args=values)
    expected = sum(weight * int(str(value), 0) for weight, value in enumerate(values, 1)) + 3
    assert (mixed["stop"], mixed["result"]) == ("returned", hex(expected))

    decoded = gateway.json("r2__emulate", binary=binary, at="decode", args=[{"text": "SECRET"}, 32])
    written = {row["address"]: row["text"] for row in decoded["written"]}
    assert decoded["result"] == "0x6"
    assert written[decoded["buffers"][0]] == written[hex(symbols["scratch"])] == "secret"

    stopped = gateway.json("r2__emulate", binary=binary, at="announce")
    assert (stopped["stop"], stopped["label"]) == ("import", "puts")


@pytest.mark.parametrize("flags", [["-no-pie", "-fstack-protector-all"], ["-c"]])
def test_why_it_stopped(gateway, add, flags):
    binary, _ = add(flags=flags)

    def emulate(at, **arguments):
        return gateway.json("r2__emulate", binary=binary, at=at, **arguments)

    assert emulate("mix", registers={"EDI": -3})["result"] == "0x0"
    assert emulate("mix", args=["-0x3"])["result"] == "0x0"
    assert emulate("announce")["label"] == "puts"
    assert emulate("forever", steps=500)["stop"] == "steps"
    assert emulate("decode", args=["0x55550000", 1])["stop"] == "fault"
    third = hex(addresses(gateway.items("r2__disassemble", binary=binary, at="mix"))[2])
    assert emulate("mix", until=third).items() >= {"stop": "reached", "pc": third}.items()


@pytest.mark.parametrize("toolchain", ["mips", "thumb"])
def test_a_weakly_modelled_processor_is_flagged(gateway, add, toolchain):
    binary, _ = add(toolchain)
    answer = gateway.json("r2__emulate", binary=binary, at="mix", args=[1] * 8)
    assert answer["result"] == hex(sum(range(9)) + 3) and "wrong" in answer["note"]


def test_bad_values_are_refused(gateway, add):
    binary, _ = add()
    assert "no register" in gateway.error("r2__emulate", binary=binary, at="mix", registers={"rdi;q": 1})
    assert "no value" in gateway.error("r2__emulate", binary=binary, at="mix", args=[1.5])
    assert "1 MB" in gateway.error("r2__emulate", binary=binary, at="mix", args=[{"size": 1 << 40}])
