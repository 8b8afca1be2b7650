/* Like SYCL's runtime, it keeps its kernels until a destructor that runs after LLVM's. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;
static cl_mem buffer;

static void launch(const char *name) {
    kernel = clCreateKernel(program, name, NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    size_t global = 64;
    int first = 0;
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, NULL, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL);
    printf("%d\n", first);
}

static void at_exit(void) {
    clReleaseKernel(kernel);
    launch("twice");
    clReleaseKernel(kernel);
    clReleaseProgram(program);
}

int main(void) {
    static char il[1 << 16], zeros[256];
    size_t size = fread(il, 1, sizeof il, stdin);
    atexit(at_exit);
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    program = clCreateProgramWithIL(context, il, size, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
    launch("increment");
}
