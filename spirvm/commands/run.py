"""`spirvm run`"""

from collections.abc import Sequence
from typing import Any

import click
import numpy as np

from spirvm.commands import output, report
from spirvm.commands.describing import describe
from spirvm.commands.ending import Ending
from spirvm.commands.options import (
    ARGUMENT_HELP,
    Assignment,
    LaunchCommand,
    LaunchFlags,
    check_launch_file,
    launch_options,
    save_launch_option,
)
from spirvm.commands.report_files import ReportFiles, report_options
from spirvm.diagnostics.status import Status
from spirvm.diagnostics.text import printable
from spirvm.engine.outcomes import keep, kept
from spirvm.engine.request import Outcome
from spirvm.host import files
from spirvm.host.arguments import ArgumentReader
from spirvm.host.compare import Tolerance, check_comparable
from spirvm.host.errors import BadInput, about
from spirvm.host.launch import LaunchSpec, Performed, perform
from spirvm.host.signatures import Array, find_parameter, label
from spirvm.ir.interface import Kernel, Parameter

Assignments = Sequence[tuple[str, str]]


def _buffer(kernel: Kernel, launch: LaunchSpec, key: str) -> tuple[Parameter, Array]:
    parameter = find_parameter(kernel, key)
    if not isinstance(array := launch.arguments[parameter.index_], np.ndarray):
        raise BadInput(f"{label(parameter)} is not a buffer")
    return parameter, array


def _expected(
    kernel: Kernel, launch: LaunchSpec, expect: Assignments, reader: ArgumentReader
) -> list[tuple[Parameter, Array]]:
    expected = []
    for key, text in expect:
        with about(f"--expect {printable(key)}"):
            parameter, array = _buffer(kernel, launch, key)
            dtype = array.dtype if array.dtype.kind in "iuf" else None
            wanted = reader.buffer(text, dtype, parameter.index_)
            check_comparable(array, wanted)
        expected.append((parameter, wanted))
    return expected


def _saved_expectations(
    kernel: Kernel, launch: LaunchSpec, saved: Sequence[tuple[int, Array]]
) -> list[tuple[Parameter, Array]]:
    expected = []
    for index, wanted in saved:
        parameter, array = _buffer(kernel, launch, str(index))
        check_comparable(array, wanted)
        expected.append((parameter, wanted))
    return expected


def _destinations(
    kernel: Kernel, launch: LaunchSpec, save: Assignments, inputs: list[str]
) -> dict[str, int]:
    destinations: dict[str, int] = {}
    for key, path in save:
        with about(f"--save {printable(key)}={printable(path)}"):
            parameter, array = _buffer(kernel, launch, key)
            files.check_destination(path, inputs)
            files.check_format(path, array)
            if destinations.setdefault(path, parameter.index_) != parameter.index_:
                raise BadInput("another buffer is saved there too")
    return destinations


def _shake(launch: LaunchSpec, performed: Performed, ending: Ending) -> report.Shaken:
    """Adds to `ending` the findings that only another schedule brings out."""
    from spirvm.host.shake import shake

    reruns = []
    with output.progress() as poll:
        launch = launch._replace(options=launch.options._replace(poll=poll))
        try:
            for rerun in shake(launch, performed):
                reruns.append(rerun)
                flags = f" (with --seed {rerun.seed} --sub-group-size {rerun.sub_group_size})"
                findings = [
                    found._replace(message=found.message + flags) for found in rerun.findings
                ]
                ending.join(Outcome(findings, [], b"", incomplete=rerun.incomplete))
        except BaseException as error:  # of a rerun, only what is new counts
            new = [
                found._replace(message=f"{found.message} (in a rerun of --shake)")
                for found in kept(error).findings
                if (found.kernel, found.cause) not in ending.findings
            ]
            keep(error, Outcome(new, [], b"", incomplete=kept(error).incomplete))
            raise
    return report.reruns(performed, reruns)


def _show(
    performed: Performed,
    buffers: Sequence[report.Buffer],
    verdicts: Sequence[report.Expectation],
    shaken: report.Shaken | None,
    ending: Ending,
) -> None:
    lines = [
        report.buffer_text(buffer, performed.arguments[buffer["argument"]])
        for buffer in buffers
        if buffer["changed"]
    ]
    lines += map(report.expectation_text, verdicts)
    if shaken:
        lines.append(report.reruns_text(shaken))
    if not lines and not ending.printed and not ending.findings:
        output.remark("spirvm: the kernel changed no buffer and printed nothing")
    ending.show("\n".join(lines))


