"""The image and sampler instructions.

An image's value is the handle of a pointer to its texels, a sampler's is its bits, and a sampled
image's is the first shifted left past the second.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from spirvm.diagnostics.events import Cause
from spirvm.ir import types
from spirvm.ir.ssa import Node
from spirvm.ir.types import Float, Int, Scalar, Type, count_of
from spirvm.lanes.lanes import Lanes
from spirvm.lanes.linear import Array
from spirvm.lanes.values import (
    Flags,
    MaskedInteger,
    Numbers,
    Pointer,
    Value,
    as_array,
    ndarray,
    plain,
    zero,
)
from spirvm.memory.access import gather
from spirvm.memory.images import (
    SAMPLER_BITS,
    SAMPLINGS,
    Addressing,
    Declared,
    Layout,
    Sampling,
    declared,
)
from spirvm.ops.code import Call, Code, instruction
from spirvm.ops.images import addressing
from spirvm.ops.images.addressing import Axis, either
from spirvm.ops.images.texels import Texels
from spirvm.ops.operands import component, inputs, opaque

_LOD, _SIGN_EXTEND, _ZERO_EXTEND = 0x2, 0x1000, 0x2000
_HINTS = 0x400 | 0x800 | 0x4000  # NonPrivateTexel, VolatileTexel and Nontemporal
_NO_FILTER = 0xFFFFFFFF  # from the translator, for a source that names none
_NO_MIPMAPS = "has a level of detail other than 0, and mipmaps are not supported"


def image_type(node: Node, of: Type) -> Declared:
    if (found := declared(opaque(node, of, "Image"))) is None:
        raise node.unsupported("has an image that is multisampled, or of no OpenCL geometry")
    return found


def function_kind(node: Node, texel: Type) -> str:
    """Which of read_image's suffixes an instruction has: "f", "i", "ui", or "" for either of
    the last two, which a module before SPIR-V 1.4 cannot tell apart."""
    start = 3 if node.op == "OpImageWrite" else 2
    mask, rest = sum(node.words(start)[:1]), node.operands[start + 1 :]
    if mask & ~(_LOD | _SIGN_EXTEND | _ZERO_EXTEND | _HINTS):
        raise node.unsupported(f"has the image operands {mask:#x}, which are not supported")
    if any(not isinstance(lod, Node) or lod.literal != 0 for lod in rest):
        raise node.unsupported(_NO_MIPMAPS)
    of = component(node, texel, Scalar)
    node.require(of in (Float(16), Float(32), Int(32)) and count_of(texel) in (1, 4))
    if isinstance(of, Float):
        return "f"
    return "i" if mask & _SIGN_EXTEND else "ui" if mask & _ZERO_EXTEND else ""


def per_image(node: Node, image: Declared, run: Callable[..., Value], shift: int = 0) -> Call:
    """Calls `run(texels, the handle's low bits, operands...)` for each handle among the lanes."""

    def one(lanes: Lanes, handle: int, *values: Value) -> Value:
        handles, at = lanes.launch.handles, handle >> shift
        found = handles[at] if at < len(handles) else None
        number = int(found.allocation) if type(found) is Pointer else 0
        layout = lanes.allocations[number].image
        if not layout or layout.geometry != image.geometry:
            lanes.fault(Cause.IMAGE_HANDLE, node, what=image.geometry.name)
            return None if node.type is types.VOID else zero(node.type)
        return run(Texels(lanes, node, number), handle - (at << shift), *values)

    def call(lanes: Lanes, handle: MaskedInteger, *values: Value) -> Value:
        handle = plain(lanes.decide(handle, node, "as an image or a sampler"))
        if not isinstance(handle, ndarray):
            return one(lanes, handle, *values)
        parts = []
        for each in np.unique(handle).tolist():
            part = lanes.subset((handle == each).nonzero()[0])
            parts.append((part, one(part, each, *(part.take(value, lanes) for value in values))))
        return None if node.type is types.VOID else gather(lanes, parts, node.type)

    return call


def fault(texels: Texels, cause: Cause, faulty: Flags = True, **facts: object) -> None:
    action = "write" if "Write" in texels.node.op else "read"
    place = texels.allocation.place(0, texels.allocation.size)
    texels.lanes.fault(cause, texels.node, faulty, action, place, (), **facts)


def _matches(texels: Texels, image: Declared, kind: str) -> bool:
    """Reports a function that does not go with the format. Only a wrong sign lets it go on."""
    format = texels.format
    if image.depth != (format.order.name == "DEPTH"):
        fault(texels, Cause.IMAGE_FORMAT, format=format, how="depth" if image.depth else "colour")
    elif kind != format.type.kind and (kind or format.type.kind == "f"):
        how = {"f": "float", "i": "signed integer", "ui": "unsigned integer", "": "integer"}[kind]
        fault(texels, Cause.IMAGE_FORMAT, format=format, how=how)
    return (kind == "f") == (format.type.kind == "f")


def coordinates_of(node: Node, of: Type, count: int) -> Callable[[Lanes, Numbers], list[Array]]:
    """Gives the components that count, as float32 or as int32."""
    scalar = component(node, of, Scalar)
    node.require(scalar in (Float(32), Int(32)) and count_of(of) >= count, "has a bad coordinate")
    signed = np.float32 if isinstance(scalar, Float) else np.int32

    def arrays(lanes: Lanes, value: Numbers) -> list[Array]:
        parts = value[:count] if isinstance(value, tuple) else (value,)
        decided = (lanes.decide(part, node, "as an image coordinate") for part in parts)
        return [as_array(part, scalar.dtype).view(signed) for part in decided]

    return arrays


def _spelled(texels: Texels, coordinates: Sequence[Array], faulty: Array) -> str:
    lane = texels.lanes.first(faulty)[0]
    return "(" + ", ".join(str(each[lane % len(each)]) for each in coordinates) + ")"


def _require_inside(texels: Texels, coordinates: Sequence[Array], axes: Sequence[Axis]) -> None:
    outside = reduce(either, (tap.outside for axis in axes for tap in axis.taps))
    if outside is not None:
        at = _spelled(texels, coordinates, outside)
        fault(texels, Cause.OUTSIDE_IMAGE, outside, at=at, image=texels.layout)


def _unsampled(texels: Texels, coordinates: list[Array]) -> list[Axis]:
    axes = [*map(addressing.exact, coordinates, texels.layout.sizes)]
    _require_inside(texels, coordinates, axes)
    return axes


def _lawful(texels: Texels, sampling: Sampling, floats: bool, kind: str) -> Sampling:
    """Reports a sampler that may not be used like this, and gives the nearest that may."""
    repeats = sampling.addressing >= Addressing.REPEAT
    if not floats and (sampling.normalized or sampling.linear):
        why = "integer coordinates, through a sampler that is normalized or linear"
        sampling = sampling._replace(normalized=False, linear=False)
    elif repeats and not sampling.normalized:
        why = "a repeating sampler whose coordinates are not normalized"
    elif kind != "f" and sampling.linear:
        why = "a linear filter, which integer channels cannot have"
    else:
        return sampling
    fault(texels, Cause.IMAGE_SAMPLER, why=why)
    if repeats and not sampling.normalized:
        sampling = sampling._replace(addressing=Addressing.CLAMP_TO_EDGE)
    return sampling._replace(linear=sampling.linear and kind == "f")


def _finite(texels: Texels, coordinates: list[Array]) -> list[Array]:
    if all(np.isfinite(each).all() for each in coordinates):
        return coordinates
    faulty = reduce(np.logical_or, (~np.isfinite(each) for each in coordinates))
    fault(texels, Cause.IMAGE_COORDINATE, faulty, at=_spelled(texels, coordinates, faulty))
    return [np.where(np.isfinite(each), each, np.float32(0.5)) for each in coordinates]


def _sampled(texels: Texels, coordinates: list[Array], sampling: Sampling, kind: str) -> list[Axis]:
    layout, floats = texels.layout, coordinates[0].dtype.kind == "f"
    sampling = _lawful(texels, sampling, floats, kind)
    coordinates = _finite(texels, coordinates) if floats else coordinates
    axes = [
        addressing.sampled(each, size, sampling)
        if floats
        else addressing.exact(each, size, sampling.addressing)
        for each, size in zip(coordinates[: layout.geometry.axes], layout.sizes, strict=False)
    ]
    if layout.geometry.arrayed:
        axes.append(addressing.layer(coordinates[-1], layout.sizes[-1]))
    if sampling.addressing is Addressing.NONE:
        _require_inside(texels, coordinates, axes)
    return axes


@instruction("OpImageRead", "OpImageFetch", "OpImageSampleExplicitLod")
def read(node: Node) -> Code:
    source, coordinate = inputs(node, 2)
    has_sampler = node.op == "OpImageSampleExplicitLod"
    of = opaque(node, source.type, "SampledImage").operands[0] if has_sampler else source.type
    assert isinstance(of, Type)
    image, kind = image_type(node, of), function_kind(node, node.type)
    node.require(image.readable, "reads a write-only image")
    arrays = coordinates_of(node, coordinate.type, image.geometry.coordinates)
    scalar = component(node, node.type, Scalar)

    def run(texels: Texels, bits: int, value: Numbers, *_: Value) -> Value:
        sampling = SAMPLINGS.get(bits) if has_sampler else Sampling()
        if sampling is None:
            texels.lanes.fault(Cause.IMAGE_HANDLE, node, what="sampler")
        if sampling is None or not _matches(texels, image, kind):
            return zero(node.type)
        coordinates = arrays(texels.lanes, value)
        if has_sampler or coordinates[0].dtype.kind == "f":
            axes = _sampled(texels, coordinates, sampling, kind)
        else:
            axes = _unsampled(texels, coordinates)
        colour = texels.read(axes, scalar)
        return colour[0] if node.type == scalar else tuple(colour)

    return Code(per_image(node, image, run, SAMPLER_BITS * has_sampler))


@instruction("OpImageWrite")
def write(node: Node) -> Code:
    target, coordinate, texel = inputs(node, 3)
    image, kind = image_type(node, target.type), function_kind(node, texel.type)
    node.require(image.writeable, "writes a read-only image")
    component(node, coordinate.type, Int)
    arrays = coordinates_of(node, coordinate.type, image.geometry.coordinates)
    scalar = component(node, texel.type, Scalar)

    def run(texels: Texels, _: int, value: Numbers, colour: Numbers, *lod: Value) -> None:
        if _matches(texels, image, kind):
            axes = _unsampled(texels, arrays(texels.lanes, value))
            texels.write(axes, colour if isinstance(colour, tuple) else (colour,) * 4, scalar)

    return Code(per_image(node, image, run))


_QUERIES: dict[str, Callable[[Layout], tuple[int, ...]]] = {
    "OpImageQuerySize": lambda layout: layout.sizes,
    "OpImageQuerySizeLod": lambda layout: layout.sizes,
    "OpImageQueryOrder": lambda layout: (layout.format.order.number,),
    "OpImageQueryFormat": lambda layout: (layout.format.type.number,),
}


@instruction(*_QUERIES)
def query(node: Node) -> Code:
    source, *lod = inputs(node, len(node.operands))
    image = image_type(node, source.type)
    of = component(node, node.type, Int)
    ask = _QUERIES[node.op]
    if any(level.literal != 0 for level in lod):
        raise node.unsupported(_NO_MIPMAPS)
    count = image.geometry.coordinates if "Size" in node.op else 1
    node.require(count_of(node.type) == count, f"needs a result of {count} components")

    def run(texels: Texels, *_: Value) -> Value:
        numbers = tuple(number & of.mask for number in ask(texels.layout))
        return numbers if count > 1 else numbers[0]

    return Code(per_image(node, image, run))


@instruction("OpConstantSampler")
def constant_sampler(node: Node) -> Code:
    opaque(node, node.type, "Sampler")
    mode, normalized, linear = node.words()
    linear = 0 if linear == _NO_FILTER else linear
    node.require(mode <= max(Addressing) and normalized <= 1 and linear <= 1, "has a bad mode")
    bits = Sampling(Addressing(mode), bool(normalized), bool(linear)).bits
    return Code(lambda _: bits)


@instruction("OpSampledImage")
def sampled_image(node: Node) -> Code:
    image, sampler = inputs(node, 2)
    image_type(node, image.type)
    opaque(node, sampler.type, "Sampler")
    node.require(opaque(node, node.type, "SampledImage").operands[0] == image.type)

    def run(lanes: Lanes, image: MaskedInteger, sampler: MaskedInteger) -> Value:
        image = plain(lanes.decide(image, node, "as an image"))
        sampler = plain(lanes.decide(sampler, node, "as a sampler"))
        return image << SAMPLER_BITS | sampler & (1 << SAMPLER_BITS) - 1

    return Code(run)


@instruction("OpImage")
def image_of(node: Node) -> Code:
    [pair] = inputs(node, 1)
    node.require(opaque(node, pair.type, "SampledImage").operands[0] == node.type)
    return Code(lambda lanes, pair: plain(lanes.decide(pair, node, "as an image")) >> SAMPLER_BITS)
