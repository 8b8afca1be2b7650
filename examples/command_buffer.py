"""Records a launch on unified shared memory once, and runs it with three values of an argument."""

from pathlib import Path

import numpy as np

from spirvm import cl

[device] = cl.clGetDeviceIDs(None)
context = cl.clCreateContext(None, [device])
queue = cl.clCreateCommandQueueWithProperties(context, device)
program = cl.clCreateProgramWithIL(context, Path(__file__).with_name("saxpy.spv").read_bytes())
cl.clBuildProgram(program)
kernel = cl.clCreateKernel(program, "saxpy")

x, y = (cl.clSharedMemAllocINTEL(context, device, None, 16).view(np.float32) for _ in range(2))
x[:], y[:] = [0, 1, 2, 3], 0
cl.clSetKernelArgMemPointerINTEL(kernel, 1, x)
cl.clSetKernelArgMemPointerINTEL(kernel, 2, y)

mutable = {cl.CL_COMMAND_BUFFER_FLAGS_KHR: cl.CL_COMMAND_BUFFER_MUTABLE_KHR}
commands = cl.clCreateCommandBufferKHR([queue], mutable)
_, launch = cl.clCommandNDRangeKernelKHR(commands, None, None, kernel, None, (4,), None)
cl.clFinalizeCommandBufferKHR(commands)

for a in np.float32([1, 10, 100]):
    cl.clUpdateMutableCommandsKHR(commands, [{"command": launch, "arg_list": {0: a}}])
    cl.clEnqueueCommandBufferKHR(None, commands)
cl.clFinish(queue)
print(y)  # [  0. 111. 222. 333.]
