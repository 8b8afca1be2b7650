"""`spirvm-offline-compiler`: `spirvm cc` behind the interface that the Khronos CTS calls.

It is started once for each kernel, so as a rule it imports nothing else of spirvm.
"""

import argparse
import os
import shlex
import signal
import sys
from pathlib import Path

import frontends
import spirvm
from frontends import cache
from frontends.flags import HOST_STANDARD

_LONGEST_LINE = 2000
# The CTS gives these to an offline compiler alone. clang has no use for them.
_NOT_CLANGS = ("-cl-fp16-enable", "-cl-fp64-enable")
# clang insists that each of these features comes and goes with its extension.
_TWINS = {"__opencl_c_fp64": "cl_khr_fp64", "__opencl_c_3d_image_writes": "cl_khr_3d_image_writes"}
_FEATURE_FILES = ("runtime/features.py", "binary/support.py")  # which decide what is on offer


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="spirvm-offline-compiler",
        description="Compile OpenCL C for the Khronos CTS, as its --compilation-program.",
        epilog="SPIRVM_PRODUCER chooses the compiler, and SPIRVM_SOURCE_OPTIONS adds options.",
    )
    parser.add_argument("--mode", required=True, choices=["spir-v"])
    parser.add_argument("--source", required=True, metavar="FILE", type=Path)
    parser.add_argument("--output", required=True, metavar="FILE", type=Path)
    parser.add_argument("--cl-device-info", required=True, metavar="FILE", type=Path)
    parser.add_argument("options", nargs="*", metavar="-- BUILD_OPTION")
    return parser


def _device_info(path: Path) -> dict[str, str]:
    rows = (line.partition("=") for line in path.read_text(errors="replace").splitlines())
    return {name.strip(): value.strip().strip('"') for name, _, value in rows}


def _language_features() -> list[str]:
    """The CTS does not pass these on. Asking the device is slow, so its answer is cached."""
    package = Path(spirvm.__file__).parent
    edited = [(package / file).stat().st_mtime_ns for file in _FEATURE_FILES]
    folder, key = cache.default_folder(), cache.key_of(str(package), spirvm.__version__, edited)
    if folder and (found := cache.fetch(folder, key)):
        return found[1].split()

    from spirvm.runtime.features import offered

    names = list(offered("__opencl_c_"))
    if folder:
        cache.store(folder, key, b"", " ".join(names))
    return names


def _settings(info: dict[str, str], options: list[str]) -> frontends.Settings:
    bits = info.get("CL_DEVICE_ADDRESS_BITS")
    if bits not in ("32", "64"):
        raise ValueError("the device file does not set CL_DEVICE_ADDRESS_BITS to 32 or 64")
    if len(options) == 1:  # the CTS's batch script passes all of them as one word
        options = shlex.split(options[0])
    options += shlex.split(os.environ.get("SPIRVM_SOURCE_OPTIONS", ""))
    extensions = info.get("CL_DEVICE_EXTENSIONS", "").split()
    features = [name for name in _language_features() if name not in _TWINS]
    features += [name for name, extension in _TWINS.items() if extension in extensions]
    return frontends.Settings(
        standard=HOST_STANDARD,
        address_bits=int(bits),
        options=[option for option in options if option not in _NOT_CLANGS],
        features=[*extensions, *features],
    )


def _remark(text: str) -> None:
    for line in text.splitlines():
        from spirvm.diagnostics.text import printable  # most compiles have nothing to say

        print(printable(line, _LONGEST_LINE), file=sys.stderr)


def main() -> int:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that it cleans up
    given = _parser().parse_args()
    try:
        if given.output.exists() and given.output.samefile(given.source):
            raise ValueError("the output would replace the source")
        settings = _settings(_device_info(given.cl_device_info), given.options)
        compiled = frontends.compile_file(given.source, settings)
        _remark(compiled.log)
        # The CTS trusts any file that it finds, so none may be half written.
        if not cache.write(given.output, compiled.module):
            raise OSError(f"cannot write {given.output}")
    except (frontends.ToolError, OSError, ValueError) as error:
        _remark(f"spirvm-offline-compiler: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
