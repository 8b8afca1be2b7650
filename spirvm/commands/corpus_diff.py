"""`spirvm diff` of folders."""

import os
from collections.abc import Sequence
from typing import NoReturn

import click

from spirvm.commands.corpus import each_file, each_pair, run_corpus
from spirvm.commands.corpus_options import CorpusFlags
from spirvm.host.files import SOURCE_SUFFIXES
from spirvm.verify.corpus.jobs import MODULE_SUFFIXES
from spirvm.verify.diff.rounds import Settings


def _include_folders(options: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The options with each `-I` folder made relative, as a worker's copy of it is, and those."""
    words, kept, folders = iter(options), [], []
    for word in words:
        if word.startswith("-I"):
            folders.append(os.path.relpath(os.path.realpath(word[2:] or next(words, "."))))
            word = f"-I{folders[-1]}"
        kept.append(word)
    return tuple(kept), tuple(folders)


def diff_corpus(
    first: str, second: str | None, settings: Settings, flags: CorpusFlags, as_json: bool
) -> NoReturn:
    if settings.arguments:
        raise click.UsageError("a corpus takes no ARG: its inputs are generated")
    if second is None:
        suffixes = SOURCE_SUFFIXES + MODULE_SUFFIXES * (settings.device is not None)
        given, inputs = [first], each_file([first], suffixes)
    elif settings.device is not None:
        raise click.UsageError("--device takes the place of the second folder")
    else:
        given, inputs = [first, second], {first: (first, second)}
        if os.path.isdir(first) or os.path.isdir(second):
            inputs = each_pair(first, second, MODULE_SUFFIXES)
    options, folders = _include_folders(settings.compile_options)
    settings = settings._replace(compile_options=options)
    run_corpus("diff", given, inputs, settings, flags, as_json, folders)
