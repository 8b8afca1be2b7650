"""`spirvm profile`"""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from spirvm.commands import output
from spirvm.commands.options import ARGUMENT_HELP, LaunchCommand, launch_options
from spirvm.commands.probing import Probing
from spirvm.diagnostics.demangler import demangled
from spirvm.diagnostics.names import function_name, with_names
from spirvm.diagnostics.text import plural, printable
from spirvm.host import files
from spirvm.host.errors import BadInput, about
from spirvm.verify.inspect.coverage import labels, lcov
from spirvm.verify.inspect.profile import Profile

Data = dict[str, Any]
_MOST_ROWS = 10


def _table(headings: Sequence[str], rows: list[list[Any]]) -> Iterator[str]:
    """Figures to the right, then a last column of text."""
    cells = [[f"{cell:,}" if type(cell) is int else cell for cell in row] for row in rows]
    cells = [list(headings), *cells[:_MOST_ROWS]]
    widths = [max(len(row[at]) for row in cells) for at in range(len(headings) - 1)]
    if rows:
        yield ""
        yield from ("  ".join([*map(str.rjust, row, widths), row[-1]]) for row in cells)
    if len(rows) > _MOST_ROWS:
        yield f"and {len(rows) - _MOST_ROWS:,} more, which --json lists"


def _place(block: Data) -> str:
    text = f"%{block['label']} in {printable(function_name(block['function']))}"
    if lines := block["lines"]:
        own = [each["line"] for each in lines if each["file"] == lines[0]["file"]]
        text += f", {printable(lines[0]['file'])}:{own[0]}" + f"-{own[-1]}" * (len(own) > 1)
    return text


def _lines(data: Data) -> Iterator[str]:
    total, blocks = data["instructions"], data["blocks"]
    demangled(block["function"] for block in blocks)  # in one question
    ran = [block for block in blocks if block["entries"]]
    summary = f"{plural(total, 'instruction')}, {len(ran)} of {len(blocks)} blocks ran"
    yield summary + (f", lane occupancy {data['occupancy']:.1%}" if total else "")
    opcodes = [[count, f"{count / total:.1%}", op] for op, count in data["opcodes"].items()]
    yield from _table(("count", "share", "instruction"), opcodes)
    keys = ("read", "written", "updated")
    memory = sorted(data["memory"], key=lambda row: -sum(row[key] for key in keys))
    traffic = [
        [*(m[key] for key in keys), f"{m['space']} {printable(with_names(m['name']))}"]
        for m in memory
    ]
    yield from _table(("bytes read", "written", "atomically", "memory"), traffic)
    ran.sort(key=lambda block: -block["entries"] * block["instructions"])
    busiest = [
        [b["entries"] * b["instructions"], b["entries"], f"{b['occupancy']:.1%}", _place(b)]
        for b in ran
    ]
    yield from _table(("instructions", "entries", "occupancy", "block"), busiest)
    yield from _table(("never ran",), [[_place(b)] for b in blocks if not b["entries"]])


@click.command("profile", cls=LaunchCommand, epilog=ARGUMENT_HELP)
@click.argument("module")
@click.argument("arguments", nargs=-1, metavar="[ARG]...")
@click.option("--lcov", "tracefile", metavar="FILE", help="Write coverage as an lcov tracefile.")
@launch_options
@output.json_option
def command(
    module: str, arguments: Sequence[str], tracefile: str | None, as_json: bool, **flags: Any
) -> None:
    """Run a kernel of MODULE, and show its instruction counts, memory traffic, lane occupancy
    and block coverage."""
    probing = Probing(module, arguments, flags)
    kernel, profile = probing.launch.kernel, Profile()
    if tracefile is not None:
        with about(f"--lcov {printable(tracefile)}"):
            files.check_destination(tracefile, probing.inputs)
            if not any(label.lines for label in labels(probing.module, kernel)):
                raise BadInput("the kernel has no source lines: `spirvm cc --producer translator`")
    probing.run(profile, profile.observer)
    if tracefile is not None:
        with probing.guarded(), files.replacing(tracefile) as file:
            file.write(lcov(probing.module, kernel, profile).encode())
    data = profile.report(probing.module, kernel)
    probing.finish(data, _lines(data), as_json)
