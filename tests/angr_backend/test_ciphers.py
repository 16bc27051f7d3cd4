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


@pytest.mark.parametrize(
    ("toolchain", "level", "vaults"),
    [("x86-64", "-O0", ["xtea", "xxtea"]), ("aarch64", "-O2", ["speck", "feistel", "stirred"])],
)
def test_a_vault_opens(gateway, tmp_path, toolchain, level, vaults):
    crackme = Sample(gateway, "vaults.c", toolchain, [level], strip=True)
    for vault in vaults:
        inputs = crackme.solve(stdout_contains="Open", args=[vault], verify=True)
        assert crackme.run(inputs, tmp_path) == b"Open\n"


def test_a_combination_outside_the_charset_is_not_given(gateway):
    crackme = Sample(gateway, "vaults.c", flags=["-O0"], strip=True)
    answer = crackme.json("solve", stdout_contains="Open", args=["stirred"], length=16, charset="alnum")
    assert answer["status"] == "exhausted"


def test_z3_computes_each_operation_as_claripy_does(gauge):
    assert gauge.json("script", code=TRANSLATION)["value"] == "(True, [])"
