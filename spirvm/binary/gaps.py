"""Tells what spirvm lacks from what is wrong with a module.

An extension may change any rule, so a module that needs one which spirvm lacks is never invalid.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

from spirvm.binary import support
from spirvm.binary.instruction import Binary
from spirvm.binary.tables import VALUE_ENUMS
from spirvm.diagnostics import InvalidModule, Unsupported
from spirvm.diagnostics.text import printable

FIRST_OF_EXTENSIONS = 4096  # the core's enumerants are below it
_MOST_NAMED = 8


def is_lacking(capability: str) -> bool:
    """Whether it comes with an extension that spirvm lacks."""
    return capability in _OF_EXTENSIONS and capability not in support.UNDERSTOOD


_OF_EXTENSIONS = {
    row[0] for value, row in VALUE_ENUMS["Capability"].items() if value >= FIRST_OF_EXTENSIONS
}


def gaps(binary: Binary) -> list[str]:
    """The extensions and capabilities that a module needs and spirvm lacks, or else the
    instructions and operands that its grammar does."""
    extensions, capabilities, rows = [], [], VALUE_ENUMS["Capability"]
    for each in takewhile(lambda i: i.op in ("OpCapability", "OpExtension"), binary.instructions):
        if each.op == "OpExtension":
            if each.text(0).startswith("SPV_") and each.text(0) not in support.UNDERSTOOD:
                extensions.append(printable(each.text(0), 100))
        elif each.operands[0] in rows and is_lacking(name := rows[each.operands[0]][0]):
            capabilities.append(f"the capability {name}")
    return list(dict.fromkeys([*extensions, *capabilities] or binary.unknown))


def explained(names: list[str], problem: str) -> str:
    listed = ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)
    return f"the module needs {listed}, which spirvm does not support: {problem}"


@contextmanager
def naming_gaps(*binaries: Binary) -> Iterator[None]:
    """If the modules need what spirvm lacks, refusing them says so, and is Unsupported."""
    try:
        yield
    except (InvalidModule, Unsupported) as error:
        if not (names := list(dict.fromkeys(name for each in binaries for name in gaps(each)))):
            raise
        raise Unsupported(explained(names, str(error))) from None
