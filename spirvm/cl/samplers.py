"""Making samplers, and asking about them."""

from typing import Any

from spirvm.cl import info, kinds
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer
from spirvm.cl.kinds import PROPERTIES, UINT, invalid
from spirvm.cl.registry import counted, entry
from spirvm.cl.results import CREATED
from spirvm.memory.images import Addressing, Sampling
from spirvm.runtime import constants as c
from spirvm.runtime.objects.base import Properties
from spirvm.runtime.objects.context import Context
from spirvm.runtime.objects.images import Sampler

_DEFAULTS = {
    c.CL_SAMPLER_NORMALIZED_COORDS: 1,
    c.CL_SAMPLER_ADDRESSING_MODE: c.CL_ADDRESS_CLAMP,
    c.CL_SAMPLER_FILTER_MODE: c.CL_FILTER_NEAREST,
}


def _create(context: Context, normalized: Any, addressing: Any, filter: Any) -> Sampler:
    if normalized not in (0, 1):
        raise invalid("whether coordinates are normalized is CL_TRUE or CL_FALSE")
    if addressing not in range(c.CL_ADDRESS_NONE, c.CL_ADDRESS_MIRRORED_REPEAT + 1):
        raise invalid("the addressing mode is none of the CL_ADDRESS_ values")
    if filter not in (c.CL_FILTER_NEAREST, c.CL_FILTER_LINEAR):
        raise invalid("the filter mode is CL_FILTER_NEAREST or CL_FILTER_LINEAR")
    mode = Addressing(addressing - c.CL_ADDRESS_NONE)
    return Sampler(context, Sampling(mode, bool(normalized), filter == c.CL_FILTER_LINEAR))


@entry(Context, UINT, UINT, UINT, returns=CREATED)
def clCreateSampler(
    context: Context, normalized_coords: int, addressing_mode: int, filter_mode: int
) -> Sampler:
    return _create(context, normalized_coords, addressing_mode, filter_mode)


@entry(Context, PROPERTIES, returns=CREATED)
def clCreateSamplerWithProperties(
    context: Context, properties: Properties | None = None
) -> Sampler:
    given = kinds.property_map(properties, tuple(_DEFAULTS), c.CL_INVALID_VALUE)
    sampler = _create(context, *(_DEFAULTS | given).values())
    sampler.properties = kinds.terminated(properties)
    return sampler


clRetainSampler, clReleaseSampler = counted("Sampler", Sampler)

SAMPLER_INFO: InfoTable = {
    c.CL_SAMPLER_REFERENCE_COUNT: info.REFERENCES,
    c.CL_SAMPLER_CONTEXT: info.CONTEXT,
    c.CL_SAMPLER_NORMALIZED_COORDS: Query(info.BOOL, lambda s: s.sampling.normalized),
    c.CL_SAMPLER_ADDRESSING_MODE: Query(
        info.UINT, lambda s: c.CL_ADDRESS_NONE + s.sampling.addressing
    ),
    c.CL_SAMPLER_FILTER_MODE: Query(info.UINT, lambda s: c.CL_FILTER_NEAREST + s.sampling.linear),
    c.CL_SAMPLER_PROPERTIES: Query(info.PROPERTIES, lambda s: list(s.properties)),
}


@entry(Sampler, UINT, returns=INFO)
def clGetSamplerInfo(sampler: Sampler, name: int) -> Answer:
    return answer(SAMPLER_INFO, name, sampler)
