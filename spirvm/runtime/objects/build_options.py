"""The options of clBuildProgram, clCompileProgram and clLinkProgram."""

import re
from collections.abc import Collection

from spirvm.diagnostics.text import quoted
from spirvm.runtime import constants as c
from spirvm.runtime.errors import CLError

# These only permit an optimisation, so running a module exactly honours them.
_PERMISSIONS = {
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-no-signed-zeroes",
    "-cl-no-signed-zeros",
    "-cl-no-subgroup-ifp",
    "-cl-unsafe-math-optimizations",
}
_COMPILE = _PERMISSIONS | {
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-opt-disable",
    "-cl-single-precision-constant",
    "-cl-strict-aliasing",
    "-cl-uniform-work-group-size",
    *("-g", "-w", "-O0", "-O1", "-O2", "-O3"),
    *(f"-cl-std=CL{v}" for v in ("1.0", "1.1", "1.2", "2.0", "3.0", "3.1")),
    *(f"-cl-std=CLC++{v}" for v in ("", "1.0", "2021")),
}
_LINK = _PERMISSIONS | {"-create-library", "-enable-link-options"}
FLUSHING = frozenset(
    {"-cl-denorms-are-zero", "-cl-unsafe-math-optimizations", "-cl-fast-relaxed-math"}
)
_WITH_VALUE = ("-D", "-U", "-I")


def _split(text: str, code: int) -> list[str]:
    """Only double quotes group words, and a backslash only escapes one. So -DC='a' is a char."""
    words = re.findall(r'(?:\\"|"(?:\\"|[^"])*"|[^\s"])+|"', text)
    if '"' in words:
        raise CLError(code, "a double quote in the options is not closed")
    return [re.sub(r'\\(")|"', r"\1", word) for word in words]


def _parse(text: str, known: Collection[str], prefixes: tuple[str, ...], code: int) -> list[str]:
    words = iter(_split(text, code))
    options = []
    for word in words:
        if word in prefixes and word in _WITH_VALUE:
            if not (value := next(words, "")):
                raise CLError(code, f"the option {word} needs a value")
            word += value
        elif word not in known and not (word.startswith(prefixes) and word[3:4] != ","):
            if not word.startswith(_WITH_VALUE) or not prefixes:
                raise CLError(code, f"{quoted(word)} is not an option")
        options.append("-cl-no-signed-zeros" if word == "-cl-no-signed-zeroes" else word)
    return options


def compile_options(text: str, code: int) -> list[str]:
    """One word an option. `code` is the error for a bad one."""
    return _parse(text, _COMPILE, (*_WITH_VALUE, "-W"), code)


def link_options(text: str) -> list[str]:
    options = _parse(text, _LINK, (), c.CL_INVALID_LINKER_OPTIONS)
    if "-enable-link-options" in options and "-create-library" not in options:
        raise CLError(c.CL_INVALID_LINKER_OPTIONS, "-enable-link-options needs -create-library")
    return options
