"""A program's life: what a build plans, what its log says, and what runs at its end."""

import json

import numpy as np
import pytest

import spirvm
from spirvm import cl
from spirvm.engine import executable
from tests.support import Out, assemble, compile_cl, run, spirvm_command

LIFE = """OpCapability Addresses
    OpCapability Kernel
    OpCapability Int8
    %std = OpExtInstImport "OpenCL.std"
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %first "first" %n
    OpEntryPoint Kernel %k "k" %n
    OpEntryPoint Kernel %last "last" %n %text
    OpExecutionMode %first Initializer
    OpExecutionMode %last Finalizer
    %void = OpTypeVoid
    %char = OpTypeInt 8 0
    %int = OpTypeInt 32 0
    %zero = OpConstant %int 0
    %three = OpConstant %int 3
    %five = OpConstant %int 5
    %percent = OpConstant %char 37
    %d = OpConstant %char 100
    %end = OpConstant %char 0
    %string = OpTypeArray %char %three
    %format = OpConstantComposite %string %percent %d %end
    %to_string = OpTypePointer UniformConstant %string
    %to_char = OpTypePointer UniformConstant %char
    %to_int = OpTypePointer CrossWorkgroup %int
    %text = OpVariable %to_string UniformConstant %format
    %n = OpVariable %to_int CrossWorkgroup %zero
    %signature = OpTypeFunction %void
    %first = OpFunction %void None %signature
    %1 = OpLabel
    OpStore %n %five
    OpReturn
    OpFunctionEnd
    %k = OpFunction %void None %signature
    %2 = OpLabel
    %old = OpLoad %int %n
    %new = OpIMul %int %old %three
    OpStore %n %new
    OpReturn
    OpFunctionEnd
    %last = OpFunction %void None %signature
    %3 = OpLabel
    %at = OpPtrAccessChain %to_int %n %INDEX
    %value = OpLoad %int %at
    %start = OpBitcast %to_char %text
    %status = OpExtInst %int %std printf %start %value
    OpReturn
    OpFunctionEnd"""


def life(index="zero"):
    return assemble(LIFE.replace("INDEX", index))


def built(module):
    [device] = cl.clGetDeviceIDs(None)
    context = cl.clCreateContext(None, [device])
    cl.clBuildProgram(program := cl.clCreateProgramWithIL(context, module))
    return program, cl.clCreateCommandQueueWithProperties(context, device)


def test_finalizers_wait_for_the_release_and_the_last_launch(capsys):
    program, queue = built(life())
    kernel, gate = cl.clCreateKernel(program, "k"), cl.clCreateUserEvent(queue.context)
    cl.clEnqueueTask(queue, kernel, [gate])
    cl.clReleaseKernel(kernel)
    cl.clReleaseProgram(program)
    assert capsys.readouterr().out == ""
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    cl.clFinish(queue)
    assert capsys.readouterr().out == "15"


def test_each_build_is_finalized_once_and_its_findings_are_told(capsys):
    program, _ = built(life())
    cl.clBuildProgram(program)
    assert capsys.readouterr().out == "5"
    cl.clReleaseProgram(program)
    assert capsys.readouterr().out == "5"
    cl.clReleaseProgram(built(life("three"))[0])
    assert "error[out-of-bounds]: kernel 'last'" in capsys.readouterr().err


def test_the_short_form_finalizes_a_program_that_is_dropped(capsys):
    program = spirvm.load(life())
    assert [program.run("k", global_size=1).printed for _ in range(2)] == ["", ""]
    del program
    assert capsys.readouterr().out == "45"


@pytest.mark.parametrize(("index", "status", "printed"), [("zero", 0, "15"), ("three", 3, "0")])
def test_a_command_reports_the_finalizers_with_its_launch(tmp_path, index, status, printed):
    (path := tmp_path / "k.spv").write_bytes(life(index))
    done = spirvm_command("run", path, "--global", 1, "--json")
    assert (done.exit_code, json.loads(done.stdout)["printed"]) == (status, printed)


def test_a_kernel_is_planned_when_it_is_needed_and_the_log_tells_all(monkeypatch):
    planned, prepare = [], executable.prepare
    monkeypatch.setattr(executable, "prepare", lambda m, k: planned.append(k.name) or prepare(m, k))
    source = "".join(f"kernel void {name}(global int *x) {{ *x = 1; }}" for name in "abc")
    program, queue = built(compile_cl(source + "int gone(); kernel void d() { gone(); }"))
    cl.clCreateKernel(program, "c")
    assert planned == ["a", "c"]
    assert "gone" in cl.clGetProgramBuildInfo(program, queue.device, cl.CL_PROGRAM_BUILD_LOG)
    assert cl.clGetProgramInfo(program, cl.CL_PROGRAM_KERNEL_NAMES) == "a;b;c"
    assert planned == ["a", "c", "b", "d"]


