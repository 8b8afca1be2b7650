"""What a release promises, as lines of text. `python -m tests.released.surface` freezes one."""

import inspect
import json
import os
import shlex
import subprocess
import sys
from collections import ChainMap
from pathlib import Path

import click

import spirvm
from spirvm import cl
from spirvm.commands import cli
from spirvm.commands.fixture import Spirv
from spirvm.diagnostics import Kind, Place, Site, Step, WorkItem
from spirvm.ir.interface import Kernel, Parameter
from spirvm.runtime.settings import SETTINGS
from tests.support import ROOT, spirvm_command

# Users meet these in what the exported names return.
RETURNED = (Spirv, Step, Site, Place, WorkItem, Kernel, Parameter)
SAXPY = "examples/saxpy.spv --global 8 2.5 arange:f32:8 zeros:f32:8"
SHIFT = "examples/shift.spv --global 4 --local 4 zeros:i32:4 local:16"
MINUS_ONE = "examples/miscompiles/minus_one.right.spv examples/miscompiles/minus_one.wrong.spv"
REPORTS = {
    "run": f"run {SAXPY} --expect 2=zeros:f32:8 --shake",
    "run-finding": f"run {SHIFT}",
    "run-allowed": f"run {SHIFT} --allow data-race",
    "run-generated": "run examples/saxpy.spv",
    "run-error": "run examples/saxpy.cl.missing",
    "info": "info examples/saxpy.spv",
    "check": "check examples/saxpy.spv",
    "check-folder": "check examples/miscompiles --results {scratch}/results.jsonl",
    "diff-agree": "diff examples/saxpy.spv examples/saxpy.spv --rounds 1",
    "diff-differ": f"diff {MINUS_ONE}",
    "diff-source": "diff examples/saxpy.cl --rounds 1",
    "reduce": f"reduce {SHIFT} -o {{scratch}}/small.launch",
    "trace": f"trace {SAXPY}",
    "profile": f"profile {SAXPY}",
}
LAUNCHES = {
    "saxpy": f"run {SAXPY} --expect 2=f32:0,2.5,5,7.5,10,12.5,15,17.5 --seed 3 --timeout 60",
    "shift": f"run {SHIFT} --allow data-race:tile --sub-group-size 2",
    "blur": "run examples/blur.spv --global 4,2 arange:u8:2x4 linear zeros:u8:2x4",
    "halve": "run examples/halve.spv --global 1 arange:i32:8 8 --checks out-of-bounds",
    "minus_one": f"diff {MINUS_ONE}",
}


def _parameters(name, function):
    parameters = inspect.signature(function).parameters.values()
    for position, each in enumerate(parameters):
        if each.kind <= each.VAR_POSITIONAL:
            yield f"{name} takes {each.name} at {position}"
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            yield f"{name} takes {each.name} by name"
        if each.default is not each.empty:
            yield f"{name} may omit {each.name}"


def _required(name, function):
    parameters = inspect.signature(function).parameters.values()
    wanted = [p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name]
    return f"{name} requires ({', '.join(wanted)})"


def _described(name, value):
    yield name
    if inspect.isfunction(value):
        yield from _parameters(name, value)
        yield _required(name, value)
    elif inspect.isclass(value):
        yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:-1])
        for position, field in enumerate(getattr(value, "_fields", ())):
            yield f"{name} has {field} at {position}"
        bases = [base for base in value.__mro__[1:] if hasattr(base, "_fields")]
        for member, content in ChainMap(*map(vars, (value, *bases))).items():
            if member == "__init__" or not member.startswith("_"):
                yield from _described(f"{name}.{member}", content)
    elif isinstance(value, int):
        yield f"{name} = {value}"


def python_names():
    for name in spirvm.__all__:
        yield from _described(f"spirvm.{name}", getattr(spirvm, name))
    for name in dir(cl):
        yield from _described(f"cl.{name}", getattr(cl, name))
    for returned in RETURNED:
        yield from _described(returned.__name__, returned)
    yield from (f"kind {kind}" for kind in Kind)


def flags(command=cli, name="spirvm"):
    context = click.Context(command)
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            form = "" if parameter.is_flag else " VALUE" + "..." * parameter.multiple
            yield from (f"{name} {flag}{form}" for flag in parameter.opts)
    if isinstance(command, click.Group):
        for word in command.list_commands(context):
            yield f"{name} {word}"
            yield from flags(command.get_command(context, word), f"{name} {word}")
    if command is cli:
        yield from (setting.variable for setting in SETTINGS)


def _keys(data, path):
    if isinstance(data, dict) and path != "profile.opcodes":  # whose keys are the module's
        for key, value in data.items():
            yield f"{path}.{key}"
            yield from _keys(value, f"{path}.{key}")
    elif isinstance(data, list):
        for value in data:
            yield from _keys(value, f"{path}[]")


def report(line):
    """The working folder must be the repository's."""
    return json.loads(spirvm_command(*shlex.split(line), "--json").stdout)


def slope_under_exec(scratch, *flags):
    """The report on a host that has a finding."""
    path, python = scratch / "exec.json", sys.executable
    options = "--source", "--statistics", "--report", path, *flags
    command = python, "-m", "spirvm", "exec", *options, "--", python, "examples/slope.py"
    subprocess.run(command, capture_output=True, check=False)
    data = json.loads(path.read_text())
    path.unlink()
    return data


def exec_keys(scratch, *flags):
    return set(_keys(slope_under_exec(scratch, *flags), "exec"))


def json_keys(name, scratch):
    return set(_keys(report(REPORTS[name].format(scratch=shlex.quote(str(scratch)))), name))


def replayed(path):
    """What a saved launch must give again."""
    data = report(f"run {shlex.quote(str(path))}")
    return {
        "exit_status": data["exit_status"],
        "buffers": [buffer["values"] for buffer in data["buffers"]],
        "allowed": [finding["kind"] for finding in data["allowed"]],
        "expectations": len(data["expectations"]),
    }


def _program_binary():
    [device] = cl.clGetDeviceIDs(cl.clGetPlatformIDs()[0], cl.CL_DEVICE_TYPE_ALL)
    context = cl.clCreateContext(None, [device])
    program = cl.clCreateProgramWithIL(context, (ROOT / "examples/saxpy.spv").read_bytes())
    cl.clBuildProgram(program)
    return cl.clGetProgramInfo(program, cl.CL_PROGRAM_BINARIES)[0]


def freeze(folder):
    folder.mkdir()
    os.chdir(ROOT)
    keys = set().union(*(json_keys(name, folder) for name in REPORTS))
    keys |= exec_keys(folder, "--capture", folder, "--save-suppressions", folder / "slope.supp")
    for made in folder.glob("small.*"):
        made.unlink()
    for file, lines in {"python": python_names(), "flags": flags(), "json": keys}.items():
        (folder / f"{file}.txt").write_text("".join(f"{line}\n" for line in sorted({*lines})))
    for name, line in LAUNCHES.items():
        spirvm_command(*line.split(), "--save-launch", folder / f"{name}.launch")
    replays = {path.stem: replayed(path) for path in sorted(folder.glob("*.launch"))}
    (folder / "replays.json").write_text(json.dumps(replays) + "\n")
    (folder / "saxpy.bin").write_bytes(_program_binary())


if __name__ == "__main__":
    freeze(Path(__file__).with_name(spirvm.__version__))
