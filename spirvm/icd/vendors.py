"""Puts spirvm in a folder that an OpenCL loader reads, and takes it out again."""

import os
import sys
import sysconfig
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from frontends.cache import default_folder
from spirvm.diagnostics import Unsupported
from spirvm.diagnostics.system import require_posix
from spirvm.icd import library

SYSTEM_FOLDER = Path("/etc/OpenCL/vendors")
_LIBRARY, _CONFIGURATION, _ICD = _FILES = ("libspirvm.so", "libspirvm.so.conf", "spirvm.icd")


def shim(scratch: Path) -> Path:
    """The one built at install, or else one in the cache, or else one built in `scratch`."""
    require_posix("the OpenCL driver")
    name, cache = library.file_name(), default_folder()
    if (installed := library.SOURCE.with_name(name)).is_file():  # a packager may have stripped it
        return installed
    if cache and library.is_intact(cache / "icd" / name):
        return cache / "icd" / name
    try:
        if cache:
            with suppress(OSError):
                return library.build(cache / "icd")
        return library.build(scratch)
    except library.NotBuilt as error:
        raise Unsupported(str(error)) from None


def _libpython() -> str:
    """Empty if this Python has no shared library. Python hosts need none."""
    variable = sysconfig.get_config_var
    plain = f"libpython{variable('LDVERSION')}.so"
    folders = [variable("LIBDIR"), f"{variable('LIBDIR')}/{variable('MULTIARCH')}"]
    for folder in filter(None, [*folders, f"{sys.base_prefix}/lib"]):
        for name in (variable("INSTSONAME") or "", f"{plain}.1.0", plain):
            if ".so" in name and Path(folder, name).is_file():
                return str(Path(folder, name))
    return ""


def _configuration() -> bytes:
    numpy = find_spec("numpy")
    assert numpy and numpy.origin
    homes = Path(__file__).absolute().parents[2], Path(numpy.origin).parents[1]
    return b"".join(os.fsencode(line) + b"\n" for line in (_libpython(), sys.executable, *homes))


def register(folder: Path, link: bool = False) -> None:
    """The loader's own file comes last, so that it never names a library that is not there.

    A `link` to the library saves the copy, and works where programs cannot run from `folder`.
    """
    folder = folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        built = shim(scratch)
        if link and built.parent != scratch:
            (scratch / _LIBRARY).symlink_to(built)
        else:
            (scratch / _LIBRARY).write_bytes(built.read_bytes())
        (scratch / _CONFIGURATION).write_bytes(_configuration())
        (scratch / _ICD).write_bytes(os.fsencode(folder / _LIBRARY) + b"\n")
        for file in _FILES:
            if not (scratch / file).is_symlink():
                (scratch / file).chmod(0o644)
            (scratch / file).replace(folder / file)


def unregister(folder: Path) -> bool:
    """Whether there was anything to remove."""
    present = [folder / file for file in reversed(_FILES) if os.path.lexists(folder / file)]
    for path in present:
        path.unlink()
    return bool(present)
