"""Five tasks, each as one script and as the same calls made one by one.

The script's side counts its source too. The other side counts only the text of the results, in full pages.
`pytest -s` prints the table.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

from programs.build import build

RECORDER = """
const made = [], real = globalThis.tools;
const noting = (name, call) => (given) => (made.push([name, given]), call(given));
const get = (_, name) => Object.assign(noting(name, real[name]), {all: noting(name, real[name].all)});
const tools = new Proxy({}, {get});
await (async () => { %s })();
return made"""
SURVEYED = [
    "cat",
    "cp",
    "date",
    "env",
    "head",
    "id",
    "ln",
    "mkdir",
    "nice",
    "rm",
    "tail",
    "timeout",
    "tr",
    "wc",
]


def bytes_by_single_calls(gateway, calls):
    total = 0
    for name, arguments in calls:
        paging = {}
        while paging is not None:
            text = gateway.text(name, **arguments, **paging)
            total += len(text.encode())
            more = re.search(r"For more: offset=(\d+)", text)
            paging = more and {"offset": int(more[1])}
    return total


def solve(gateway, task, **args):
    code = (Path(__file__).parent / "tasks" / f"{task}.js").read_text()
    answer = gateway.text("gateway__execute", code=code, args=args)
    scripted = len((code + answer).encode())
    single = bytes_by_single_calls(gateway, gateway.json("gateway__execute", code=RECORDER % code, args=args))
    is_met = single >= 10 * scripted
    print(f"\n| {task} | {single} | {scripted} | {single / scripted:.1f}x {'met' if is_met else 'MISSED'} |")
    assert is_met
    return json.loads(answer)


def objdump(*arguments):
    return subprocess.check_output(["objdump", *arguments], text=True)


def test_which_builtins_reach_execve(gateway):
    bash = shutil.which("bash")
    answer = solve(gateway, "reach", binary=gateway.add(bash))
    code = objdump("-d", "--disassemble=shell_execve", bash)
    sites = {f"0x{site}" for site in re.findall(r"(\w+):.*call.*<execve@plt>", code)}
    assert sites and sites <= {call.split()[0] for call in answer["calls"]}
    assert "exec_builtin" in answer["builtins"]


def test_the_most_complex_functions(gateway):
    answer = solve(gateway, "complex", binary=gateway.add(shutil.which("ls")))
    # Its main function handles some sixty options.
    main = gateway.json("native__triage", binary="ls")["main"]
    assert any(address == main and complexity > 60 for address, complexity, _ in answer)


def test_which_programs_start_others(gateway):
    paths = {gateway.add(shutil.which(name), f"survey/{name}"): shutil.which(name) for name in SURVEYED}
    expected = {
        name
        for name, path in paths.items()
        if re.search(r" (exec[lv]\w*|system|popen)\n", objdump("-T", path))
    }
    assert expected and set(solve(gateway, "survey")) == expected


def test_which_hidden_strings_are_urls(gateway, tmp_path):
    texts = [f"http://host{n}.example/gate" if n % 40 == 0 else f"status message {n}" for n in range(120)]
    sealed = ["".join(f"\\{ord(letter) ^ (128 + n):o}" for letter in text) for n, text in enumerate(texts)]
    uses = "".join(f'puts(reveal("{text}", {128 + n}));' for n, text in enumerate(sealed))
    errands = Path(__file__).parents[1] / "programs/errands.c"
    decoder = errands.read_text().split("KEPT void reveal_into")[0]
    (tmp_path / "hidden.c").write_text(f"{decoder} int main(void) {{ {uses} }}")
    program = build(tmp_path / "hidden.c", "x86-64", ["-O1"])
    printed = subprocess.check_output([program], text=True).splitlines()
    assert solve(gateway, "hidden_urls", binary=gateway.add(program)) == [
        line for line in printed if "://" in line
    ]


def test_which_functions_copy_without_measuring(gateway):
    bash = shutil.which("bash")
    answer = solve(gateway, "unmeasured", binary=gateway.add(bash))
    assert answer
    for function in gateway.items("native__function", binary="bash", at=answer[:5]):
        start = int(function["address"], 16)
        code = objdump("-d", f"--start-address={start}", f"--stop-address={start + function['size']}", bash)
        assert "<strcpy@plt>" in code and "<strlen@plt>" not in code
