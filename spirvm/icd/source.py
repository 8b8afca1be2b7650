"""Hands a host's source program to the external clang, for `spirvm exec --source`."""

import re
import shlex
from collections.abc import Mapping, Sequence

import frontends
from frontends.flags import HOST_STANDARD
from spirvm import cl
from spirvm.diagnostics import Error
from spirvm.icd.embedding import with_source
from spirvm.runtime import features
from spirvm.runtime.objects.program import Program

_KERNEL = re.compile(
    r"\b(?:__)?kernel\s+(?:void\s+|__attribute__\s*\(\([^;{]{0,200}?\)\)\s*){1,4}"
    r"([A-Za-z]\w{0,80})\s*\(",
    re.ASCII,
)


def _name(source: str, headers: Mapping[str, str]) -> str:
    """After its kernels, unless it would then hide a file that it includes."""
    first, *others = dict.fromkeys(_KERNEL.findall(source) or [""])
    name = first and f"{first}{'-etc' * bool(others)}.cl"
    includes = (line for text in (source, *headers.values()) for line in text.split("\n"))
    is_taken = name in headers or any("include" in line and name in line for line in includes)
    return name if name and not is_taken else "program.cl"


def compile_program(
    program: Program, options: Sequence[str], headers: Mapping[str, str]
) -> tuple[Program, str]:
    try:
        words = (*options, *shlex.split(program.context.platform.settings.source_options or ""))
    except ValueError as error:
        raise Error(f"SPIRVM_SOURCE_OPTIONS: {error}") from None
    settings = frontends.Settings(
        standard=HOST_STANDARD, options=words, features=list(features.offered())
    )
    source = program.source or ""
    name = _name(source, headers)
    try:
        compiled = frontends.compile_source(source, settings, name=name, headers=headers)
    except (frontends.ToolError, OSError) as error:
        raise Error(str(error)) from error
    module = with_source(compiled.module, source, name)
    result: Program = cl.clCreateProgramWithIL(program.context, module)
    standards = [word for word in words if word.startswith("-cl-std=")]
    result.uniform = not standards or standards[-1].startswith("-cl-std=CL1.")
    return result, compiled.log
