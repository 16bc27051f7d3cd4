"""`solve` undoes a cipher whose key is known."""

import pytest

from angr_backend.helpers import Sample

TRANSLATION = """
import random
from regate_angr.solve import exact

chance, x, y = random.Random(1), claripy.BVS("x", 32), claripy.BVS("y", 32)
names = exact.FOLDS.keys() - {"And", "Or"}
values = [getattr(claripy.ast.BV if "__" in name else claripy, name)(x, y) for name in names]
values += [-x, ~x, x.reversed, x[20:3], x.sign_extend(3), x.zero_extend(3)]
values += [claripy.If(claripy.Or(x[0] == 1, claripy.And(x[1] == 1, y[1] == 1)), x, y)]
wrong = []
for small in [True, False] * 4:
    a, b = (claripy.BVV(chance.getrandbits(bits) | 1, 32) for bits in (32, 6 if small else 32))
    core, problem = exact.Core(), exact.Problem([x == a, y == b], [], [], [], 60_000)
    for value in values:
        if core.values(problem, value, 2) != [value.replace(x, a).replace(y, b).args[0]]:
            wrong.append(value.op)
len(values) > 25, wrong
"""


@pytest.fixture(scope="module")
def vaults(gateway):
    return Sample(gateway, "vaults.c", flags=["-O0"], strip=True)


@pytest.mark.parametrize("vault", ["xtea", "xxtea"])
def test_a_vault_opens(vaults, tmp_path, vault):
    assert vaults.run(vaults.solve(stdout_contains="Open", args=[vault], verify=True), tmp_path) == b"Open\n"


def test_a_combination_outside_the_charset_is_not_given(vaults):
    answer = vaults.json("solve", stdout_contains="Open", args=["stirred"], length=16, charset="alnum")
    assert answer["status"] == "exhausted"


def test_a_hash_is_not_said_to_have_no_input(vaults):
    answer = vaults.json("solve", stdout_contains="Open", args=["hashed"], length=16, timeout=4)
    assert answer["status"] in ("undecided", "timeout")


def test_z3_computes_each_operation_as_claripy_does(vaults):
    assert vaults.json("script", code=TRANSLATION)["value"] == "(True, [])"


@pytest.mark.parametrize("vault", ["speck", "feistel", "stirred", "boxed"])
def test_an_optimised_vault_opens_on_another_processor(gateway, vault):
    crackme = Sample(gateway, "vaults.c", "aarch64", ["-O2"], strip=True)
    assert crackme.solve(stdout_contains="Open", args=[vault], verify=True)["stdin"].startswith(b"flag{")
