"""`spirvm trace`"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import click

from spirvm.commands import output
from spirvm.commands.options import ARGUMENT_HELP, LaunchCommand, Sizes, launch_options
from spirvm.commands.probing import Probing
from spirvm.diagnostics.demangler import demangled
from spirvm.diagnostics.names import function_name
from spirvm.diagnostics.text import plural, printable
from spirvm.verify.inspect.lane_values import value_text
from spirvm.verify.inspect.trace import Tracer


def _step_text(step: dict[str, Any]) -> str:
    text = step["op"]
    if step["result_id"]:
        text = f"%{step['result_id']} = {text}"
    for operand in step["operands"]:
        text += f" %{operand['id']}:{value_text(operand['value'])}"
    if step["result_id"]:
        text += f" -> {value_text(step['value'])}"
    return f"{text}  ; {printable(step['name'])}" if step["name"] else text


def _lines(steps: list[dict[str, Any]]) -> Iterator[str]:
    demangled(step["function"] for step in steps)  # in one question
    keys = ("function", "file", "line", "source")
    for (function, file, line, source), run in groupby(steps, lambda s: [s[k] for k in keys]):
        heading = f"in {printable(function_name(function))}"
        heading += f", {printable(file)}:{line}" if line else ""
        yield heading + (f"  {printable(source)}" if source else "")
        yield from (f"  {_step_text(step)}" for step in run)


@click.command("trace", cls=LaunchCommand, epilog=ARGUMENT_HELP)
@click.argument("module")
@click.argument("arguments", nargs=-1, metavar="[ARG]...")
@click.option("--item", type=Sizes(), help="The work-item's global id.  [default: the first]")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=10_000,
    show_default=True,
    metavar="STEPS",
    help="Stop the launch once the trace is this long.",
)
@launch_options
@output.json_option
def command(
    module: str,
    arguments: Sequence[str],
    item: tuple[int, ...] | None,
    limit: int,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run a kernel of MODULE, and show one work-item's instructions with their values."""
    probing = Probing(module, arguments, flags)
    tracer = Tracer(probing.module.binary, item or (), limit)
    probing.run(tracer)
    if tracer.cut_short:
        probing.stopped = f"the launch was stopped after {plural(limit, 'step')} (--limit)"
    work_item = tracer.launch and tracer.launch.grid.work_item(tracer.number)._asdict()
    data = {"work_item": work_item, "steps": tracer.steps}
    probing.finish(data, _lines(tracer.steps), as_json)