BIG = """kernel void k(global int *x) {
    volatile int big[4000000];
    big[get_global_id(0)] = x[get_global_id(0)] = get_local_size(0) * get_local_size(1);
}"""


@pytest.mark.parametrize(("items", "group"), [((24, 1), 12), ((4, 5), 4)])
def test_the_chosen_work_group_fits_its_memory(items, group):
    """Sixteen of these work-items fill the 256 MiB that a work-group may have."""
    [sizes] = run(BIG, Out(np.int32, items[0]), items=items, checks="none").outputs
    assert set(sizes) == {group}


def test_a_kernel_says_how_large_a_work_group_fits():
    kernel = cl.clCreateKernel(built(compile_cl(BIG))[0], "k")
    assert cl.clGetKernelWorkGroupInfo(kernel, None, cl.CL_KERNEL_WORK_GROUP_SIZE) == 16


def test_the_chosen_work_group_has_the_required_sub_groups_and_is_uniform():
    text = LIFE.replace("INDEX", "zero").replace("Int8", "Int8 OpCapability SubgroupDispatch")
    text = text.replace("%last Finalizer", "%k SubgroupsPerWorkgroup 2")
    program, queue = built(assemble(text))
    cl.clBuildProgram(program, None, "-cl-uniform-work-group-size")
    kernel = cl.clCreateKernel(program, "k")
    assert cl.clGetKernelSuggestedLocalWorkSize(queue, kernel, None, (100,)) == (50,)


SHARED = """OpCapability Addresses
    OpCapability Kernel
    OpCapability Int64
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %k "k" %id %tile
    OpDecorate %id BuiltIn GlobalLinearId
    %void = OpTypeVoid
    %int = OpTypeInt 32 0
    %long = OpTypeInt 64 0
    %one = OpConstant %int 1
    %two = OpConstant %int 2
    %pair = OpTypeArray %int %two
    %numbers = OpConstantComposite %pair %one %two
    %null = OpConstantNull %pair
    %undefined = OpUndef %pair
    %to_id = OpTypePointer Input %long
    %to_pair = OpTypePointer Workgroup %pair
    %to_local = OpTypePointer Workgroup %int
    %to_out = OpTypePointer CrossWorkgroup %int
    %id = OpVariable %to_id Input
    %tile = OpVariable %to_pair Workgroup INITIALIZER
    %signature = OpTypeFunction %void %to_out
    %k = OpFunction %void None %signature
    %out = OpFunctionParameter %to_out
    %entry = OpLabel
    %second = OpAccessChain %to_local %tile %one
    %old = OpLoad %int %second
    %new = OpIAdd %int %old %one
    OpStore %second %new
    %index = OpLoad %long %id
    %mine = OpPtrAccessChain %to_out %out %index
    OpStore %mine %new
    OpReturn
    OpFunctionEnd"""


@pytest.mark.parametrize(("initializer", "wanted"), [("%numbers", 3), ("%null", 1)])
def test_each_work_group_starts_with_a_variables_initializer(initializer, wanted):
    program = spirvm.load(assemble(SHARED.replace("INITIALIZER", initializer)))
    for seed in 0, 1:
        program.run("k", out := np.zeros(3, "i4"), global_size=3, local_size=1, seed=seed)
        assert out.tolist() == [wanted] * 3


@pytest.mark.parametrize("initializer", ["", "%undefined"])
def test_a_work_groups_variable_has_no_value_otherwise(initializer):
    ran = run(SHARED.replace("INITIALIZER", initializer), Out(np.int32, 1))
    assert [finding.kind for finding in ran.findings] == ["uninitialized"]


def test_a_local_struct_of_opencl_c_starts_with_no_value(producer):
    source = """typedef struct { int a; float b[2]; } S;
        kernel void k(global int *x) { local S s; if (*x) s.a = 1; if (s.a) *x = 1; }"""
    ran = run(source, Out(np.int32, 1), producer=producer)
    assert [finding.kind for finding in ran.findings] == ["uninitialized"]


def test_a_generated_work_group_fits_too(tmp_path):
    (path := tmp_path / "k.spv").write_bytes(compile_cl(BIG))
    done = spirvm_command("run", path, "--checks", "none")
    assert (done.exit_code, "--local 16 " in done.stderr) == (0, True)
