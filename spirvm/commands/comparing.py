"""The options and arguments that `diff` and `reduce` share."""

import os
import re
import shlex
from collections.abc import Sequence

import click

from spirvm.commands.options import LaunchFlags, spec_constants
from spirvm.host.files import SOURCE_SUFFIXES
from spirvm.host.launch import SAVED_SUFFIX
from spirvm.verify.diff.rounds import Settings

# What an argument looks like, and a module's name does not.
_ARGUMENT = re.compile(
    r"\w+=.*|[a-z]+\d*:.*|null|[-+]?(\d|\.\d|inf|nan)[\w.,+-]*|.*\.(npy|csv|tsv|txt|png)"
    r"|(nearest|linear)(,.*)?",
    re.DOTALL | re.IGNORECASE,
)

rounds_option = click.option(
    "--rounds",
    type=click.IntRange(1, 1_000_000),
    default=Settings().rounds,
    show_default=True,
    help="How many sets of inputs to generate.",
)
device_option = click.option(
    "--device",
    metavar="NAME|P:D",
    help="Compare with this OpenCL device, by a part of its or its platform's name.",
)
compile_option = click.option(
    "--cc",
    "compile_options",
    multiple=True,
    metavar="OPTIONS",
    help="clang's options for a source, such as '-DN=4 -O3'.",
)


def split(first: str, rest: Sequence[str], device: str | None) -> tuple[str | None, Sequence[str]]:
    """The second module, if there is one, and the kernel's arguments."""
    is_module = rest and rest[0].lower().endswith((".spv", ".spvasm", *SOURCE_SUFFIXES))
    is_module = is_module or (rest and os.path.isdir(first) and os.path.isdir(rest[0]))
    alone = first.lower().endswith((*SOURCE_SUFFIXES, SAVED_SUFFIX))
    if rest and first.lower().endswith(SAVED_SUFFIX):
        raise click.UsageError("a saved launch holds its own modules and arguments")
    if alone and is_module:
        raise click.UsageError("a source is compared with its own builds: give it alone")
    if is_module or (rest and not alone and device is None and not _ARGUMENT.fullmatch(rest[0])):
        return rest[0], rest[1:]
    return None, rest


def compile_words(texts: Sequence[str], flag: str = "--cc") -> tuple[str, ...]:
    try:
        return tuple(word for text in texts for word in shlex.split(text))
    except ValueError as error:
        raise click.UsageError(f"{flag}: {str(error).lower()}") from None


def settings_of(
    flags: LaunchFlags,
    arguments: Sequence[str],
    rounds: int,
    device: str | None,
    compile_options: Sequence[str],
) -> Settings:
    return Settings(
        kernel=flags.kernel,
        rounds=rounds,
        seed=flags.options.seed,
        timeout=flags.options.timeout,
        checks=flags.given.get("checks", "all"),
        allow=tuple(map(str, flags.rules)),
        engine=flags.options.engine,
        denormals=flags.options.denormals,
        given=tuple(flags.given),
        sub_group_size=flags.options.sub_group_size,
        device=device,
        compile_options=compile_words(compile_options),
        arguments=tuple(arguments),
        global_size=flags.global_size,
        local_size=flags.local_size,
        global_offset=flags.global_offset,
        spec_constants=spec_constants(flags),
    )
