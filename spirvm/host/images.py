"""Arrays as images, and words as samplers, for the short form and the command line."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spirvm import cl
from spirvm.diagnostics.text import quoted
from spirvm.host.errors import BadInput
from spirvm.host.signatures import Array, Dtype, dtype_name
from spirvm.host.values import describe
from spirvm.ir.interface import Parameter
from spirvm.memory import images
from spirvm.memory.image_formats import CHANNEL_TYPES, FORMATS, ORDERS, Format
from spirvm.memory.images import Addressing, Sampling
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.images import Image, Sampler, check_sizes
from spirvm.runtime.objects.kernel import Kernel
from spirvm.runtime.objects.memory import Buffer

if TYPE_CHECKING:
    from spirvm.engine.executable import Executable

_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
_AXES = ("width", "height", "depth")


class _Word(NamedTuple):
    field: str  # of Sampling
    value: bool | Addressing


_SAMPLER_WORDS = {
    "nearest": _Word("linear", False),
    "linear": _Word("linear", True),
    **{mode.name.lower().replace("_", "-"): _Word("addressing", mode) for mode in Addressing},
    "normalized": _Word("normalized", True),
}


def make_sampler(context: Context, text: object) -> Sampler:
    """From words such as "linear,repeat,normalized"."""
    known = ", ".join(_SAMPLER_WORDS)
    if not isinstance(text, str):
        raise BadInput(f"is a sampler, so it needs words among {known}; not {describe(text)}")
    chosen: dict[str, Any] = {}
    for word in text.split(","):
        if not (row := _SAMPLER_WORDS.get(word.strip().replace("_", "-"))):
            raise BadInput(f"{quoted(word)} is not a word for a sampler: {known}")
        if chosen.setdefault(*row) != row.value:
            raise BadInput(f"{quoted(word)} contradicts an earlier word")
    return Sampler(context, Sampling(Addressing.CLAMP_TO_EDGE)._replace(**chosen))


def declared(parameter: Parameter) -> images.Declared:
    if (found := images.declared(parameter.type)) is None:
        raise BadInput("is an image that is multisampled, or of no OpenCL geometry")
    return found


def _format(order: str, dtype: Dtype, kinds: frozenset[str]) -> Format:
    """8 and 16 bits are normalised, unless the kernel takes them only as integers."""
    fitting = [of for of in CHANNEL_TYPES.values() if of.dtype == dtype and not of.fields]
    wanted = [of for of in fitting if (of.kind == "f") == ("f" in kinds or not kinds)]
    if not fitting:
        raise BadInput(
            f"an image cannot hold {dtype_name(dtype)}: use f32, f16, or integers of up to 32 bits"
        )
    format = Format(ORDERS[order], (wanted or fitting)[0])
    if format.numbers not in FORMATS:
        raise BadInput(f"a depth image holds f32 or u16, not {dtype_name(dtype)}")
    return format


def suitable_form(
    executable: "Executable", kernel: str, parameter: Parameter, global_size: tuple[int, ...]
) -> tuple[Dtype, tuple[int, ...]]:
    """The dtype and shape of an image that suits a parameter, with a texel a work-item."""
    geometry, depth, _, _ = declared(parameter)
    kinds = executable.texel_kinds(kernel, parameter.index_)
    dtype = "f4" if "f" in kinds or not kinds else "u4" if "ui" in kinds else "i4"
    sizes = (*global_size, 1, 1)[: geometry.coordinates]
    return np.dtype(dtype), (*(max(size, 1) for size in reversed(sizes)), *(() if depth else (4,)))


def make_image(kernel: Kernel, parameter: Parameter, array: Array, buffer: Buffer) -> Image:
    """An image over the buffer that shares the array's memory."""
    geometry, depth, _, _ = declared(parameter)
    count = geometry.coordinates
    channels = array.shape[-1] if array.ndim == count + 1 else 1
    if array.ndim not in (count, count + 1) or channels not in ((1,) if depth else _ORDERS):
        names = ", ".join(["layers"] * geometry.arrayed + [*_AXES[: geometry.axes]][::-1])
        more = "" if depth else ", with a last axis of 1, 2 or 4 channels or without"
        raise BadInput(f"a {geometry.name} has the shape ({names}){more}; not {array.shape}")
    sizes = array.shape[:count][::-1]
    check_sizes(geometry, sizes)
    kinds = kernel.executable.texel_kinds(kernel.name, parameter.index_)
    format = _format("DEPTH" if depth else _ORDERS[channels], array.dtype, kinds)
    layout = images.tight(geometry, format, sizes)
    flags = buffer.flags & ~cl.CL_MEM_USE_HOST_PTR
    return Image(buffer.context, flags, layout, parent=buffer)
