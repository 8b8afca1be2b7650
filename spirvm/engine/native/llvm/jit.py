"""Turns LLVM text into a function of this process, by way of a cache of objects on disk."""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count

from llvmlite import binding as llvm

from frontends import cache as disk
from spirvm.engine.native.llvm import objects
from spirvm.engine.native.llvm.objects import END, PASSES, object_of, processor
from spirvm.engine.native.llvm_lock import exit_time, using_llvm
from spirvm.engine.native.verdicts import Declined

_RUN = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
_MOST_BYTES_HERE = 400_000  # of text, which takes LLVM about half a second
_LOOK_SECONDS = 0.05
_MOST_SECONDS = 60  # since the size of a kernel does not bound what LLVM takes
_libraries = count()


def fuses() -> bool:
    """Without an instruction for it, fma would be the C library's."""
    with using_llvm():
        return "-fma," not in processor()[1] + ","


@cache
def _linker() -> llvm.LLJIT:
    processor()
    return llvm.create_lljit_compiler(suppress_errors=True)


def _object_from_a_child(text: str, tick: Callable[[], None]) -> bytes:
    """Which can be stopped, and can run out of stack or memory without harm to the host."""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-P", objects.__file__]
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as made:
        given.write(text.encode())
        given.seek(0)
        with subprocess.Popen(
            command,
            stdin=given,
            stdout=made,
            stderr=subprocess.DEVNULL,
            env=variables,
            start_new_session=True,
        ) as child:
            deadline = time.monotonic() + _MOST_SECONDS
            try:
                while child.returncode is None:
                    tick()
                    if time.monotonic() > deadline:
                        raise Declined(f"takes LLVM more than {_MOST_SECONDS} s to compile")
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(_LOOK_SECONDS)
            finally:
                child.kill()
        made.seek(0)
        if not (data := made.read()).endswith(END):
            raise RuntimeError(f"its process ended with status {child.returncode}")
    return data.removesuffix(END)


def _unload(library: llvm.ResourceTracker) -> None:
    try:
        with using_llvm():
            library.close()
    except Declined:
        library.detach()


class Function:
    """Its code lives as long as it does. ctypes releases the GIL during a call."""

    def __init__(self, text: str, tick: Callable[[], None]) -> None:
        """Raises Declined, and what `tick` does."""
        folder = disk.default_folder()
        with using_llvm():
            target = processor(), llvm.get_process_triple(), llvm.llvm_version_info
        key = disk.key_of(text, PASSES, *target)
        found = folder and disk.fetch(folder, key, "objects")
        try:
            data = found[0] if found else None
            if data is None and len(text) > _MOST_BYTES_HERE:
                data = _object_from_a_child(text, tick)
            with using_llvm():
                data = data or object_of(text)
                library = llvm.JITLibraryBuilder().add_object_img(data).add_current_process()
                name = f"kernel{next(_libraries)}"
                linked = library.export_symbol("run").link(_linker(), name)
                weakref.finalize(self, _unload, linked).atexit = False
                exit_time()
        except RuntimeError as error:
            raise Declined(f"is refused by LLVM: {str(error).strip()[:200]}") from None
        except TimeoutError:  # from a host's signal handler
            raise
        except OSError as error:
            raise Declined(f"needs a process to compile it: {error}") from None
        if folder and not found:
            disk.store(folder, key, data, "", "objects")
        self.run = _RUN(linked["run"])
