"""`decompile`."""

import bisect
from typing import Any

import angr
from angr.analyses.decompiler import edits
from angr.analyses.decompiler.optimization_passes import SwitchReusedEntryRewriter
from angr.analyses.decompiler.presets import DECOMPILATION_PRESETS

from .knowledge import Types
from .omissions import omitted
from .protocol import Json, Question, Refusal, Reporter, Variable
from .recovery import prepare

# Else a thunk and its import, which share a name, show as `::0x1030::puts`.
OPTIONS = [("show_disambiguated_name", False)]


class Request(Question):
    variables: list[Variable]


def decompile(project: angr.Project, request: Request, _: Reporter) -> Json:
    cfg, function = prepare(project, request)
    decompiler = generate(project, cfg, function)
    lost = omitted(decompiler.ail_graph, decompiler.codegen)
    codegen, unknown = edit_variables(project, cfg, function, decompiler.codegen, request)
    rename_globals(codegen, dict(request["knowledge"]["names"]))
    codegen.regenerate_text()
    return {
        "code": commented(codegen, function, request),
        "unknown_variables": unknown,
        "omitted": lost,
        "scanned": [(block.addr, block.size) for block in function.graph],
    }


def generate(project: angr.Project, cfg: Any, function: Any) -> Any:
    # It cuts the edges to cases that two jumps share, and all values that flow along them are lost.
    for preset in DECOMPILATION_PRESETS.values():
        preset.opt_passes = [each for each in preset.opt_passes if each is not SwitchReusedEntryRewriter]
    decompiler = project.analyses.Decompiler(function, cfg=cfg.model, options=OPTIONS)
    if decompiler.codegen is None:
        cause = repr(decompiler.errors[0].exc_value) if decompiler.errors else "it made no code"
        raise Refusal(f"angr's decompiler gave up ({cause}). Try another engine.")
    return decompiler


def edit_variables(
    project: angr.Project, cfg: Any, function: Any, codegen: Any, request: Request
) -> tuple[Any, list[str]]:
    """The code with the edits, and the variables that it does not have."""
    kb, types = project.kb, Types(project.arch, request["knowledge"]["definitions"])
    present = edits.list_variable_names(codegen, kb, function.addr)
    wanted = [edit for edit in request["variables"] if edit["variable"] in present]
    retyped = [
        edits.set_variable_type(project, function, edit["variable"], types.build(edit["type"]), reflow=False)
        for edit in wanted
        if edit["type"] is not None
    ]
    if any(result.refresh.redecompile for result in retyped):
        kb.decompilations.discard((function.addr, "pseudocode"))
        codegen = generate(project, cfg, function).codegen
    elif retyped:
        codegen = edits.reflow_types(project, function) or codegen
    # In two steps, because an edit may take the name that another gives up.
    present = edits.list_variable_names(codegen, kb, function.addr)
    renamed = [
        (edit["variable"], edit["name"]) for edit in wanted if edit["name"] and edit["variable"] in present
    ]
    steps = [(old, f"\0{old}") for old, _ in renamed] + [(f"\0{old}", new) for old, new in renamed]
    for old, new in steps:
        variable = edits.resolve_variable(kb, function.addr, old, codegen=codegen)
        target = variable.unified or variable.variable
        target.name, target.renamed = new, True
        if variable.arg_index is not None:
            names = codegen.cfunc.functy.arg_names
            codegen.cfunc.functy.arg_names = tuple(new if name == old else name for name in names)
    return codegen, [edit["variable"] for edit in request["variables"] if edit not in wanted]


def rename_globals(codegen: Any, names: dict[int, str]) -> None:
    """The decompiler takes these from the file's symbols, whatever the labels say."""
    for extern in codegen.cexterns or ():
        extern.variable.name = names.get(extern.variable.addr, extern.variable.name)


def commented(codegen: Any, function: Any, request: Request) -> str:
    """Puts each comment above the line of its instruction or, if that left no code, of the next one."""
    text: str = codegen.text
    starts: dict[int, int] = {}
    for position, element in codegen.map_pos_to_addr.items():
        if (address := element.obj.tags.get("ins_addr")) is not None:
            starts.setdefault(address, text.rfind("\n", 0, position) + 1)
    addresses = sorted(starts)
    blocks = [range(block.addr, block.addr + block.size) for block in function.graph]
    placed = []
    for address, comment in request["knowledge"]["comments"]:
        # The decompiler shows the entry's comment itself.
        if address != function.addr and any(address in block for block in blocks):
            nearest = addresses[min(bisect.bisect_left(addresses, address), len(addresses) - 1) :]
            placed.append((starts[nearest[0]] if nearest else 0, address, comment))
    for start, _, comment in sorted(placed, reverse=True):
        rest = text[start:]
        indent = rest[: len(rest) - len(rest.lstrip(" "))]
        text = text[:start] + "".join(f"{indent}// {line}\n" for line in comment.splitlines()) + rest
    return text
