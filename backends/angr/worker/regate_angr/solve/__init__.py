"""`solve`: input that takes the program to a goal."""

import angr

from .. import knowledge
from ..protocol import Json, Reporter
from . import answer, cxx, libc, mixing
from .goal import Goal
from .request import Request
from .search import Search
from .start import guess_arguments, install_hook, resolve_indirect_functions, start


def solve(project: angr.Project, request: Request, reporter: Reporter) -> Json:
    def report(summary: Json) -> None:
        reporter.checkpoint({"search": summary})
        reporter.progress(f"{summary['steps']} blocks run, {summary['waiting']} paths waiting")

    function = request["function"]
    attempts = request["attempts"] or ([guess_arguments(project, function)] if function else [[]])
    knowledge.apply(project, request["knowledge"])
    libc.install(project, request)
    cxx.install(project)
    mixing.install(project)
    for hook in request["hooks"]:
        install_hook(project, hook)
    resolve_indirect_functions(project, request["indirect"])
    search = Search(project, Goal.of(project, request), request["merge"], report)
    search.recognised = dict(request["recognised"])
    if function:
        returned = dict(function["knowledge"]["prototypes"]).get(function["function"], {}).get("returns", {})
        search.result_bits = 8 * returned.get("size", 4)
        search.exit_counts = False
    report(search.summary())
    for arguments in attempts:
        if (state := search.run(start(project, request, arguments, search.unfinished))) is not None:
            found = {"search": search.summary(), "solution": answer.describe(state)}
            reporter.checkpoint(found)
            try:
                answer.tidy(state)
                return found | {"solution": answer.describe(state)}
            except (angr.claripy.ClaripyError, angr.SimError):
                return found
        # More arguments may help only a program that has not yet looked at any input.
        if search.saw_input:
            break
    return {"search": search.summary(), "stopped": "undecided" if search.gave_up else None}
