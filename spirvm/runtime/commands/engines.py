"""What the runtime does about the choice of engine: mostly, it tells the user."""

import os
import threading

from spirvm.diagnostics.names import kernel_name, with_names
from spirvm.diagnostics.text import printable, quoted
from spirvm.engine.native.llvm_lock import hold_up_exit_of_this_thread
from spirvm.engine.native.obstacles import NO_LLVMLITE
from spirvm.engine.request import Engine, Options, Outcome
from spirvm.runtime import tally
from spirvm.runtime.output import to_stderr
from spirvm.runtime.settings import STATISTICS_VARIABLE

_LONG_SECONDS = 2.0
_HINT = "spirvm: the extra 'native' (llvmlite) makes most long launches many times faster"
_COUNTED = STATISTICS_VARIABLE in os.environ
_said: set[str] = set()


def serve_a_c_host() -> None:
    if threading.get_native_id() == os.getpid():
        hold_up_exit_of_this_thread()


def note_launch(kernel: str, options: Options, outcome: Outcome, seconds: float) -> None:
    reason = outcome.interpreted
    if _COUNTED:
        tally.send(tally.Ran(kernel, seconds, reason))
    if reason and options.engine is Engine.NATIVE:
        name, why = quoted(kernel_name(kernel)), with_names(printable(reason, 400))
        line = f"spirvm: kernel {name} ran in the interpreter: it {why}"
    elif reason == NO_LLVMLITE and seconds > _LONG_SECONDS:
        line = _HINT
    else:
        return
    if line not in _said:
        _said.add(line)
        to_stderr(line)
