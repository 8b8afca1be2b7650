"""What a user can set, each as an environment variable and as an option of `spirvm exec`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from spirvm.diagnostics.policy import parse_allowances, parse_checks
from spirvm.diagnostics.text import quoted
from spirvm.engine.request import SUB_GROUP_SIZES, Options
from spirvm.runtime import constants as c

# `spirvm exec` names a file here, to which each process of its command adds a line a finding.
TALLY_VARIABLE = "_SPIRVM_TALLY"
# Likewise the files for its --log and its --graph.
LOG_VARIABLE, GRAPH_VARIABLE = "_SPIRVM_LOG", "_SPIRVM_GRAPH"

_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
_DEVICE_TYPES = {
    "cpu": c.CL_DEVICE_TYPE_CPU,
    "gpu": c.CL_DEVICE_TYPE_GPU,
    "accelerator": c.CL_DEVICE_TYPE_ACCELERATOR,
}


def _whole(lowest: int, highest: int, units: Mapping[str, int] | None = None) -> Any:
    def parse(text: str) -> int:
        unit = (units or {}).get(text[-1:].upper())
        digits = text[:-1] if unit else text
        if digits.isdecimal() and len(digits) < 30:
            value = int(digits) * (unit or 1)
            if lowest <= value <= highest:
                return value
        suffixes = ", which may end in K, M or G" if units else ""
        raise ValueError(f"{quoted(text)} is not a number from {lowest} to {highest}{suffixes}")

    return parse


def _one_of(choices: Mapping[str, Any]) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        if text.lower() not in choices:
            raise ValueError(f"{quoted(text)} is not one of {', '.join(choices)}")
        return choices[text.lower()]

    return parse


def parse_seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise ValueError(f"{quoted(text)} is not a positive number of seconds")
    return float(text)


_switch = _one_of({"0": False, "1": True, "false": False, "true": True})
parse_bytes = _whole(1, 1 << 48, _UNITS)


class Setting(NamedTuple):
    name: str
    metavar: str  # empty for a switch
    parse: Callable[[str], Any]  # raises ValueError
    default: str
    help: str

    @property
    def is_list(self) -> bool:
        return self.parse in (parse_checks, parse_allowances)

    @property
    def variable(self) -> str:
        return f"SPIRVM_{self.name.upper()}"


SETTINGS = (
    Setting("source", "", _switch, "0", "Compile source programs with the external clang."),
    Setting("source_options", "TEXT", str, "", "More options for that clang, such as -O2."),
    Setting(
        "checks", "KINDS", parse_checks, "all", "The findings to look for: all, none or a list."
    ),
    Setting("allow", "KIND[:NAME]", parse_allowances, "", "Findings that are deliberate."),
    Setting("fail_fast", "", _switch, "0", "Stop a launch at its first finding, and fail it."),
    Setting("seed", "N", _whole(0, 2**64 - 1), "0", "Shuffle the order of work-items."),
    Setting("timeout", "SECONDS", parse_seconds, "", "Fail a launch that runs for longer."),
    Setting("explain", "", _switch, "0", "Say on stderr why each failed OpenCL call failed."),
    Setting(
        "sub_group_size",
        "N",
        _one_of({str(size): size for size in SUB_GROUP_SIZES}),
        "32",
        "Work-items in a sub-group, unless a kernel requires another size.",
    ),
    Setting("work_group_size", "N", _whole(1, 1 << 16), "1024", "The largest work-group."),
    Setting("global_memory", "BYTES", parse_bytes, "4G", "Room for all buffers together."),
    Setting("local_memory", "BYTES", parse_bytes, "64K", "Local memory of a work-group."),
    Setting("constant_memory", "BYTES", parse_bytes, "4M", "The largest constant buffer."),
    Setting("device_type", "TYPE", _one_of(_DEVICE_TYPES), "cpu", "cpu, gpu or accelerator."),
)


class Settings:
    """Each of SETTINGS as an attribute. An empty variable counts as unset."""

    source: bool
    source_options: str | None
    explain: bool
    sub_group_size: int
    work_group_size: int
    global_memory: int
    local_memory: int
    constant_memory: int
    device_type: int

    def __init__(self, environment: Mapping[str, str]) -> None:
        """Raises ValueError, which names the variable."""
        values = {}
        for setting in SETTINGS:
            text = environment.get(setting.variable) or setting.default
            try:
                values[setting.name] = setting.parse(text) if text else None
            except ValueError as error:
                raise ValueError(f"{setting.variable}: {error}") from None
        vars(self).update(values)
        self.options = Options(
            **{k: v for k, v in values.items() if k in Options._fields and v is not None}
        )
