"""Edits made with the native tools show in angr, survive its death and vanish on undo."""

import re

import pytest

from angr_backend.helpers import Sample, settled_workers, workers
from harness import wait_until

READING = "struct reading { char unit; int level; long total; };"


@pytest.fixture(scope="module")
def sample(gateway):
    return Sample(gateway, "gauge.c", strip=True, private=True)


def code_of(sample, *functions):
    return sample.text("decompile", at=[sample.at(function) for function in functions])


def undo(sample):
    sample.json("native__history", action="undo")


def test_edits_appear_survive_and_vanish(gateway, sample):
    shown = ("main", "add_reading", "scale", "bucket")
    before = code_of(sample, *shown)
    edits = [
        {"op": "types", "text": READING},
        {"op": "rename", "at": sample.at("add_reading"), "name": "sum;`读数`"},
        {"op": "prototype", "at": sample.at("add_reading"), "text": "long f(struct reading *latest)"},
        {"op": "comment", "at": sample.at("scale"), "text": "about the function"},
        {"op": "comment", "at": sample.at("main") + "+4", "text": "first line\n第二行"},
        {"op": "data", "at": sample.at("calibration"), "type": "unsigned int", "name": "zero_point"},
    ]
    sample.json("native__annotate", edits=edits)
    sample.json("native__patch", at=sample.at("bucket"), op="return", value=4321)
    edited = code_of(sample, *shown)
    for expected in (
        "sum;`读数`(&",
        "latest->total",
        "latest->level",
        "// about the function",
        "// 第二行",
        "extern unsigned int zero_point",
        "return 4321",
    ):
        assert expected in edited and expected not in before
    assert sample.items("functions", filter="读数")[0]["address"] == sample.at("add_reading")
    assert sample.json("script", code="hex(project.kb.labels.lookup('zero_point'))")["value"] == repr(
        sample.at("calibration")
    )

    for worker in settled_workers(gateway):
        worker.kill()
    wait_until(lambda: not workers(gateway))
    assert code_of(sample, *shown) == edited

    undo(sample), undo(sample)
    assert code_of(sample, *shown) == before


def test_a_struct_is_defined_once_in_an_answer(sample):
    functions = ("add_reading", "scale")
    prototypes = [
        {"op": "prototype", "at": sample.at(name), "text": "long f(struct reading *latest)"}
        for name in functions
    ]
    sample.json("native__annotate", edits=[{"op": "types", "text": READING}, *prototypes])
    answers = [code_of(sample, *functions), *(code_of(sample, name) for name in functions)]
    undo(sample)
    assert [answer.count("struct reading {") for answer in answers] == [1, 1, 1]


def test_variable_edits(sample):
    before = code_of(sample, "count_to_ten", "add_reading")
    local = re.search(r"return (v\d+);", before)[1]
    at, common = sample.at, {"op": "variable", "engine": "angr"}
    edits = [
        {"op": "types", "text": READING},
        common | {"at": at("count_to_ten"), "variable": local, "name": "latest", "type": "uint32_t"},
        common | {"at": at("count_to_ten"), "variable": "v99", "name": "missing"},
        common | {"at": at("add_reading"), "variable": "a0", "name": "entry", "type": "struct reading *"},
    ]
    sample.json("native__annotate", edits=edits)
    edited = code_of(sample, "count_to_ten", "add_reading")
    for expected in (
        "unsigned int latest",
        "return latest;",
        "entry->total",
        '"v99", which angr does not have',
    ):
        assert expected in edited
    undo(sample)
    assert code_of(sample, "count_to_ten", "add_reading") == before


def test_solve_and_verify_use_the_patched_program(gateway):
    crackme = Sample(gateway, "crackme.c", flags=["-DFGETS"], private=True)
    crackme.json("native__patch", at="check", op="return", value=1)
    assert len(crackme.solve(stdout_contains="granted", length=3, verify=True)["stdin"]) == 4
