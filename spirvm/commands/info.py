"""`spirvm info`"""

import math
import re
from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from spirvm.commands import output
from spirvm.commands.made_by import made_by_option
from spirvm.commands.modules import module_bytes, shell_word
from spirvm.diagnostics.demangler import demangled
from spirvm.diagnostics.names import kernel_name, with_names
from spirvm.diagnostics.text import plural, printable
from spirvm.engine.executable import Executable
from spirvm.host.compare import element_data
from spirvm.host.errors import naming
from spirvm.host.signatures import BUFFERS, dtype_name, likely_dtype, spell, spell_type
from spirvm.ir.interface import Kernel, Parameter, Passing, SpecConstant
from spirvm.ir.module import decode
from spirvm.ir.producers.profile import Profile
from spirvm.ir.producers.table import Allowance
from spirvm.ir.types import Float, Int, Pointer, scalar_of
from spirvm.verify.validate.tolerated import tolerated

Data = dict[str, Any]
_ITEMS = 64


def _example_argument(parameter: Parameter, items: int) -> str | None:
    """One element of a buffer for each work-item."""
    of = parameter.type
    if parameter.passing is Passing.VALUE:
        return ",".join(["1.0" if isinstance(scalar_of(of), Float) else "1"] * min(of.leaves, 1024))
    if not isinstance(of, Pointer):
        return None
    dtype = likely_dtype(parameter)
    size = max(of.pointee.size, 4 if dtype is None else dtype.itemsize) * items
    if parameter.passing not in BUFFERS:
        return f"local:{size}"
    if dtype is None:
        return f"zeros:u8:{size}"
    # Random integers are often indices, and would be out of bounds.
    form = "random" if dtype.kind == "f" else "zeros"
    return f"{form}:{dtype_name(dtype)}:{size // dtype.itemsize}"


def _example(path: str, kernel: Kernel) -> str | None:
    words = ["spirvm", "run", path, f"--kernel={kernel_name(kernel.name)}", "--global"]
    group = kernel.local_size or (_ITEMS,)
    sizes = re.sub("(,1)+$", "", ",".join(map(str, group)))
    words += [sizes, "--local", sizes]
    for parameter in kernel.parameters:
        if (text := _example_argument(parameter, math.prod(group))) is None:
            return None
        names = [other.name for other in kernel.parameters]
        named = re.fullmatch(r"[^\W\d]\w*", parameter.name) and names.count(parameter.name) == 1
        words.append(f"{parameter.name}={text}" if named else text)
    return " ".join(map(shell_word, words))


def _kernel(path: str, kernel: Kernel, executable: Executable) -> Data:
    refusal = executable.refusal(kernel.name)
    return {
        "name": kernel.name,
        "signature": spell(kernel),
        "arguments": [
            {"index": p.index_, "name": p.name, "passing": p.passing.value, "type": spell_type(p)}
            for p in kernel.parameters
        ],
        "required_local_size": kernel.local_size,
        "required_sub_group_size": kernel.sub_group_size,
        "local_bytes": None if refusal else executable.local_bytes(kernel.name),
        "private_bytes": None if refusal else executable.private_bytes(kernel.name),
        "refusal": str(refusal) if refusal else None,
        "example": None if refusal else _example(path, kernel),
    }


def _spec_constant(constant: SpecConstant) -> Data:
    of = constant.type
    bits = (constant.default % (1 << of.bits)).to_bytes(of.size, "little")
    default = np.frombuffer(bits, of.signed if isinstance(of, Int) else of.dtype)[0]
    identity = {"id": constant.spec_id, "name": constant.name}
    return identity | {"type": str(of), "default": element_data(default)}


def _producer(profile: Profile) -> Data:
    allowed = [profile.allowances(function) for function in profile.functions]
    return {
        "name": profile.producer.name,
        "description": profile.producer.description,
        "judged_by": profile.judged_by,
        "functions": len(allowed),
        "allowances": [
            {"name": str(allowance), "effect": allowance.effect, "functions": count}
            for allowance in Allowance
            if (count := sum(allowance in each for each in allowed))
        ],
    }


def _producer_lines(data: Data) -> Iterator[str]:
    reason = "as overridden" if data["judged_by"] == "override" else f"by its {data['judged_by']}"
    yield f"made by: {data['name']} ({data['description']}), {reason}"
    for each in data["allowances"]:
        share = f" in {each['functions']} of {data['functions']} functions"
        where = share if each["functions"] < data["functions"] else ""
        yield f"  allows {each['name']}{where}: {each['effect']}"


def _lines(data: Data) -> Iterator[str]:
    lines = "with" if data["has_lines"] else "without"
    yield f"SPIR-V {data['spirv_version']}, {data['address_bits']}-bit, {lines} source lines"
    for key in ("capabilities", "extensions"):
        if data[key]:
            yield f"{key}: {printable(', '.join(data[key]), 4000)}"
    yield from _producer_lines(data["producer"])
    for form in data["tolerated"]:
        yield f"invalid, but tolerated: {printable(form)}"
    for constant in data["spec_constants"]:
        declaration = f"{constant['type']} {printable(constant['name'])}".rstrip()
        yield f"specialisation constant {constant['id']}: {declaration} = {constant['default']}"
    if not data["kernels"]:
        yield "no kernels"
    for kernel in data["kernels"]:
        yield f"\nkernel {kernel['signature']}"
        if size := kernel["required_local_size"]:
            yield f"  requires a work-group size of {','.join(map(str, size))}"
        if size := kernel["required_sub_group_size"]:
            yield f"  requires a sub-group size of {size}"
        for space in ("local", "private"):
            if size := kernel[f"{space}_bytes"]:
                yield f"  {space} memory: {plural(size, 'byte')}"
        if kernel["refusal"]:
            yield f"  cannot run: {printable(with_names(kernel['refusal']), 1000)}"
        elif kernel["example"]:
            yield f"  {kernel['example']}"


@click.command("info")
@click.argument("path", metavar="MODULE")
@made_by_option
@output.json_option
def command(path: str, as_json: bool) -> None:
    """Show the kernels of MODULE, their arguments and requirements, and a line that runs each."""
    with naming(path):
        module = decode(module_bytes(path))
        executable = Executable(module)
    demangled(module.kernels)  # in one question
    kernels = [_kernel(path, kernel, executable) for kernel in module.kernels.values()]
    data = {
        "spirv_version": "{}.{}".format(*module.binary.version),
        "address_bits": module.address_bits,
        "has_lines": module.has_lines,
        "capabilities": sorted(module.capabilities),
        "extensions": sorted(module.extensions),
        "producer": _producer(module.profile),
        "tolerated": tolerated(module),
        "spec_constants": [_spec_constant(c) for _, c in sorted(module.spec_constants.items())],
        "kernels": kernels,
    }
    if as_json:
        output.emit_json(data)
    else:
        output.say("\n".join(_lines(data)))
