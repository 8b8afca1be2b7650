"""What `spirvm run` says about a launch: first as data, which is the JSON report, then as text."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from spirvm.commands.output import plural
from spirvm.diagnostics.text import printable
from spirvm.host.compare import Tolerance, changed, compare, element_data
from spirvm.host.launch import Launch, Performed
from spirvm.host.shake import Rerun
from spirvm.host.signatures import Array, dtype_name
from spirvm.ir.interface import Parameter

Data = dict[str, Any]
_SHOWN_AS_TEXT, _SHOWN_AS_DATA = 16, 256  # elements


def _identity(parameter: Parameter) -> Data:
    return {"argument": parameter.index_, "name": parameter.name}


def _title(data: Data) -> str:
    return f"argument {data['argument']}" + f" '{printable(data['name'])}'" * bool(data["name"])


def _position(array: Array, flat: int) -> list[int]:
    return [int(i) for i in np.unravel_index(flat, array.shape)] or [0]


def buffers(launch: Launch, performed: Performed) -> Iterator[Data]:
    triples = zip(performed.kernel.parameters, launch.arguments, performed.arguments, strict=True)
    for parameter, before, after in triples:
        if isinstance(after, np.ndarray):
            yield _identity(parameter) | {
                "type": dtype_name(after.dtype),
                "shape": list(after.shape),
                "changed": 0 if after is before else int(np.count_nonzero(changed(before, after))),
                "values": [element_data(e) for e in after.reshape(-1)[:_SHOWN_AS_DATA]],
            }


def buffer_text(data: Data, array: Array) -> str:
    flat = array.reshape(-1)
    words = [*map(str, flat[:_SHOWN_AS_TEXT])]
    if flat.size > _SHOWN_AS_TEXT:
        words = [*words[:6], "...", *map(str, flat[-2:])]
    kind = "struct" if array.dtype.names else data["type"]
    shape = "x".join(map(str, array.shape)) or "1"
    return f"{_title(data)}: {kind}[{shape}], {data['changed']:,} changed: [{', '.join(words)}]"


def expectation(parameter: Parameter, got: Array, wanted: Array, tolerance: Tolerance) -> Data:
    comparison = compare(got, wanted, tolerance)
    first = None
    if (at := comparison.first) is not None:
        first = {
            "index": _position(got, at),
            "got": element_data(got.flat[at]),
            "expected": element_data(wanted.flat[at]),
        }
    counts = comparison._asdict() | {"first": first}
    return _identity(parameter) | {"matches": not comparison.differing} | counts


def expectation_text(data: Data) -> str:
    if first := data["first"]:
        return (
            f"{_title(data)} differs in {data['differing']:,} of {plural(data['size'], 'element')}:"
            f" {first['index']} is {first['got']}, expected {first['expected']}"
        )
    if data["inexact"]:
        return f"{_title(data)} matches within the tolerance ({data['inexact']:,} not exactly)"
    return f"{_title(data)} matches exactly"


def reruns(performed: Performed, shaken: Iterable[Rerun]) -> Data:
    runs: list[Data] = []
    for rerun in shaken:
        differences: list[Data] = []
        for index, count, at, value in rerun.differences:
            if index is None:
                differences.append({"argument": None})
                continue
            array = performed.arguments[index]
            first = {
                "index": _position(array, at),
                "got": element_data(value),
                "expected": element_data(array.flat[at]),
            }
            identity = _identity(performed.kernel.parameters[index])
            differences.append(identity | {"differing": count, "first": first})
        options = {"seed": rerun.seed, "sub_group_size": rerun.sub_group_size}
        runs.append({"varied": rerun.varied, **options, "differences": differences})
    causes = sorted({run["varied"] for run in runs if run["differences"]})
    return {"depends_on": causes, "reruns": runs}


def _difference_text(data: Data) -> str:
    if data["argument"] is None:
        return "printf's output differs"
    first = data["first"]
    return (
        f"{_title(data)} differs in {plural(data['differing'], 'element')}:"
        f" {first['index']} is {first['got']}, not {first['expected']}"
    )


def reruns_text(data: Data) -> str:
    runs = data["reruns"]
    if not data["depends_on"]:
        seeds, sizes = ({run[key] for run in runs} for key in ("seed", "sub_group_size"))
        tried = f"{plural(len(seeds), 'seed')} and {plural(len(sizes), 'sub-group size')}"
        return f"the result is the same with {tried}"
    lines = [f"the result depends on the {' and on the '.join(data['depends_on'])}"]
    for cause in data["depends_on"]:
        run = next(run for run in runs if run["varied"] == cause and run["differences"])
        flags = f"--seed {run['seed']} --sub-group-size {run['sub_group_size']}"
        lines += [f"  with {flags}, {_difference_text(d)}" for d in run["differences"]]
    return "\n".join(lines)
