"""Files of rules for findings that are deliberate: one a line, with comments."""

import os
import re
from collections.abc import Iterable

from spirvm.diagnostics.policy import Allowance, parse_allowance
from spirvm.diagnostics.text import printable
from spirvm.diagnostics.text_files import as_text

Path = str | os.PathLike[str]
_COMMENT = re.compile(r"(?:^|\s)#.*")  # the name of a lambda has a "#" of its own
_LARGEST = 1 << 24


def _text(path: Path) -> str:
    with open(path, "rb") as file:
        text = as_text(file).read(_LARGEST + 1)
    if len(text) > _LARGEST:
        raise ValueError("it is too large to be a file of rules")
    return text


def read_suppressions(paths: Path | Iterable[Path]) -> dict[Allowance, str]:
    """Each rule, with the file and line that first give it. Raises ValueError."""
    rules: dict[Allowance, str] = {}
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        where = name = printable(os.fspath(path))
        try:
            for number, line in enumerate(_text(path).split("\n"), 1):
                where = f"{name}:{number}"
                # Files that were joined have a byte-order mark in the middle.
                if text := _COMMENT.sub("", line.lstrip("\ufeff")).strip():
                    rules.setdefault(parse_allowance(text), where)
        except (OSError, ValueError) as error:
            raise ValueError(f"{where}: {getattr(error, 'strerror', None) or error}") from None
    return rules
