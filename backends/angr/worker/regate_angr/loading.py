"""Loads a binary at its own addresses."""

import sys
from typing import Any

import angr
import archinfo
import cle

from .protocol import Layout, Load, Region

# These caches spill to a database, which cannot be shared with a fork.
NO_SPILLING = {"functions": None, "cfg_nodes": None, "cfg_segment_bytes": None}


class Mapping(cle.Section):  # type: ignore[misc]
    """Serves as both a section and a segment."""

    def __init__(self, region: Region) -> None:
        super().__init__(region["name"], 0, region["address"], region["size"])
        self.permissions = region["permissions"]

    is_readable = property(lambda self: "r" in self.permissions)
    is_writable = property(lambda self: "w" in self.permissions)
    is_executable = property(lambda self: "x" in self.permissions)
    only_contains_uninitialized_data = False


class Image(cle.Backend):  # type: ignore[misc]
    """Not a `cle.Blob`, whose variables the decompiler takes for constants."""

    def __init__(self, *args: Any, layout: Layout, **options: Any) -> None:
        super().__init__(*args, **options)
        self.os = "windows" if layout["windows"] else "linux"
        self.linked_base = self.mapped_base = layout["segments"][0]["address"]
        self._entry = layout["entry"]
        self._binary_stream.seek(layout["offset"])
        for segment in layout["segments"]:
            self.memory.add_backer(
                segment["address"] - self.linked_base, self._binary_stream.read(segment["size"])
            )
        self.segments = [Mapping(segment) for segment in layout["segments"]]
        self.sections = [Mapping(section) for section in layout["sections"]]


def skip_search_for_hidden_go_tables() -> None:
    """It copies the rest of the file at each of thousands of candidates: hours, for a large payload."""
    if module := sys.modules.get("cle.backends.gopclntab"):
        vars(module)["_find_pclntab_data_strict"] = lambda *_: ()


def load(request: Load) -> angr.Project:
    skip_search_for_hidden_go_tables()
    if request["layout"] is None:
        options = {"base_addr": request["base"]}
        project = angr.Project(request["path"], main_opts=options, cache_limits=NO_SPILLING)
    else:
        project = load_image(request["path"], request["layout"])
    # What every call needs, and would otherwise make again.
    project.kb.labels.get(0)
    project.factory.blank_state()
    angr.types.parse_type("char *")
    return project


def load_image(path: str, layout: Layout) -> angr.Project:
    """For files that angr's loader refuses or would lay out differently: objects, Mach-O and raw code."""
    arch = archinfo.arch_from_id(layout["arch"], "Iend_BE" if layout["big_endian"] else "Iend_LE")
    options = {"backend": Image, "arch": arch, "layout": layout}
    system = "windows" if layout["windows"] else "linux"
    loader = cle.Loader(path, main_opts=options, force_tls=system)
    project = angr.Project(loader, simos="Win32" if layout["windows"] else system, cache_limits=NO_SPILLING)
    library = angr.SIM_LIBRARIES["msvcrt.dll" if layout["windows"] else "libc.so.6"][0]
    for address, name in layout["imports"]:
        project.hook(address, library.get(name, project.arch), replace=True)
    return project


def imports(project: angr.Project) -> dict[str, int]:
    """Where each imported function's stand-in lies."""
    hooks: dict[int, Any] = project._sim_procedures
    found = {hook.display_name: address for address, hook in hooks.items() if not hook.is_continuation}
    for name, relocation in project.loader.main_object.imports.items():
        if relocation.resolvedby is not None and relocation.resolvedby.rebased_addr in hooks:
            found[name] = relocation.resolvedby.rebased_addr
    return found


def is_own(project: angr.Project, address: int) -> bool:
    """Whether the address is the file's, and not one that angr made up for an import."""
    return bool(project.loader.main_object.contains_addr(address)) and not project.is_hooked(address)
