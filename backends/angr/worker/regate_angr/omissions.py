"""Finds code that angr's decompiler has left out of its C, which it does in silence."""

from collections.abc import Iterator
from typing import Any

from angr import ailment
from angr.analyses.decompiler.counters.call_counter import AILBlockCallCounter
from angr.analyses.decompiler.structured_codegen.c import CConstruct


def constructs(root: Any) -> Iterator[Any]:
    """angr's own map of the text lacks indirect calls and those in conditions."""
    pending, seen = [root], set()
    while pending:
        item = pending.pop()
        if isinstance(item, list | tuple):
            pending += item
        elif isinstance(item, CConstruct) and id(item) not in seen:
            seen.add(id(item))
            yield item
            slots = (name for kind in type(item).__mro__ for name in getattr(kind, "__slots__", ()))
            pending += (getattr(item, name, None) for name in slots)


def has_effect(block: Any) -> bool:
    counter = AILBlockCallCounter(consider_conditions=True)
    counter.walk(block)
    kinds = ailment.Stmt.Store, ailment.Stmt.SideEffectStatement
    return counter.calls > 0 or any(isinstance(each, kinds) for each in block.statements)


def omitted(graph: Any, codegen: Any) -> list[int]:
    """The simplified blocks that call or store, and of which the C shows nothing."""
    shown = {each.tags.get("ins_addr") for each in constructs(codegen.cfunc.statements)} - {None}
    unseen = (
        block for block in graph if shown.isdisjoint(each.tags.get("ins_addr") for each in block.statements)
    )
    return sorted({block.addr for block in unseen if has_effect(block)})
