"""The options of the commands that take folders."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import click

from spirvm.commands.settings import together
from spirvm.engine.settings import parse_bytes, parse_seconds, spell_bytes

DEFAULT_SECONDS, DEFAULT_MEMORY = 300.0, 4 << 30
_LEAST_MEMORY = 128 << 20  # Python and NumPy themselves need most of it


def _memory(text: str) -> int:
    if (size := int(parse_bytes(text))) < _LEAST_MEMORY:
        raise ValueError(f"spirvm needs at least {_LEAST_MEMORY >> 20}M")
    return size


# The command gathers these in `**flags`, and calls `CorpusFlags.take(flags)`.
corpus_options = together(
    click.option(
        "--jobs",
        type=click.IntRange(1, 4096),
        metavar="N",
        help="Modules at a time.  [default: one a core]",
    ),
    click.option(
        "--time-limit",
        type=parse_seconds,
        metavar="SECONDS",
        help=f"For each module of a corpus.  [default: {DEFAULT_SECONDS:g}]",
    ),
    click.option(
        "--memory-limit",
        type=_memory,
        metavar="BYTES",
        help=f"For each module of a corpus.  [default: {spell_bytes(DEFAULT_MEMORY)}]",
    ),
    click.option("--results", metavar="FILE", help="Keep results here, and reuse those it holds."),
    click.option("--junit", metavar="FILE", help="Write the results as JUnit XML."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
)


class CorpusFlags(NamedTuple):
    jobs: int | None
    time_limit: float | None
    memory_limit: int | None
    results: str | None
    junit: str | None
    scheduler: str | None

    @classmethod
    def take(cls, flags: dict[str, Any]) -> "CorpusFlags":
        return cls(*(flags.pop(field) for field in cls._fields))

    def apply_to(self, paths: Sequence[str]) -> bool:
        """A lone file given any of these options is a corpus of one."""
        return any(value is not None for value in self) or any(map(os.path.isdir, paths))
