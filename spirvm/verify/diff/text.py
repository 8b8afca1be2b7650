"""The result of a comparison as text."""

import os
import shlex
from collections.abc import Iterator, Sequence

from spirvm.diagnostics.text import plural, printable, quoted
from spirvm.verify.diff.verdicts import Data
from spirvm.verify.inputs.search import Aimed
from spirvm.verify.inspect.lane_values import value_text

_MOST_BLOCKS = 8


def _triple(ids: Sequence[int]) -> str:
    return "({},{},{})".format(*ids)


def _slice(sliced: Data) -> Iterator[str]:
    rows = []
    own = sliced["work_item"] and sliced["work_item"]["global_id"]
    for step in sliced["steps"]:
        if step["omitted"]:
            rows.append([" ", f"... {plural(step['omitted'], 'more step')}", "", ""])
        site = step["site"]
        value = "" if step["value"] is None else value_text(step["value"])
        value += "" if step["component"] is None else f" in .s{step['component']:x}"
        where = f"{os.path.basename(site['file'])}:{site['line']}" if site["line"] else ""
        if own and step["global_id"] != own:
            where += f" work-item {_triple(step['global_id'])}"
        mark = ">" if step["guilty"] else " "
        rows.append([mark, printable(step["instruction"], 100), value, printable(where.strip())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for mark, *cells in rows:
        padded = (cell.ljust(width) for cell, width in zip(cells, widths[1:], strict=True))
        yield f"    {mark} {'  '.join(padded)}".rstrip()


def _difference(data: Data, modules: list[str]) -> Iterator[str]:
    a, b = data["values"]
    name = printable(data["name"]) or f"argument{data['argument']}"
    place = f"{name}[{data['index']}]"
    if data["index"] is None:
        place = f"the {data['type']} at byte {data['offset']} of {name}"
    yield f"  {place} is {a} in A and {b} in B ({plural(data['differing'], 'element')} in all)"
    if data["freedom"]:
        yield f"  legal variation moves it by at most {float(data['freedom']):.3g}"
    for at, item in enumerate(data["work_items"]):
        who = f"work-item {_triple(item['global_id'])}" if item else "never writes it"
        yield f"  {'AB'[at]}: {modules[at]}, {who}"
        yield from _slice(data["trails"][at]) if data["trails"] else ()
    if not data["trails"]:
        yield "  the launch is too long to trace: make it smaller with spirvm reduce"


def _never_ran(data: Data) -> Iterator[str]:
    for letter, module in zip("AB", data["never_ran"], strict=False):
        places = [
            f"%{block['label']} in {quoted(block['function'])}"
            + "".join(f" ({printable(os.path.basename(f))}:{n})" for f, n in block["lines"][:1])
            for block in module["missed"]
        ]
        if places:
            shown = ", ".join(places[:_MOST_BLOCKS] + ["..."] * (len(places) > _MOST_BLOCKS))
            yield f"  {len(places)} of {letter}'s {module['blocks']} blocks never ran: {shown}"


def _agreement(data: Data) -> Iterator[str]:
    if data["excused"]:
        yield f"  {plural(data['excused'], 'element')} differed within the legal variation"
    yield from (missed := [*_never_ran(data)])
    aimed = data["solver"] and Aimed(**data["solver"])
    if aimed and missed:
        yield f"  {aimed.why_unreached()}"
    elif aimed and aimed.gave_up:
        yield "  the solver gave up on some paths"


def _findings(data: Data, modules: list[str]) -> Iterator[str]:
    for letter, module, findings in zip("AB", modules, data["findings"], strict=False):
        yield f"  {letter}: {module}{'' if findings else ', no findings'}"
        for finding in findings[:2]:
            yield from (f"    {line}" for line in finding["text"].splitlines())
        if findings and data["fault_trail"]:
            yield from _slice(data["fault_trail"])
    if data["verdict"] == "undefined":
        yield "  the device was not compared, since it may give any result"
    if data["optimised_away"]:
        yield "  only the unoptimised module has it, so the fault may be the source's"
    if any(each["kind"] == "broken-restrict" for found in data["findings"] for each in found):
        yield "  optimisers rely on restrict, so any difference may be the source's or its caller's"
    if data["made_up_fault"]:
        yield "  the generated inputs may be the cause, not the kernel: give arguments that suit it"


def _type_punning(data: Data) -> Iterator[str]:
    def access(action: str) -> str:
        site = data[action]["site"]
        line = site["line"] and f"at {printable(os.path.basename(site['file']))}:{site['line']}"
        return f"{data[action]['type']} {line or 'in ' + quoted(site['function_name'])}"

    yield f"  the source may be at fault: it writes bytes as {access('write')}"
    yield f"    and reads them as {access('read')}. Optimisers assume that this type punning never"
    yield "    happens: use as_type or a union, or compile with -fno-strict-aliasing"


def _pass(data: Data) -> Iterator[str]:
    name, limit = printable(data["name"]), f"-mllvm -opt-bisect-limit={data['limit']}"
    if data["unit"] is None:
        yield f"  {data['module']} fails even with {limit}: suspect {name}"
    else:
        yield f"  {data['module']} first fails after {name} on {printable(data['unit'])} ({limit})"
        yield "    which may only have made code that is then translated to SPIR-V wrongly"


def render_comparison(data: Data) -> str:
    modules = [printable(module) for module in data["modules"]]
    subject = f"kernel {quoted(data['kernel'])}, " if data["kernel"] else ""
    verdict = data["verdict"].removesuffix("-in-both" if len(modules) == 1 else "")
    heading = f"{verdict.replace('-', ' ')}: {subject}{' against '.join(modules)}"
    heading += f", in {plural(data['rounds'], 'round')}" * (data["verdict"] == "agree")
    notes = "; ".join(printable(text, 1000) for text in data["incomplete"])
    lines = [heading + f", but incomplete: {notes}" * bool(notes)]
    if data["verdict"] == "agree":
        lines += _agreement(data)
    if data["reason"]:
        lines.append(f"  {printable(data['reason'], 2000)}")
    if data["difference"]:
        lines += _difference(data["difference"], modules)
    for letter, line in zip("AB", data["printed"] or (), strict=False):
        lines += [] if line is None else [f"  only {letter} prints: {printable(line)}"]
    if any(data["findings"]):
        lines += _findings(data, modules)
    if data["type_punning"]:
        lines += _type_punning(data["type_punning"])
    if data["pass"]:
        lines += _pass(data["pass"])
    if data["inputs"]:
        lines.append(f"  inputs: {shlex.join(data['inputs'])}")
    return "\n".join(lines)


def render_verdict(result: Data) -> str:
    verdict: str = result["verdict"].replace("-", " ")
    return f"verdict: {verdict}" + ", but incomplete" * bool(result["incomplete"])


def render(result: Data) -> str:
    lines = [render_comparison(each) for each in result["comparisons"]]
    return "\n".join(lines + [render_verdict(result)] * (len(lines) > 1))
