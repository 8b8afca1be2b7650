"""What the tests share besides fixtures."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import frontends

ROOT = Path(__file__).parents[1]
PRODUCERS = ("translator", "backend")
LEVELS = (0, 2)


class Out:
    """A buffer that starts as zeros, and whose final contents are in `outputs`."""

    def __init__(self, dtype, shape):
        self.dtype, self.shape = dtype, shape


class Ran(NamedTuple):
    outputs: list  # the `Out` arguments, in order
    findings: list  # those that were not allowed
    allowed: list
    printed: str


def compile_cl(source, producer="translator", level=0, defines=None, options=(), **settings):
    """OpenCL C to a module. `settings` are those of `frontends.Settings`."""
    macros = [f"-D{name}={value}" for name, value in (defines or {}).items()]
    chosen = frontends.Settings(level=level, options=(*macros, *options), **settings)
    return frontends.compile_source(source, chosen, producer).module


@cache
def assemble(text, target_env="spv1.4"):
    return frontends.assemble(text, target_env)


def run(
    source,
    *args,
    items=1,
    group=None,
    kernel=None,
    producer="translator",
    level=0,
    defines=None,
    options=(),
    standard="CL3.0",
    address_bits=64,
    spec_constants=None,
    **launch,
):
    """Runs OpenCL C, SPIR-V assembly or a module's bytes. `launch` goes to `Program.run`.

    With no `group`, up to 256 items in one dimension are one work-group.
    """
    import spirvm

    if isinstance(source, str) and "OpMemoryModel" in source:
        source = assemble(source)
    elif isinstance(source, str):
        settings = {"standard": standard, "address_bits": address_bits}
        source = compile_cl(source, producer, level, defines, options, **settings)
    program = spirvm.load(source, spec_constants=spec_constants)
    if kernel is None:
        [kernel] = program.kernels
    if group is None and isinstance(items, int) and items <= 256:
        group = program.kernels[kernel].local_size is None and items or None
    values = [np.zeros(a.shape, a.dtype) if isinstance(a, Out) else a for a in args]
    outputs = [value for value, a in zip(values, args, strict=True) if isinstance(a, Out)]
    launch.setdefault("timeout", 120)
    try:
        result = program.run(kernel, *values, global_size=items, local_size=group, **launch)
    except spirvm.UndefinedBehavior as error:
        return Ran(outputs, error.findings, [], error.printed)
    return Ran(outputs, [], result.findings, result.printed)


def spirvm_command(*words):
    """Runs the command line in this process: see `.exit_code`, `.stdout` and `.stderr`."""
    from click.testing import CliRunner

    from spirvm.commands import cli

    return CliRunner().invoke(cli, [str(word) for word in words], catch_exceptions=False)
