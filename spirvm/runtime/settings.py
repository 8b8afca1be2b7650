"""What a user can set, each as an environment variable and as an option of `spirvm exec`."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from spirvm.diagnostics.library_faults import DEFAULT_RULES
from spirvm.engine.request import LAUNCH_SETTINGS, Options
from spirvm.engine.settings import Setting, one_of, parse_bytes, parse_switch, settings_of, whole
from spirvm.runtime import constants as c

# `spirvm exec` names a file here, to which each process of its command adds a line a finding.
TALLY_VARIABLE = "_SPIRVM_TALLY"
# Likewise the files for its --log and its --graph.
LOG_VARIABLE, GRAPH_VARIABLE = "_SPIRVM_LOG", "_SPIRVM_GRAPH"
STATISTICS_VARIABLE = "_SPIRVM_STATISTICS"  # set if it wants to hear of every launch
SUPPRESSIONS_VARIABLE = "SPIRVM_SUPPRESSIONS"  # files, parted as in PATH

_DEVICE_TYPES = {
    "cpu": c.CL_DEVICE_TYPE_CPU,
    "gpu": c.CL_DEVICE_TYPE_GPU,
    "accelerator": c.CL_DEVICE_TYPE_ACCELERATOR,
}


def _patterns(text: str) -> tuple[str, ...]:
    if not (patterns := tuple(filter(None, map(str.strip, text.split(","))))):
        raise ValueError("there is no pattern")
    return patterns


def _folder(text: str) -> str:
    if not text:
        raise ValueError("there is no folder")
    return os.path.abspath(text)  # the host may move to another


class Settings(NamedTuple):
    options: Options = Options()
    no_default_suppressions: Annotated[
        bool, Setting("", parse_switch, "Report the known faults in libraries' headers too.")
    ] = False
    source: Annotated[
        bool, Setting("", parse_switch, "Compile source programs with the external clang.")
    ] = False
    source_options: Annotated[
        str, Setting("TEXT", str, "More options for that clang, such as -O2.")
    ] = ""
    check_kernels: Annotated[
        tuple[str, ...],
        Setting("PATTERNS", _patterns, "Check only the kernels that these globs match.", True),
    ] = ()
    capture: Annotated[
        str, Setting("FOLDER", _folder, "Save each launch that has a new finding there.")
    ] = ""
    capture_kernels: Annotated[
        tuple[str, ...],
        Setting(
            "PATTERNS",
            _patterns,
            "Also save all launches of the kernels that these globs match. GLOB#3 is the third.",
            True,
        ),
    ] = ()
    explain: Annotated[
        bool, Setting("", parse_switch, "Say on stderr why each failed OpenCL call failed.")
    ] = False
    work_group_size: Annotated[int, Setting("N", whole(1, 1 << 16), "The largest work-group.")] = (
        1024
    )
    global_memory: Annotated[
        int, Setting("BYTES", parse_bytes, "Room for all buffers together.")
    ] = 4 << 30
    local_memory: Annotated[int, Setting("BYTES", parse_bytes, "Local memory of a work-group.")] = (
        64 << 10
    )
    constant_memory: Annotated[
        int, Setting("BYTES", parse_bytes, "The largest constant buffer.")
    ] = 4 << 20
    parameter_size: Annotated[
        int, Setting("BYTES", parse_bytes, "Room for all of a kernel's arguments.")
    ] = 1024
    constant_arguments: Annotated[
        int, Setting("N", whole(1, 255), "The most constant buffers that a kernel may take.")
    ] = 8
    device_type: Annotated[
        int,
        Setting(
            "|".join(_DEVICE_TYPES), one_of(_DEVICE_TYPES), "What it says it is: cpu by default."
        ),
    ] = c.CL_DEVICE_TYPE_CPU


SETTINGS = (*LAUNCH_SETTINGS, *settings_of(Settings))


def read_settings(environment: Mapping[str, str]) -> Settings:
    """An empty variable counts as unset. Raises ValueError, which names the variable."""
    values: dict[str, Any] = {}
    for setting in SETTINGS:
        if text := environment.get(setting.variable):
            try:
                values[setting.name] = setting.parse(text)
            except ValueError as error:
                raise ValueError(f"{setting.variable}: {error}") from None
    if "capture_kernels" in values and "capture" not in values:
        raise ValueError("--capture-kernels needs the folder of --capture (SPIRVM_CAPTURE)")
    options = Options(**{name: values.pop(name) for name in Options._fields if name in values})
    if paths := environment.get(SUPPRESSIONS_VARIABLE):
        from spirvm.diagnostics.suppressions import read_suppressions

        try:
            rules = read_suppressions(filter(None, paths.split(os.pathsep)))
        except ValueError as error:
            raise ValueError(f"{SUPPRESSIONS_VARIABLE}: {error}") from None
        options = options._replace(allow=options.allow.union(rules))
    if not values.get("no_default_suppressions"):
        options = options._replace(allow=options.allow.union(DEFAULT_RULES))
    return Settings(options, **values)
