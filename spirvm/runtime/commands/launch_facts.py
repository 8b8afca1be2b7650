"""What the host gave a launch, in words, for a finding's context."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from spirvm.diagnostics import Finding, Place
from spirvm.diagnostics.context import HostSite, LaunchFacts
from spirvm.diagnostics.findings import in_context
from spirvm.ir import types
from spirvm.ir.interface import Kernel, Parameter
from spirvm.lanes.launch import Launch
from spirvm.runtime.objects.kernel import Argument

_SIGNED = re.compile(r"(char|short|int|long)\d*")
_UNSIGNED = re.compile(r"u(char|short|int|long)\d*")
_KEPT_SOURCE = re.compile(r"/sources/[0-9a-f]{32}/")  # as `frontends.compile_source` keeps them


def _number(data: bytes, of: types.Scalar, spelled: str) -> str:
    if isinstance(of, types.Float):
        return str(np.frombuffer(data, of.dtype)[0])
    value = int.from_bytes(data, "little", signed=bool(_SIGNED.fullmatch(spelled)))
    # SPIR-V's integers have no sign, so without the source's type only the bits are certain.
    is_ambiguous = value >= 1 << 8 * len(data) - 1 and not _UNSIGNED.fullmatch(spelled)
    return hex(value) if is_ambiguous else str(value)


def _text(parameter: Parameter, data: bytes) -> str | None:
    of, spelled = parameter.type, parameter.type_name or ""
    if isinstance(of, types.Scalar):
        return _number(data[: of.size], of, spelled)
    if isinstance(of, types.Vector) and isinstance(each := of.element, types.Scalar):
        parts = (data[at * each.size :][: each.size] for at in range(of.count))
        return f"({', '.join(_number(part, each, spelled) for part in parts)})"
    return None


def scalars(kernel: Kernel, arguments: Sequence[Argument]) -> Iterator[tuple[str, str]]:
    for parameter, (value, _) in zip(kernel.parameters, arguments, strict=True):
        if isinstance(value, bytes) and (text := _text(parameter, value)):
            yield parameter.name or parameter.label, text


def _creation(launch: Launch, place: Place) -> HostSite | None:
    storages = {each.storage for each in launch.memory.allocations if each.label == place.label}
    created = storages.pop().created if len(storages) == 1 else None
    return created() if created else None


def _kept_source(finding: Finding) -> str:
    files = (step.site.own.file or "" for step in finding.steps if step.site)
    return next(filter(_KEPT_SOURCE.search, files), "")


def with_facts(finding: Finding, launch: Launch | None, facts: LaunchFacts) -> Finding:
    created = _creation(launch, finding.memory) if launch and finding.memory else None
    context = finding.context._replace(launch=facts, created=created, source=_kept_source(finding))
    return in_context(finding, context)
