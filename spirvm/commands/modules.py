"""Reads the module that a command line names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import click

from spirvm.diagnostics import InvalidModule, LimitReached, Unsupported
from spirvm.diagnostics.text import printable
from spirvm.host.files import read_module

SOURCE_SUFFIXES = (".cl", ".clcpp")


def shell_word(text: str) -> str:
    """`text` as one word of a line that is safe to show, and to paste into a shell."""
    import shlex

    if text.isprintable():
        return shlex.quote(text)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(text)) + "'"


def _assemble(path: str) -> bytes:
    import re

    import frontends

    with open(path, "rb") as file:
        text = file.read()
    # spirv-dis records the version in a comment, which spirv-as does not read.
    version = re.search(rb"^; Version: (1\.[0-6])", text, re.MULTILINE)
    try:
        target = f"spv{version[1].decode()}" if version else "spv1.6"
        return frontends.assemble(text, target, keep_ids=True)
    except frontends.ToolFailed as error:
        raise InvalidModule(f"spirv-as: {error.log.removeprefix('error: ')}") from None


def module_bytes(path: str) -> bytes:
    if path.lower().endswith(SOURCE_SUFFIXES):
        compiled = os.path.splitext(path)[0] + ".spv"
        raise click.UsageError(
            f"{printable(path)} is source, and spirvm runs only SPIR-V. Compile it first:\n"
            f"  spirvm cc {shell_word(path)} -o {shell_word(compiled)}"
        )
    return _assemble(path) if path.lower().endswith(".spvasm") else read_module(path)


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Says which file an error is about."""
    try:
        yield
    except (InvalidModule, Unsupported, LimitReached) as error:
        raise type(error)(f"{printable(path)}: {error}") from None
