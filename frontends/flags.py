"""Chooses the flags for each producer."""

from collections.abc import Sequence
from typing import NamedTuple

from frontends.producers import FAITHFUL_TRANSLATOR, Producer
from frontends.programs import which

# Without these a producer stops at the built-ins that need them, or drops a promise. A module
# declares only those that it uses. The first is the only one that old translators are given.
SPIRV_EXTENSIONS = (
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_bit_instructions",
    "SPV_KHR_expect_assume",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_linkonce_odr",
    "SPV_KHR_shader_clock",
    "SPV_KHR_subgroup_rotate",
    "SPV_KHR_uniform_group_instructions",
    "SPV_EXT_shader_atomic_float_add",
    "SPV_EXT_shader_atomic_float16_add",
    "SPV_EXT_shader_atomic_float_min_max",
    "SPV_INTEL_subgroups",
)
HOST_STANDARD = "CL1.2"  # OpenCL's rule, for a host whose build options name none
_FIRST_WITH_CL31 = 23
_WITH_FEATURE_MACROS = ("CL3.0", "CL3.1", "CLC++2021")
# clang's header defines these for every SPIR-V target unless told otherwise.
_HEADER_FEATURES = (
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_read_write_images",
    "__opencl_c_work_group_collective_functions",
)
# Options of clBuildProgram that clang refuses or warns of. Each only permits something.
_NEEDLESS = ("-cl-no-subgroup-ifp", "-cl-denorms-are-zero")
_DEBUG_LEVELS = {
    **dict.fromkeys(("-g", "-g2", "-g3", "-ggdb"), True),
    **dict.fromkeys(("-g0", "-g1", "-gline-tables-only"), False),
}


class Settings(NamedTuple):
    """How to compile. `options` come last, so a `-cl-std` or an `-O` among them wins."""

    level: int | str = 0  # optimisation can delete undefined behaviour before it is seen
    standard: str = "CL3.0"  # or CL1.2, CL2.0, CL3.1, CLC++2021...
    address_bits: int = 64
    options: Sequence[str] = ()  # clang's or clBuildProgram's, one word each
    features: Sequence[str] | None = None  # the device's cl_* and __opencl_c_*; None is clang's
    spirv_extensions: Sequence[str] = SPIRV_EXTENSIONS
    spirv_version: str | None = None  # the highest to emit, such as "1.2"
    lines: bool = True  # only the translator gives them


def standard_for(path: str) -> str:
    return "CLC++2021" if path.lower().endswith(".clcpp") else "CL3.0"


def wants_variables(settings: Settings) -> bool:
    """Whether the last option about debug information asks for all of it."""
    chosen = [option for option in settings.options if option in _DEBUG_LEVELS]
    return bool(chosen) and _DEBUG_LEVELS[chosen[-1]]


def _standard(settings: Settings) -> str:
    chosen = [o.removeprefix("-cl-std=") for o in settings.options if o.startswith("-cl-std=")]
    return [settings.standard, *chosen][-1].upper()


def _language(producer: Producer, standard: str) -> list[str]:
    if standard.startswith("CLC++"):
        # A virtual table would otherwise refer to a host's C++ library.
        return ["-x", "clcpp", f"-cl-std={standard}", "-Xclang", "-fno-rtti"]
    flags = ["-x", "cl"]
    if standard == "CL3.1" and producer.version < _FIRST_WITH_CL31:
        return [*flags, "-cl-std=CL3.0", "-DCL_VERSION_3_1=310"]
    return [*flags, f"-cl-std={standard}"]


def _device(features: Sequence[str], standard: str) -> list[str]:
    known = ["-all", *features, "__cl_clang_function_pointers"]  # a source must enable the last
    flags = ["-Xclang", "-cl-ext=" + ",+".join(known), "-D__OPENCL_VERSION__=310"]
    # clang defines macros only for the names that it knows.
    flags += [f"-D{name}=1" for name in features if name.startswith("cl_")]
    if "__opencl_c_images" in features:
        flags.append("-D__IMAGE_SUPPORT__=1")
    if standard in _WITH_FEATURE_MACROS:
        flags += [f"-D{name}=1" for name in features if name.startswith("__opencl_c_")]
        flags += [f"-D__undef_{name}" for name in _HEADER_FEATURES if name not in features]
    return flags


def front_end(producer: Producer, settings: Settings) -> list[str]:
    """clang and every flag but the action, the input and the output."""
    standard = _standard(settings)
    target = f"spirv{settings.address_bits}"
    if settings.spirv_version and not producer.translator:
        target += f"v{settings.spirv_version}"
    level = 0 if "-cl-opt-disable" in settings.options else settings.level
    flags = [producer.clang, f"--target={target}", *_language(producer, standard), f"-O{level}"]
    flags += ["-fno-discard-value-names", "-fno-crash-diagnostics"]
    if settings.features is not None:
        flags += _device(settings.features, standard)
    if producer.translator:
        flags.append("-cl-kernel-arg-info")
        if settings.lines and settings.spirv_version != "1.0":  # it would need 1.1
            # File names then do not depend on the current folder.
            flags += ["-gline-tables-only", "-fdebug-compilation-dir=/"]
    dropped = ("-cl-std=", *_NEEDLESS)
    return flags + [option for option in settings.options if not option.startswith(dropped)]


def _as_opencl_c(clang: list[str], source: str, bitcode: str) -> list[list[str]]:
    """The translator leaves every built-in as an import where the bitcode says that it is C++."""
    marked, unmarked = bitcode + ".cxx.ll", bitcode + ".ll"
    assemble = [*clang[:2], "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"]
    return [
        [*clang, "-emit-llvm", "-S", source, "-o", marked],
        [which("sed") or "/bin/sed", "-n", f"/^!opencl.cxx.version /!w {unmarked}", marked],
        [*assemble, unmarked, "-o", bitcode],
    ]


def commands(producer: Producer, settings: Settings, source: str, output: str) -> list[list[str]]:
    """The commands that turn the file `source` into the module `output`."""
    clang = front_end(producer, settings)
    extensions = settings.spirv_extensions
    if producer.version < FAITHFUL_TRANSLATOR:
        extensions = [name for name in extensions if name == SPIRV_EXTENSIONS[0]]
    allow = ["--spirv-ext=" + ",".join(f"+{name}" for name in extensions)] if extensions else []
    if not producer.translator:
        return [[*clang, *["-mllvm"] * len(allow), *allow, "-c", source, "-o", output]]
    bitcode = output + ".bc"
    translate = [producer.translator, "--preserve-ocl-kernel-arg-type-metadata-through-string"]
    if settings.spirv_version:
        translate.append(f"--spirv-max-version={settings.spirv_version}")
    if wants_variables(settings):  # or it aborts at some of the optimiser's expressions
        translate.append("--spirv-allow-extra-diexpressions")
    steps = [[*clang, "-emit-llvm", "-c", source, "-o", bitcode]]
    if _standard(settings).startswith("CLC++"):
        steps = _as_opencl_c(clang, source, bitcode)
    return [*steps, [*translate, *allow, bitcode, "-o", output]]
