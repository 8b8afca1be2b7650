"""Every instruction that the device's answers admit has an implementation and a test."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import spirvm.ops
from spirvm import cl
from tools.generate_grammar import grammar

CORE = grammar("spirv.core.grammar.json")
STD = grammar("extinst.opencl.std.100.grammar.json")

# The grammar gives these no capability of their own, but an operand of theirs needs one.
# The first pattern that matches an opcode applies.
OPERANDS_NEED = {
    "OpImageTexelPointer": "Shader",  # OpenCL has no Image storage class
    "OpUntypedArrayLengthKHR": "Shader",  # it takes a descriptor
    "OpImageQuerySamples": "ImageMSArray",
    "OpImageQueryLevels": "ImageMipmap",
    ".*(Image|Sampler).*": "ImageBasic",
    "OpGetKernel.*": "DeviceEnqueue",
}


def advertised(query):
    (platform,) = cl.clGetPlatformIDs()
    (device,) = cl.clGetDeviceIDs(platform, cl.CL_DEVICE_TYPE_ALL)
    return cl.clGetDeviceInfo(device, getattr(cl, f"CL_DEVICE_{query}"))


def admitted(tokens, extensions, versions):
    """The names of the instructions that a module for such a device may hold."""
    (kind,) = (kind for kind in CORE["operand_kinds"] if kind["kind"] == "Capability")
    capabilities = {
        name
        for entry in kind["enumerants"]
        if entry["value"] in tokens
        for name in (entry["enumerant"], *entry.get("aliases", ()))
    }

    def is_admitted(entry):
        own = entry.get("capabilities", ())
        needs = [c for key, c in OPERANDS_NEED.items() if re.fullmatch(key, entry["opname"])]
        # With no version, an instruction comes with an extension or else with its capability.
        available = f"SPIR-V_{entry['version']}" in versions or (
            set(entry["extensions"]) & set(extensions) if "extensions" in entry else own
        )
        return (
            available
            and capabilities.issuperset(needs[:1])
            and (not own or capabilities & set(own))
        )

    core = {entry["opname"] for entry in CORE["instructions"] if is_admitted(entry)}
    return core | {f"OpenCL.std.{entry['opname']}" for entry in STD["instructions"]}


@pytest.fixture(scope="module")
def required():
    return admitted(*map(advertised, ("SPIRV_CAPABILITIES", "SPIRV_EXTENSIONS", "IL_VERSION")))


def instructions_in(assembly):
    found = set(re.findall(r"(?m)^\s*(?:%\S+\s*=\s*)?(Op\w+)", assembly))
    for name in re.findall(r'(%\S+)\s*=\s*OpExtInstImport "OpenCL.std"', assembly):
        calls = re.findall(rf"OpExtInst\s+%\S+\s+{re.escape(name)}\s+(\w+)", assembly)
        found.update(f"OpenCL.std.{call}" for call in calls)
    return found


def test_a_capability_brings_its_instructions():
    kernel, groups, bits = 6, 18, 6025
    plain = admitted([kernel], [], "SPIR-V_1.0")
    assert {"OpIAdd", "OpIsFinite", "OpenCL.std.fma"} <= plain
    assert not {"OpPtrEqual", "OpKill", "OpImageRead"} & plain
    more = admitted([kernel, groups, bits], [], "SPIR-V_1.0") - plain
    assert {"OpGroupIAdd", "OpBitReverse"} <= more
    assert "OpGroupIAddNonUniformAMD" not in more


def test_every_admitted_instruction_is_implemented(required):
    assert sorted(required - spirvm.ops.implemented()) == []


def test_every_admitted_instruction_is_in_cts_subset(required, tmp_path):
    command = [sys.executable, "-m", "pytest", "cts_subset", "-q", "-p", "no:cacheprovider"]
    command += ["--no-run", f"--save-modules={tmp_path}"]
    root = Path(__file__).parent.parent
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout[-3000:]
    tested = set().union(*(instructions_in(path.read_text()) for path in tmp_path.iterdir()))
    assert sorted(required - tested) == []
