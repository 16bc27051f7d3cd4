"""Joins the two sides of a branch into one state.

angr's own merge of registers and memory can keep one side's value for both, which loses the other path:
it misses a write to a page that the other side was copied from, a page that only the first side has
touched, and a write over a part of a value.
"""

import itertools
from collections.abc import Iterator
from typing import Any

from angr import claripy

from .text import State

UNOBSERVED = {"inspect": False, "disable_actions": True}


def merged_state(parent: State, left: State, right: State) -> State | None:
    same_frame = left.regs.sp is right.regs.sp and left.callstack.ret_addr == right.callstack.ret_addr
    if not same_frame or dict(left.globals.items()) != dict(right.globals.items()):
        return None
    conditions = [
        [each.to_claripy() for each in side.history.constraints_since(parent.history)]
        for side in (left, right)
    ]
    merged = left.merge(
        right, merge_conditions=conditions, common_ancestor=parent, plugin_whitelist=["solver"]
    )[0]
    went_right, arch = claripy.And(claripy.true(), *conditions[1]), parent.arch
    for plugin, endness in (("registers", arch.register_endness), ("memory", arch.memory_endness)):
        ours, theirs = getattr(left, plugin), getattr(right, plugin)
        for address, size in list(differences(ours, theirs)):
            our, their = (each.load(address, size, endness=endness, **UNOBSERVED) for each in (ours, theirs))
            if our.hash() != their.hash():
                either = claripy.If(went_right, their, our)
                getattr(merged, plugin).store(address, either, endness=endness, **UNOBSERVED)
    merged.history.parent = parent.history
    merged.history.recent_events = []
    return merged


def differences(left: Any, right: Any) -> Iterator[tuple[int, int]]:
    """Where the two may differ, as address and size.

    The bounds of both sides' values are kept: to slice a merged value takes time exponential in its merges.
    """
    for number in sorted(left._pages.keys() | right._pages.keys()):
        # A page is made at its first use, which only one side may have come to.
        pages = [memory._get_page(number, False) for memory in (left, right)]
        if pages[0] is pages[1]:
            continue
        address = start = number * left.page_size
        pairs = zip(*(contents(page, start, left.page_size) for page in pages), strict=True)
        for (our, their), run in itertools.groupby(pairs):
            size = len(list(run))
            if our != their:
                yield address, size
            address += size


def contents(page: Any, start: int, size: int) -> Iterator[object]:
    """Each byte or, if it is unknown, the value that it is a part of."""
    known, wholes, whole = page._concrete(), page.symbolic_data, None
    for offset in range(size):
        whole = wholes.get(offset, whole)
        if not page.symbolic_bitmap.get(offset):
            yield known[offset]
        elif whole is None or not whole.includes(start + offset):
            yield None
        else:
            yield whole.base, whole.endness, whole.object if whole.is_bytes else whole.object.hash()
