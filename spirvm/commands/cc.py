"""`spirvm cc`"""

import os
import sys
from collections.abc import Sequence

import click

import frontends
from spirvm.commands import output
from spirvm.commands.modules import shell_word
from spirvm.diagnostics import InvalidModule
from spirvm.diagnostics.text import printable
from spirvm.host import files
from spirvm.host.errors import about
from spirvm.runtime.features import offered


class CompilerCommand(click.Command):
    """Passes on options such as `-cl-std=CL2.0`, which click would split into letters."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        theirs = [word for word in args[:end] if word.startswith(("-cl-", "-W", "-f", "-U", "-w"))]
        ours = [word for word in args[:end] if word not in theirs]
        return super().parse_args(ctx, [*ours, "--", *theirs, *args[end + 1 :]] if args else [])


@click.command("cc", cls=CompilerCommand)
@click.argument("source")
@click.argument("clang_options", nargs=-1, metavar="[-- CLANG_OPTION...]")
@click.option("-o", "--output", "target", metavar="FILE", help="[default: SOURCE's name with .spv]")
@click.option(
    "-O",
    "level",
    type=click.Choice(["0", "1", "2", "3", "s", "z"]),
    default="0",
    help="Optimisation level. The default, 0, leaves undefined behaviour in place to be found.",
)
@click.option("-g", "debug", is_flag=True, help="Keep variables and their types, for debugging.")
@click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro.")
@click.option("-I", "includes", multiple=True, metavar="FOLDER", help="Look for headers here.")
@click.option(
    "--std",
    metavar="VERSION",
    help="CL1.2, CL2.0, CL3.0, CL3.1, CLC++2021...  [default: CL3.0, or CLC++2021 for .clcpp]",
)
@click.option("--address-bits", type=click.Choice(["32", "64"]), default="64", show_default=True)
@click.option(
    "--spirv-version",
    type=click.Choice([f"1.{minor}" for minor in range(7)]),
    help="The highest version to emit.",
)
@click.option(
    "--producer",
    metavar="NAME",
    help="translator or backend, perhaps with -VERSION, or a clang's name or path.",
)
@click.option("--print-commands", is_flag=True, help="Print the commands instead of running them.")
def command(
    source: str,
    clang_options: Sequence[str],
    target: str | None,
    level: str,
    debug: bool,
    defines: Sequence[str],
    includes: Sequence[str],
    std: str | None,
    address_bits: str,
    spirv_version: str | None,
    producer: str | None,
    print_commands: bool,
) -> None:
    """Compile SOURCE, in OpenCL C or C++ for OpenCL, with an installed clang.

    The Khronos translator is preferred where it is installed, since only it keeps line numbers.
    """
    stem, suffix = os.path.splitext(source)
    if suffix.lower() in (".spv", ".spvasm"):
        raise click.UsageError(f"{printable(source)} is SPIR-V already, which `spirvm run` takes")
    target = target or os.path.basename(stem) + ".spv"
    settings = frontends.Settings(
        level=level,
        standard=std or frontends.standard_for(source),
        address_bits=int(address_bits),
        options=(
            *["-g"] * debug,
            *(f"-D{d}" for d in defines),
            *(f"-I{i}" for i in includes),
            *clang_options,
        ),
        features=list(offered()),
        spirv_version=spirv_version,
    )
    chosen = frontends.find_producer(producer)
    if print_commands:
        for words in frontends.commands(chosen, settings, source, target):
            output.say(" ".join(map(shell_word, words)))
        return
    os.stat(source)
    if target == "-" and sys.stdout.isatty():
        raise click.UsageError("a module is not text, so it is not written to a terminal")
    with about(printable(target)):
        files.check_destination(target, [source])
    try:
        compiled = frontends.compile_file(source, settings, chosen)
    except frontends.ToolFailed as error:
        output.remark(error.log)
        raise InvalidModule(f"{chosen.name} could not compile {printable(source)}") from None
    if compiled.log:
        output.remark(compiled.log.rstrip())
    if target == "-":
        click.echo(compiled.module, nl=False)
        return
    with files.replacing(target) as file:
        file.write(compiled.module)
