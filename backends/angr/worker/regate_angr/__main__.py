"""Serves one binary on stdin and stdout."""

import gc
import logging
import os
import sys


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    logging.disable(logging.CRITICAL)
    sys.setrecursionlimit(10_000)
    # Importing angr makes a million objects that are never freed.
    gc.disable()

    from . import decompile, dependencies, functions, script, values, vectors
    from .server import Server
    from .solve import solve

    vectors.install()
    methods = {
        "cfg": functions.cfg,
        "decompile": decompile.decompile,
        "dependencies": dependencies.dependencies,
        "functions": functions.functions,
        "script": script.script,
        "solve": solve,
        "values": values.values,
    }
    Server(methods, answers).run()  # type: ignore[arg-type]


main()