@click.command("run", cls=LaunchCommand, epilog=ARGUMENT_HELP)
@click.argument("module")
@click.argument("arguments", nargs=-1, metavar="[ARG]...")
@launch_options
@click.option(
    "--save",
    type=Assignment(),
    multiple=True,
    metavar="KEY=FILE",
    help="Save a buffer, given its index from 0 or its name, as .npy, .csv or raw bytes.",
)
@click.option(
    "--expect",
    type=Assignment(),
    multiple=True,
    metavar="KEY=ARG",
    help="Compare a buffer with what it should hold.",
)
@click.option(
    "--rtol",
    type=click.FloatRange(min=0),
    help="Relative tolerance for floats.  [default: 2e-3 for f16, 1e-5 for f32, 1e-12 for f64]",
)
@click.option("--atol", type=click.FloatRange(min=0), default=0, help="Absolute tolerance.")
@click.option(
    "--shake",
    "shakes",
    is_flag=True,
    help="Rerun with other seeds and sub-group sizes, and say whether the result depends on them.",
)
@click.option("--strict", is_flag=True, help="Refuse a module that fails `spirvm check`.")
@save_launch_option
@report_options
@output.json_option
def command(
    module: str,
    arguments: Sequence[str],
    save: Assignments,
    expect: Assignments,
    rtol: float | None,
    atol: float,
    shakes: bool,
    strict: bool,
    save_launch: str | None,
    report_path: str | None,
    rules_path: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run a kernel of MODULE (.spv or .spvasm), and show the buffers that it changed.

    Inputs that you omit are generated. A saved launch (.launch) is replayed.
    """
    reader, given = ArgumentReader(), LaunchFlags(**flags)
    described = describe(module, arguments, given, reader)
    launch, program, stored = described.launch, described.program, described.saved
    if strict:
        from spirvm.verify.validate.check import check_module, refusal

        if error := refusal(check_module(launch.module)):
            raise error
    kernel = program.kernels[launch.kernel]
    expected = _expected(kernel, launch, expect, reader)
    destinations = _destinations(kernel, launch, save, reader.inputs)
    reports = ReportFiles(report_path, rules_path)
    reports.check(reader.inputs, [*destinations, save_launch])
    tolerance = Tolerance(rtol, atol)
    if stored:
        shakes, tolerance = (
            shakes or stored.shake,
            tolerance if tolerance != Tolerance() else stored.tolerance,
        )
        expected = expected or _saved_expectations(kernel, launch, stored.expected)
    if save_launch:  # first, so that a launch that never ends is saved too
        from spirvm.host import saved

        check_launch_file(save_launch, reader.inputs)
        wanted = tuple((parameter.index_, array) for parameter, array in expected)
        saved.write(save_launch, saved.Saved(launch.packed(kernel), wanted, tolerance, shakes))

    ending = Ending(described, reader.notes, reports)
    with ending.guarded(as_json):
        with output.progress() as poll:
            polled = launch._replace(options=launch.options._replace(poll=poll))
            performed = perform(polled, program)
            ending.join(performed.outcome)
        after = performed.arguments
        stopped = bool(ending.findings) and launch.options.fail_fast
        if stopped and (destinations or expected):
            output.warn("the launch was cut short, so nothing is saved or compared")
            destinations, expected = {}, []
        shaken = _shake(launch, performed, ending) if shakes and not stopped else None
        verdicts = [report.expectation(p, after[p.index_], want, tolerance) for p, want in expected]
        buffers = list(report.buffers(launch, performed))
        for path, index in destinations.items():
            files.write_array(path, after[index])

    differs = not all(v["matches"] for v in verdicts) or bool(shaken and shaken["depends_on"])
    status = ending.found.status(Status.RESULTS_DIFFER if differs else Status.FINE)
    sizes = performed.ndrange._asdict()
    results = {"buffers": buffers, "expectations": verdicts, "shake": shaken}
    if not as_json:
        _show(performed, buffers, verdicts, shaken, ending)
    if not stopped:
        ending.warn_of_unused(given.rules)
    ending.write_files(status, sizes | results, None)
    if as_json:
        output.emit_json({**status.data, **sizes, **ending.data(), **results})
    raise click.exceptions.Exit(status)
