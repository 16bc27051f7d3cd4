"""Scripts, and the API that they use."""

import pytest

from ghidra.lab import Sample

RENAME = 'getFunctionAt(currentAddress).setName("scripted", SourceType.USER_DEFINED);\n'


def test_statements_run_with_the_program_in_scope(kiosk):
    code = '\ufeffimport java.math.BigInteger;\r\nprintln(getFunctionAt(currentAddress) + " 密");\r\n'
    outcome = kiosk.json("script", code=code + "System.out.println(BigInteger.TEN);", at="price")
    assert outcome == {"output": "price 密\n10\n", "changed": False, "notes": []}


def test_a_whole_script_runs_as_it_is(kiosk):
    code = """import ghidra.app.script.GhidraScript;
        public class Entry extends GhidraScript {
            private String name() { return currentProgram.getLanguageID().toString(); }
            @Override protected void run() { println(name()); }
        }"""
    assert kiosk.text("script", code=code) == "x86:LE:64:default"


def test_compiler_errors_name_the_line(kiosk):
    error = kiosk.error("script", code="int fine = 1;\nfrobnicate(fine);")
    assert "line 2: cannot find symbol" in error and "frobnicate(fine);" in error


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ('println("so far"); throw new IllegalStateException("no");', "at line 2\nIts output:\nso far"),
        ('currentProgram.startTransaction("left open");', "transaction open"),
        ("while (true) { monitor.checkCancelled(); Thread.sleep(50); }", "more than 1 s"),
        ("while (!monitor.isCancelled()) Thread.sleep(50);", "more than 1 s"),
    ],
)
def test_a_script_that_fails_leaves_the_program_as_it_was(kiosk, ending, cause):
    timeout = 1 if "while" in ending else 60
    assert cause in kiosk.error("script", code=RENAME + ending, at="price", timeout=timeout)
    assert kiosk.names()[kiosk.symbols["price"]] == "price"


def test_changes_are_kept_until_the_program_is_deleted(lab):
    sample = Sample(lab)
    assert sample.json("script", code=RENAME, at="price")["changed"]
    assert "scripted(" in sample.code("total")
    sample.delete()
    assert sample.state() is None
    assert "price(" in sample.code("total")
    sample.delete()


def test_a_script_cannot_write_the_workspace(kiosk):
    assert "denied" in kiosk.error("script", code=f'new java.io.FileOutputStream("{kiosk.path}");')


def test_api_searches_and_describes(lab):
    assert "FlatProgramAPI.createLabel()" in lab.text("ghidra__api", query="create label")
    function = lab.text("ghidra__api", query="Function", filter="getParameter|getBody")
    assert "ghidra.program.model.listing.Function" in function and "getBody() [Namespace]" in function
    assert "Parameter getParameter(int ordinal) // " in function
    assert "getBytes(Address address, int length)" in lab.text("ghidra__api", query="GhidraScript.getBytes")
