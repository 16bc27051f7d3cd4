"""Models of the C library that are exact enough for the real program to accept what they solve."""

import struct
from typing import Any

import angr

from ...loading import imports
from ..request import Request
from ..running import leave_frames_behind
from . import files, printing, reading, strings, system
from .call import MODELS, Model

__all__ = ["files", "install", "printing", "reading", "strings", "system"]

SYSTEM_CALLS = ("read", "write", "open", "openat", "close", "lseek", "ptrace")
# For these, angr's models are quicker than the library's code and need none of its start-up.
BORROWED = {
    *("malloc", "calloc", "realloc", "free", "exit", "abort", "__errno_location"),
    *("memcpy", "memmove", "memset", "memchr", "strstr", "strncat", "strdup", "toupper", "tolower"),
    *("__ctype_b_loc", "__ctype_toupper_loc", "__ctype_tolower_loc"),
}
STAND_INS = {"__memcpy_chk": "memcpy", "__memmove_chk": "memmove", "__memset_chk": "memset"}
# The library's own code could not work on what models of these return.
SHARING_STATE = ("fopen", "fopen64", "malloc", "calloc", "realloc", "free", "strdup")
# The flags that glibc's `stdin` and `stdout` start with.
STANDARD_FLAGS = (0xFBAD2088, 0xFBAD2084)
UNBUFFERED = 2


class StartMain(angr.SIM_PROCEDURES["glibc"]["__libc_start_main"]):  # type: ignore[misc]
    """angr's always exits with 0."""

    def after_init(self, *arguments: Any) -> None:
        leave_frames_behind(self.state)
        super().after_init(*arguments)

    def after_main(self, *_: Any) -> None:
        self.exit(self.call_ret_expr)


def unbuffer(project: angr.Project) -> None:
    """So that the library's own code neither reads ahead of the models nor holds output back."""
    main, memory = project.loader.main_object, project.loader.memory
    for flags in STANDARD_FLAGS:
        for address in memory.find(struct.pack(project.arch.struct_fmt(4), flags)):
            if (segment := main.find_segment_containing(address)) and segment.is_writable:
                memory.pack_word(address, flags | UNBUFFERED, size=4)


def install(project: angr.Project, request: Request) -> None:
    stand_ins = imports(project)
    library = angr.SIM_LIBRARIES["libc.so.6"][0]
    linked = request["linked"] + request["recognised"]
    if request["is_stripped"]:
        unbuffer(project)
        linked = [(address, name) for address, name in linked if name not in SHARING_STATE]
    places = [(address, name, True) for name, address in stand_ins.items()]
    for address, name, imported in places + [(address, name, False) for address, name in linked]:
        if name in MODELS:
            project.hook(address, Model(name, MODELS[name], request["apple"]), replace=True)
        elif name in STAND_INS or (name in BORROWED and not imported):
            model = library.get(STAND_INS.get(name, name), project.arch)
            model.cc = None
            project.hook(address, model, replace=True)
    if address := stand_ins.get("__libc_start_main", 0):
        # angr runs the constructors that the loader has listed, which it does only when asked.
        _ = project.loader.main_object.initializers
        project.hook(address, StartMain(prototype=project.hooked_by(address).prototype), replace=True)
    if system_calls := getattr(project.simos, "syscall_library", None):
        system_calls.procedures.update({name: Model(name, MODELS[name]) for name in SYSTEM_CALLS})
