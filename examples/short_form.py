"""Runs a kernel on NumPy arrays, then catches a data race."""

from pathlib import Path

import numpy as np

import spirvm

here = Path(__file__).parent

x, y = np.arange(8, dtype=np.float32), np.ones(8, np.float32)
spirvm.load(here / "saxpy.spv").run("saxpy", 2.0, x, y, global_size=8)
print(y)

shift, out = spirvm.load(here / "shift.spv"), np.zeros(4, np.int32)
try:
    shift.run("shift", out, spirvm.Local(16), global_size=4, local_size=4)
except spirvm.UndefinedBehavior as error:
    for finding in error.findings:
        print(finding.kind, "at lines", finding.lines)
