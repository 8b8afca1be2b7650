"""The text of a module's source files, and of its instructions."""

import hashlib
import io
from contextlib import suppress
from functools import cached_property

from spirvm.binary import Instruction
from spirvm.diagnostics import Site
from spirvm.diagnostics.render import source_text
from spirvm.diagnostics.text import printable
from spirvm.diagnostics.text_files import as_text
from spirvm.ir.decode.debug_records import Cursor
from spirvm.ir.module import Module
from spirvm.ir.ssa import Function


class Sources:
    def __init__(self, module: Module) -> None:
        self._module, self._records = module, module.declared.debug
        self._lines: dict[str, list[str]] = {}
        self.changed: set[str] = set()  # the files that differ from what was compiled

    def lines(self, file: str) -> list[str]:
        """Empty if neither the module nor the disk has them."""
        if file not in self._lines:
            self._lines[file] = self._records.embedded(file) or self._read(file)
        return self._lines[file]

    def is_on_disk(self, file: str) -> bool:
        """A module names the file, so `source_text` decides whether it may be opened."""
        sites = (Site("", "", file=file, line=line) for line in range(1, 50))
        return any(map(source_text, sites))

    def _read(self, file: str) -> list[str]:
        with suppress(OSError):
            if self.is_on_disk(file):
                with open(file, "rb") as opened:
                    data = opened.read()
                digest = hashlib.md5(data, usedforsecurity=False).hexdigest()
                if self._records.md5(file) not in (None, digest):
                    self.changed.add(file)
                return as_text(io.BytesIO(data)).read().removesuffix("\n").split("\n")
        return []

    def line(self, file: str, number: int) -> str | None:
        lines = self.lines(file)
        text = lines[number - 1].rstrip().expandtabs(4) if 0 < number <= len(lines) else None
        return text and printable(text, 400)

    def instruction(self, position: int) -> str:
        """With its ids as `spirv-dis --raw-id` has them, and no result type."""
        instruction = self._module.declared.instructions[position]
        words = [
            f"%{word}" if at in instruction.refs else printable(str(word))
            for at, word in enumerate(instruction.operands[:32])
        ]
        if instruction.op == "OpExtInst":
            words[:2] = [self._extended.get(position, " ".join(words[:2]))]
        text = " ".join([instruction.op, *words, *["..."] * (len(instruction.operands) > 32)])
        if not instruction.result_id:
            return text
        name = self._module.declared.names.get(instruction.result_id)
        return f"%{instruction.result_id} = {text}" + (f"  ; {printable(name)}" if name else "")

    @cached_property
    def _extended(self) -> dict[int, str]:
        nodes = (node for body in self._module._bodies.values() for node in body.decoded.values())
        return {node.index: node.op.rpartition(".")[2] for node in nodes if "." in node.op}

    def positions(self, function: Function) -> list[int]:
        """Those of its instructions that are not debug information."""
        cursor, instructions = Cursor(self._records), self._module.declared.instructions

        def is_debug(instruction: Instruction) -> bool:
            return instruction.op in Cursor.OPS and cursor.follow(instruction)

        return [position for position in function.span if not is_debug(instructions[position])]
