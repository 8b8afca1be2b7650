"""Reads the module that a command line names."""

import os

import click

from spirvm.diagnostics.text import printable
from spirvm.host.files import is_source, read_module


def shell_word(text: str) -> str:
    """`text` as one word of a line that is safe to show, and to paste into a shell."""
    import shlex

    if text.isprintable():
        return shlex.quote(text)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(text)) + "'"


def module_bytes(path: str) -> bytes:
    if is_source(path):
        compiled = os.path.splitext(path)[0] + ".spv"
        raise click.UsageError(
            f"{printable(path)} is source, and spirvm runs only SPIR-V. Compile it first:\n"
            f"  spirvm cc {shell_word(path)} -o {shell_word(compiled)}"
        )
    if not path.lower().endswith(".spvasm"):
        return read_module(path)
    from spirvm.verify.diff.sources import assemble_file  # which a plain run does not load

    return assemble_file(path)
