"""The program-scope variables that a host may name, and what it may do with each."""

from enum import Flag
from typing import TYPE_CHECKING

from spirvm.ir.ssa import Variable

if TYPE_CHECKING:  # a host that builds nothing loads no decoder
    from spirvm.ir.module import Module


class HostAccess(Flag):
    NONE = 0
    READ = 1
    WRITE = 2
    BOTH = 3


# Each decoration with its enumeration. DPC++ emits the draft, which the grammar lacks.
_DECORATIONS = {
    "HostAccessINTEL": (HostAccess.NONE, HostAccess.READ, HostAccess.WRITE, HostAccess.BOTH),
    "Decoration6147": (HostAccess.READ, HostAccess.WRITE, HostAccess.BOTH, HostAccess.NONE),
}


def _text(operands: list[int | str]) -> str:
    """The parser leaves the string of an unknown decoration as words."""
    parts = (o.encode() if isinstance(o, str) else o.to_bytes(4, "little") for o in operands)
    return b"".join(parts).partition(b"\0")[0].decode(errors="replace")


def _declared(variable: Variable) -> tuple[str | None, HostAccess]:
    for decoration, modes in _DECORATIONS.items():
        if (mode := variable.decoration(decoration)) is not None and mode < len(modes):
            return _text(list(variable.decorations[decoration][1:])), modes[mode]
    return None, HostAccess.BOTH


def host_variable(module: "Module", name: str) -> tuple[Variable, HostAccess] | None:
    """By the name in its HostAccessINTEL decoration, or else by the one that it is exported as."""
    variables = [
        variable
        for variable in module.variables
        if variable.lasts and not module.declared.is_import(variable.id)
    ]
    named = [v for v in variables if _declared(v)[0] == name]
    named += [v for v in variables if "LinkageAttributes" in v.decorations and v.name == name]
    if not named:
        return None
    variable, access = named[0], _declared(named[0])[1]
    return variable, access & HostAccess.READ if variable.is_constant else access
