"""What keeps a launch in the interpreter whatever its kernel does. This needs no llvmlite."""

from functools import cache
from importlib.util import find_spec

from spirvm.diagnostics import limits
from spirvm.diagnostics.system import IS_POSIX
from spirvm.engine.interpreter.run import Run
from spirvm.engine.request import Denormals
from spirvm.lanes.screens import Screened

NO_LLVMLITE = "needs llvmlite, which is not installed"


@cache
def _has_llvmlite() -> bool:
    return find_spec("llvmlite") is not None


def obstacle(run: Run) -> str | None:
    """It continues "it ..."."""
    options = run.options
    if options.probe or options.seed:
        return "runs under a probe or a seed"
    if options.denormals is Denormals.FLUSH:
        return "flushes denormals"
    for make in options.observers:
        if not isinstance(make, Screened) or not make.applies(run.launch):
            kind = make.kind if isinstance(make, Screened) else None
            check = f"the check '{kind}'" if kind else "a check"
            return f"runs under {check}, which only the interpreter can make of this launch"
    if run.plan.private_bytes * run.grid.group_size > limits.GROUP_BYTES.most // 2:
        return "has work-groups with too much private memory"
    if run.misaligned_arguments():
        return "has an argument that is less aligned than its parameter"
    if not IS_POSIX:
        return "needs a POSIX system"
    return None if _has_llvmlite() else NO_LLVMLITE
