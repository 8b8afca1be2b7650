"""Reads undefined.toml."""

import tomllib
from pathlib import Path
from typing import NamedTuple

REFUSED = "refused"
TEXTS = {
    "spirv": "SPIR-V",
    "std": "OpenCL.std",
    "environment": "The OpenCL environment of SPIR-V",
    "c": "OpenCL C",
    "api": "The OpenCL API",
}


class Entry(NamedTuple):
    text: str
    where: str
    what: str
    kind: str = ""
    test: str = ""  # under tests/
    case: str = ""
    missed: bool = False
    unseen: str = ""

    def is_shown_by(self, node_id):
        name, bracket, case = node_id.partition("[")
        return name == f"tests/{self.test}" and self.case in bracket + case


_DATA = tomllib.loads(Path(__file__).with_name("undefined.toml").read_text())
ENTRIES = [Entry(text, **fields) for text, entries in _DATA.items() for fields in entries]
