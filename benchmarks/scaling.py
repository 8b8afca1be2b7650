"""One measurement of how time and memory grow, in a process of its own. Prints a JSON line."""

import json
import sys
import time

import numpy as np

import frontends
import spirvm
from benchmarks.large_modules import SHAPES, steps_for, straight
from benchmarks.launch import FILL


def peak_bytes():
    with open("/proc/self/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def forget_peak():
    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")


def measure(module, buffer, items, checks, engine="auto"):
    """Loading and one launch, beyond what the first use of spirvm costs."""
    spirvm.load(frontends.assemble(straight(1))).run("k", np.zeros(1, np.uint32), global_size=1)
    forget_peak()
    before, start = peak_bytes(), time.process_time()
    spirvm.load(module).run("k", buffer, global_size=items, checks=checks, engine=engine)
    return {"seconds": time.process_time() - start, "bytes": peak_bytes() - before}


def main(shape, size):
    if shape in SHAPES:
        steps, x = steps_for(SHAPES[shape], size), np.zeros(1, np.uint32)
        module = frontends.assemble(SHAPES[shape](steps))
        return measure(module, x, 1, "all", "interpreter"), x[0] == steps
    x = np.ones(size, np.uint8)
    module = frontends.compile_source(FILL, frontends.Settings(level=2)).module
    row = measure(module, x, size, "all" if shape == "items, checked" else "none")
    return row, (x == np.arange(size) % 251).all()


if __name__ == "__main__":
    row, right = main(sys.argv[1], int(sys.argv[2]))
    print(json.dumps({**row, "right": bool(right)}))
