"""Modules of any size, in several shapes. Each has a kernel `k` of one buffer of words."""

HEAD = """OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
%void = OpTypeVoid
%bool = OpTypeBool
%u32 = OpTypeInt 32 0
%one = OpConstant %u32 1
%global = OpTypePointer CrossWorkgroup %u32
%private = OpTypePointer Function %u32
%unary = OpTypeFunction %u32 %u32
%kernel = OpTypeFunction %void %global
"""


def module(body, result, declarations="", variables=""):
    """`body` computes `result` from %x0, in or after the block %b0."""
    return f"""{HEAD}{declarations}
%k = OpFunction %void None %kernel
%p = OpFunctionParameter %global
%b0 = OpLabel
{variables}
%x0 = OpLoad %u32 %p
{body}
OpStore %p {result}
OpReturn
OpFunctionEnd"""


def repeated(template, count):
    return "\n".join(template.format(i=i, j=i + 1) for i in range(count))


def function(body):
    """A template for %f{j}, which returns %r{j} given %a{j}."""
    head = "%f{j} = OpFunction %u32 None %unary\n%a{j} = OpFunctionParameter %u32\n%e{j} = OpLabel"
    return f"{head}\n{body}\nOpReturnValue %r{{j}}\nOpFunctionEnd"


# Each of these adds `count` to the buffer's first word.


def straight(count):
    return module(repeated("%x{j} = OpIAdd %u32 %x{i} %one", count), f"%x{count}")


def branches(count):
    step = """%c{i} = OpUGreaterThanEqual %bool %x{i} %x0
OpBranchConditional %c{i} %t{i} %b{j}
%t{i} = OpLabel
%y{i} = OpIAdd %u32 %x{i} %one
OpBranch %b{j}
%b{j} = OpLabel
%x{j} = OpPhi %u32 %y{i} %t{i} %x{i} %b{i}"""
    return module(repeated(step, count), f"%x{count}")


def loops(count):
    step = """OpBranch %b{j}
%b{j} = OpLabel
%y{i} = OpPhi %u32 %x{i} %l{i} %x{j} %b{j}
%x{j} = OpIAdd %u32 %y{i} %one
%c{i} = OpIEqual %bool %x{j} %x{i}
OpBranchConditional %c{i} %b{j} %l{j}
%l{j} = OpLabel"""
    return module("OpBranch %l0\n%l0 = OpLabel\n" + repeated(step, count), f"%x{count}")


def variables(count):
    """As -O0 writes it: every value goes through a variable of its own."""
    step = """OpStore %v{i} %x{i}
%c{i} = OpUGreaterThanEqual %bool %x{i} %x0
OpBranchConditional %c{i} %t{i} %b{j}
%t{i} = OpLabel
%y{i} = OpLoad %u32 %v{i}
%z{i} = OpIAdd %u32 %y{i} %one
OpStore %v{i} %z{i}
OpBranch %b{j}
%b{j} = OpLabel
%x{j} = OpLoad %u32 %v{i}"""
    declared = repeated("%v{i} = OpVariable %private Function", count)
    return module(repeated(step, count), f"%x{count}", variables=declared)


def calls(count):
    functions = repeated(function("%r{j} = OpIAdd %u32 %a{j} %one"), count)
    body = repeated("%x{j} = OpFunctionCall %u32 %f{j} %x{i}", count)
    return module(body, f"%x{count}", functions)


def memory(count):
    step = """%q{i} = OpInBoundsPtrAccessChain %global %p %zero
OpStore %q{i} %x{i}
%y{i} = OpLoad %u32 %q{i}
%x{j} = OpIAdd %u32 %y{i} %one"""
    return module(repeated(step, count), f"%x{count}", "%zero = OpConstant %u32 0")


def barriers(count):
    """Each in a loop of its own."""
    text = loops(count).replace("\n%c", "\nOpControlBarrier %two %two %zero\n%c")
    return text.replace("%one =", "%zero = OpConstant %u32 0\n%two = OpConstant %u32 2\n%one =")


def lasting(count):
    """Branches whose values are all used at the end."""
    uses = repeated("%s{i} = OpIAdd %u32 %x{i} %one", count)
    return branches(count).replace("OpStore %p", f"{uses}\nOpStore %p")


SHAPES = {
    shape.__name__: shape
    for shape in (straight, branches, loops, variables, calls, memory, barriers, lasting)
}


def steps_for(shape, instructions):
    return instructions // (shape(2).count("\n") - shape(1).count("\n"))
