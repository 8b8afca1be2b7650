"""What `spirvm run` says about a launch: first as data, which is the JSON report, then as text."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from spirvm.diagnostics.text import plural, printable
from spirvm.host.compare import Tolerance, changed, compare, element_data
from spirvm.host.launch import LaunchSpec, Performed
from spirvm.host.signatures import Array, dtype_name
from spirvm.ir.interface import Parameter

if TYPE_CHECKING:
    from spirvm.host.shake import Rerun

_SHOWN_AS_TEXT, _SHOWN_AS_DATA = 16, 256  # elements


class Identity(TypedDict):
    argument: int
    name: str


class Buffer(Identity):
    type: str
    shape: list[int]
    changed: int
    values: list[object]


class First(TypedDict):
    """The first element that differs."""

    index: list[int]
    got: object
    expected: object


class Expectation(Identity):
    matches: bool
    size: int
    differing: int
    inexact: int
    first: First | None


class BufferDifference(Identity):
    differing: int
    first: First


class PrintfDifference(TypedDict):
    argument: None


Difference = BufferDifference | PrintfDifference


class RerunData(TypedDict):
    varied: str
    seed: int
    sub_group_size: int
    differences: list[Difference]


class Shaken(TypedDict):
    depends_on: list[str]
    reruns: list[RerunData]


def _identity(parameter: Parameter) -> Identity:
    return {"argument": parameter.index_, "name": parameter.name}


def _title(data: Identity) -> str:
    return f"argument {data['argument']}" + f" '{printable(data['name'])}'" * bool(data["name"])


def _first(array: Array, flat: int, got: object, expected: object) -> First:
    index = [int(i) for i in np.unravel_index(flat, array.shape)] or [0]
    return {"index": index, "got": element_data(got), "expected": element_data(expected)}


def buffers(launch: LaunchSpec, performed: Performed) -> Iterator[Buffer]:
    triples = zip(performed.kernel.parameters, launch.arguments, performed.arguments, strict=True)
    for parameter, before, after in triples:
        if isinstance(after, np.ndarray):
            yield {
                **_identity(parameter),
                "type": dtype_name(after.dtype),
                "shape": list(after.shape),
                "changed": 0 if after is before else int(np.count_nonzero(changed(before, after))),
                "values": [element_data(e) for e in after.reshape(-1)[:_SHOWN_AS_DATA]],
            }


def buffer_text(data: Buffer, array: Array) -> str:
    flat = array.reshape(-1)
    words = [*map(str, flat[:_SHOWN_AS_TEXT])]
    if flat.size > _SHOWN_AS_TEXT:
        words = [*words[:6], "...", *map(str, flat[-2:])]
    kind = "struct" if array.dtype.names else data["type"]
    shape = "x".join(map(str, array.shape)) or "1"
    return f"{_title(data)}: {kind}[{shape}], {data['changed']:,} changed: [{', '.join(words)}]"


def expectation(
    parameter: Parameter, got: Array, wanted: Array, tolerance: Tolerance
) -> Expectation:
    comparison = compare(got, wanted, tolerance)
    at = comparison.first
    return {
        **_identity(parameter),
        "matches": not comparison.differing,
        "size": comparison.size,
        "differing": comparison.differing,
        "inexact": comparison.inexact,
        "first": None if at is None else _first(got, at, got.flat[at], wanted.flat[at]),
    }


def expectation_text(data: Expectation) -> str:
    if first := data["first"]:
        return (
            f"{_title(data)} differs in {data['differing']:,} of {plural(data['size'], 'element')}:"
            f" {first['index']} is {first['got']}, expected {first['expected']}"
        )
    if data["inexact"]:
        return f"{_title(data)} matches within the tolerance ({data['inexact']:,} not exactly)"
    return f"{_title(data)} matches exactly"


def _differences(performed: Performed, rerun: "Rerun") -> Iterator[Difference]:
    for index, count, at, value in rerun.differences:
        if index is None:
            yield PrintfDifference(argument=None)
            continue
        array, identity = performed.arguments[index], _identity(performed.kernel.parameters[index])
        first = _first(array, at, value, array.flat[at])
        yield BufferDifference(**identity, differing=count, first=first)


def reruns(performed: Performed, shaken: Iterable["Rerun"]) -> Shaken:
    runs = [
        RerunData(
            varied=rerun.varied,
            seed=rerun.seed,
            sub_group_size=rerun.sub_group_size,
            differences=list(_differences(performed, rerun)),
        )
        for rerun in shaken
    ]
    causes = sorted({run["varied"] for run in runs if run["differences"]})
    return {"depends_on": causes, "reruns": runs}


def _difference_text(data: Difference) -> str:
    if data["argument"] is None:
        return "printf's output differs"
    first = data["first"]
    return (
        f"{_title(data)} differs in {plural(data['differing'], 'element')}:"
        f" {first['index']} is {first['got']}, not {first['expected']}"
    )


def reruns_text(data: Shaken) -> str:
    runs = data["reruns"]
    if not data["depends_on"]:
        seeds, sizes = {run["seed"] for run in runs}, {run["sub_group_size"] for run in runs}
        tried = f"{plural(len(seeds), 'seed')} and {plural(len(sizes), 'sub-group size')}"
        return f"the result is the same with {tried}"
    lines = [f"the result depends on the {' and on the '.join(data['depends_on'])}"]
    for cause in data["depends_on"]:
        run = next(run for run in runs if run["varied"] == cause and run["differences"])
        flags = f"--seed {run['seed']} --sub-group-size {run['sub_group_size']}"
        lines += [f"  with {flags}, {_difference_text(d)}" for d in run["differences"]]
    return "\n".join(lines)
