"""Hands a host's source program to the external clang, for `spirvm exec --source`."""

import shlex
from collections.abc import Mapping, Sequence

import frontends
from spirvm import cl
from spirvm.diagnostics import Error
from spirvm.runtime import features
from spirvm.runtime.objects.program import Program

_DEFAULT_STANDARD = "CL1.2"  # OpenCL's rule, for a host that names none


def compile_program(
    program: Program, options: Sequence[str], headers: Mapping[str, str]
) -> tuple[Program, str]:
    try:
        words = (*options, *shlex.split(program.context.platform.settings.source_options or ""))
    except ValueError as error:
        raise Error(f"SPIRVM_SOURCE_OPTIONS: {error}") from None
    settings = frontends.Settings(
        standard=_DEFAULT_STANDARD, options=words, features=list(features.offered())
    )
    try:
        compiled = frontends.compile_source(program.source or "", settings, headers=headers)
    except (frontends.ToolError, OSError) as error:
        raise Error(str(error)) from error
    result: Program = cl.clCreateProgramWithIL(program.context, compiled.module)
    standards = [word for word in words if word.startswith("-cl-std=")]
    result.uniform = not standards or standards[-1].startswith("-cl-std=CL1.")
    return result, compiled.log
