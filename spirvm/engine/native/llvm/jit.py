"""Turns LLVM text into a function of this process, by way of a cache of objects on disk."""

import ctypes
from functools import cache
from itertools import count

from llvmlite import binding as llvm

from frontends import cache as disk
from spirvm.engine.native.verdicts import Declined

_RUN = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
# LLVM's whole O2 takes ten times as long as these.
_PASSES = ("sroa", "simplify_cfg", "instruction_combine", "simplify_cfg")
_libraries = count()


@cache
def _processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def fuses() -> bool:
    """Without an instruction for it, fma would be the C library's."""
    return "-fma," not in _processor()[1] + ","


@cache
def _machine() -> llvm.TargetMachine:
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=2, reloc="pic", codemodel="small")


@cache
def _linker() -> llvm.LLJIT:
    _processor()
    return llvm.create_lljit_compiler(suppress_errors=True)


@cache
def _exit_time() -> ctypes.c_int64:
    """Zero until the process exits. A C host's destructors may release or launch kernels after
    LLVM's have run. Handlers run last first, so this is registered once LLVM has been used. It
    is C's `time` over C's memory, since a Python host's interpreter is gone by then."""
    libc = ctypes.CDLL(None)
    libc.calloc.restype = ctypes.c_void_p
    word = ctypes.c_int64.from_address(libc.calloc(1, 8))
    libc["__cxa_atexit"](libc.time, ctypes.byref(word), None)
    return word


def _is_exiting() -> bool:
    return bool(_exit_time.cache_info().currsize and _exit_time().value)


def _object(text: str) -> bytes:
    machine = _machine()
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()  # LLVM would abort the process on what this refuses
        passes = llvm.create_new_module_pass_manager()
        for name in _PASSES:
            getattr(passes, f"add_{name}_pass")()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        data: bytes = machine.emit_object(module)
    return data


class Function:
    """Its code lives as long as it does. ctypes releases the GIL during a call."""

    def __init__(self, text: str) -> None:
        """Raises Declined."""
        if _is_exiting():
            raise Declined("is launched while the process exits")
        folder = disk.default_folder()
        key = disk.key_of(
            text, _PASSES, _processor(), llvm.get_process_triple(), llvm.llvm_version_info
        )
        found = folder and disk.fetch(folder, key, "objects")
        try:
            data = found[0] if found else _object(text)
            library = llvm.JITLibraryBuilder().add_object_img(data).add_current_process()
            self._library = library.export_symbol("run").link(
                _linker(), f"kernel{next(_libraries)}"
            )
        except RuntimeError as error:
            raise Declined(f"is refused by LLVM: {str(error).strip()[:200]}") from None
        if folder and not found:
            disk.store(folder, key, data, "", "objects")
        self.run, self._exited = _RUN(self._library["run"]), _exit_time()

    def __del__(self) -> None:
        if getattr(self, "_exited", None):
            self._library.detach()
