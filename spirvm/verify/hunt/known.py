"""Recognises the faults that docs/compiler-faults.md lists."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from spirvm.verify.hunt.builds import OWN
from spirvm.verify.hunt.trial import Failure


class Known(NamedTuple):
    """One form of a fault. A failure has it if each of the last three patterns is found."""

    name: str
    producers: list[str]
    outcomes: list[str]
    message: str = ""
    source: str = ""
    module: str = ""  # its disassembly


@cache
def known_faults() -> list[Known]:
    table = tomllib.loads(Path(__file__).with_name("known.toml").read_text())
    return [Known(name, **fields) for name, forms in table.items() for fields in forms]


def recognise(failure: Failure, producer: str, source: str, listing: str) -> str | None:
    for known in known_faults():
        if failure.outcome in known.outcomes and producer in (*known.producers, OWN):
            texts = f"{failure.symptom}\n{failure.text}", source, listing
            if all(re.search(*pair, re.DOTALL) for pair in zip(known[3:], texts, strict=True)):
                return known.name
    return None
