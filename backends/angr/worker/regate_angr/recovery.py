"""Recovers the control flow of a few functions, within the bounds that other engines found."""

from typing import Any

import angr
from angr.analyses.cfg.cfg_fast import CFGFast
from angr.analyses.cfg.indirect_jump_resolvers.default_resolvers import default_indirect_jump_resolvers
from angr.analyses.cfg.indirect_jump_resolvers.resolver import IndirectJumpResolver
from angr.knowledge_plugins.cfg import CFGModel, IndirectJumpType

from . import knowledge
from .loading import imports
from .protocol import Jump, Question, Refusal, Scope, Seed


class KnownJumps(IndirectJumpResolver):  # type: ignore[misc]
    def __init__(self, project: angr.Project, jumps: list[Jump]) -> None:
        super().__init__(project, timeless=False)
        self.jumps = {jump["address"]: jump for jump in jumps}

    def filter(self, cfg: Any, addr: int, func_addr: int, block: Any, jumpkind: str) -> bool:
        return jumpkind == "Ijk_Boring" and cfg.indirect_jumps[addr].ins_addr in self.jumps

    def resolve(self, cfg: Any, addr: int, *_: Any, **__: Any) -> tuple[bool, list[int]]:
        jump = cfg.indirect_jumps[addr]
        known = self.jumps[jump.ins_addr]
        if table := known["table"]:
            # With the table, the decompiler makes a `switch`.
            jump.jumptable = True
            jump.type = IndirectJumpType.Jumptable_AddressLoadedFromMemory
            jump.add_jumptable(table["address"], table["size"], table["entry_size"], known["targets"])
        return True, known["targets"]


class SeededCFG(CFGFast):  # type: ignore[misc]
    def __init__(self, scope: Scope, **options: Any) -> None:
        self.seeds = scope["functions"]
        tables = [jump for jump in scope["jumps"] if jump["table"]]
        resolvers = [
            KnownJumps(self.project, tables),
            *default_indirect_jump_resolvers(self.project.loader.main_object, self.project),
            KnownJumps(self.project, scope["jumps"]),
        ]
        super().__init__(normalize=True, indirect_jump_resolvers=resolvers, **options)

    def _load_func_addrs_from_symbols(self) -> set[int]:
        """angr ends a function where one of these begins."""
        return {seed["address"] for seed in self.seeds}

    def _pre_analysis(self) -> None:
        super()._pre_analysis()
        self.mark_returning()

    def _post_analysis(self) -> None:
        """angr would go on from the data that the code refers to, and classify all that the file has."""
        tidy = CFGModel.tidy_data_references

        def once(model: CFGModel, **options: Any) -> bool:
            tidy(model, **options | {"fill_gaps": False})
            return False

        CFGModel.tidy_data_references = once
        try:
            super()._post_analysis()
        finally:
            CFGModel.tidy_data_references = tidy

    def make_functions(self) -> None:
        super().make_functions()
        self.mark_returning()

    def mark_returning(self) -> None:
        for seed in self.seeds:
            self.kb.functions.function(seed["address"], create=True).returning = not seed["no_return"]

    def _is_call_returning(self, callsite_cfgnode: Any, callee_func_addr: int) -> bool:
        """What lies outside the scope is never scanned, so waiting to learn would drop the code after it."""
        return super()._is_call_returning(callsite_cfgnode, callee_func_addr) is not False


def regions(project: angr.Project, seeds: list[Seed]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    # angr keeps a jump to a function only if it may lift the first block there.
    starts = [*(seed["address"] for seed in seeds), *imports(project).values()]
    entries = [(start & ~1, start + 1) for start in starts]
    for start, end in sorted([*entries, *((start, end) for seed in seeds for start, end in seed["ranges"])]):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def recover(project: angr.Project, scope: Scope) -> CFGFast:
    """Scans only the ranges of the scope's functions."""
    cfg = project.analyses[SeededCFG].prep()(
        scope,
        regions=regions(project, scope["functions"]),
        start_at_entry=False,
        function_prologues=False,
        eh_frame=False,
        exceptions=False,
        force_smart_scan=False,
        exclude_sparse_regions=False,
        skip_specific_regions=False,
        indirect_calls_always_return=True,
        jumptable_resolver_resolves_calls=False,
    )
    describe_thunks(project, scope["functions"])
    return cfg


def describe_thunks(project: angr.Project, seeds: list[Seed]) -> None:
    """Gives each thunk the prototype of its import, also where angr cannot follow its jump."""
    stand_ins = imports(project)
    for seed in seeds:
        address = stand_ins.get(seed["stands_for"] or "")
        function = project.kb.functions.function(seed["address"])
        if address is None or function is None:
            continue
        hook = project.hooked_by(address)
        if hook.guessed_prototype and seed["prototype"] is not None:
            signature, definitions = seed["prototype"]
            # angr would show the fields of an opaque `FILE` as elements of an array of them.
            types = knowledge.Types(project.arch, definitions, keeps_opaque=False)
            for each in (function, project.kb.functions.function(address, create=True)):
                knowledge.declare(project, each, signature, types)
        elif not hook.guessed_prototype and hook.cc is not None and function.prototype is None:
            function.calling_convention = hook.cc
            function.prototype = hook.prototype
            function.prototype_libname = hook.library_name


def prepare(project: angr.Project, question: Question) -> tuple[CFGFast, Any]:
    """The function in question, with its callees' prototypes and the notebook's edits."""
    cfg = recover(project, question["scope"])
    function = project.kb.functions.function(question["function"])
    if function is None or function.startpoint is None:
        raise Refusal("angr cannot decode this function's first instruction. Try another engine.")
    knowledge.apply(project, question["knowledge"])
    for seed in question["scope"]["functions"]:
        callee = project.kb.functions.function(seed["address"])
        if callee is not None and callee is not function and callee.prototype is None and seed["ranges"]:
            infer_prototype(project, cfg, callee)
    return cfg, function


def infer_prototype(project: angr.Project, cfg: CFGFast, function: Any) -> None:
    try:
        found = project.analyses.CallingConvention(
            function, cfg=cfg.model, collect_facts=True, analyze_callsites=True
        )
    except Exception:
        # The call sites' own arguments then decide.
        return
    if found.cc is not None and found.prototype is not None:
        function.calling_convention = found.cc
        function.prototype = found.prototype
        function.prototype_libname = found.prototype_libname
