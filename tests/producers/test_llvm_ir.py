"""The extensions as LLVM's two producers write them."""

import subprocess

import numpy as np
import pytest

import spirvm
from frontends import find_producer
from tests.support import Out, run

KERNEL = "define spir_kernel void @k(ptr addrspace(1) %o, i32 %x) {{\n{}\nret void\n}}\n{}"


@pytest.fixture
def translate(tmp_path):
    def build(producer, extension, body, rest=""):
        clang, _, translator = find_producer(producer)
        source, bitcode, module = (tmp_path / name for name in ("k.ll", "k.bc", "k.spv"))
        source.write_text(KERNEL.format(body, rest))
        start, allow = [clang, "--target=spirv64", "-w", "-c", source], f"--spirv-ext=+{extension}"
        if translator:
            subprocess.run([*start, "-emit-llvm", "-o", bitcode], check=True)
            subprocess.run([translator, allow, bitcode, "-o", module], check=True)
        else:
            subprocess.run([*start, "-mllvm", allow, "-o", module], check=True)
        return module.read_bytes()

    return build


def test_bfloat16(translate, producer):
    body = """%f = sitofp i32 %x to float
        %b = fptrunc float %f to bfloat
        store bfloat %b, ptr addrspace(1) %o
        %again = load volatile bfloat, ptr addrspace(1) %o
        %r = fpext bfloat %again to float
        store float %r, ptr addrspace(1) %o"""
    more = ",+SPV_INTEL_bfloat16_arithmetic" * (producer == "translator")  # even to convert
    module = translate(producer, f"SPV_KHR_bfloat16{more}", body)
    assert run(module, Out("f4", 1), np.int32(259)).outputs[0][0] == 260


@pytest.mark.parametrize(("length", "kinds"), [(4, []), (3, ["out-of-bounds"] * 2)])
def test_a_variable_length_array(translate, producer, length, kinds):
    body = """%saved = call ptr @llvm.stacksave.p0()
        %array = alloca i32, i32 %x
        %p = getelementptr i32, ptr %array, i64 3
        store i32 %x, ptr %p
        %r = load i32, ptr %p
        call void @llvm.stackrestore.p0(ptr %saved)
        store i32 %r, ptr addrspace(1) %o"""
    rest = "declare ptr @llvm.stacksave.p0()\ndeclare void @llvm.stackrestore.p0(ptr)"
    module = translate(producer, "SPV_INTEL_variable_length_array", body, rest)
    ran = run(module, Out("i4", 1), np.int32(length))
    assert [finding.kind for finding in ran.findings] == kinds
    assert kinds or ran.outputs[0][0] == length


def test_a_function_pointer(translate, producer):
    body = """%slot = alloca ptr
        store ptr @twice, ptr %slot
        %f = load volatile ptr, ptr %slot
        %r = call spir_func i32 %f(i32 %x)
        store i32 %r, ptr addrspace(1) %o"""
    rest = "define spir_func i32 @twice(i32 %x) {\n%r = add i32 %x, %x\nret i32 %r\n}"
    module = translate(producer, "SPV_INTEL_function_pointers", body, rest)
    assert run(module, Out("i4", 1), np.int32(7)).outputs[0][0] == 14


def test_gather_and_scatter(translate):
    pointers, values = "<4 x ptr addrspace(1)>", "<4 x i32>"
    gather = f"{values} @llvm.masked.gather.v4i32.v4p1({pointers} %from, i32 4, <4 x i1> %mask"
    scatter = f"void @llvm.masked.scatter.v4i32.v4p1({values} %got, {pointers} %to, i32 4, <4 x i1>"
    body = f"""%one = insertelement {pointers} poison, ptr addrspace(1) %o, i32 0
        %all = shufflevector {pointers} %one, {pointers} poison, <4 x i32> zeroinitializer
        %from = getelementptr i32, {pointers} %all, <4 x i64> <i64 3, i64 2, i64 99, i64 0>
        %to = getelementptr i32, {pointers} %all, <4 x i64> <i64 4, i64 5, i64 6, i64 7>
        %mask = icmp ne {values} <i32 1, i32 1, i32 0, i32 1>, zeroinitializer
        %got = call {gather}, {values} <i32 -1, i32 -2, i32 -3, i32 -4>)
        call {scatter} <i1 true, i1 false, i1 true, i1 true>)"""
    data = np.arange(10, 18, dtype="i4")
    module = translate("translator", "SPV_INTEL_masked_gather_scatter", body)
    assert run(module, data, np.int32(0)).findings == []
    assert data.tolist() == [10, 11, 12, 13, 13, 15, -3, 10]


def test_bfloat16_arithmetic_is_refused_by_its_extensions_name(translate):
    body = """%b = load bfloat, ptr addrspace(1) %o
        %sum = fadd bfloat %b, %b
        store bfloat %sum, ptr addrspace(1) %o"""
    module = translate("translator", "SPV_KHR_bfloat16,+SPV_INTEL_bfloat16_arithmetic", body)
    with pytest.raises(spirvm.Unsupported, match="needs SPV_INTEL_bfloat16_arithmetic"):
        run(module, np.zeros(1, np.uint16), np.int32(0))
