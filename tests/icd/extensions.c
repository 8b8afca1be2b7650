/* USM, a mutable command buffer and a semaphore from C: `extensions MODULE`. The system's headers
 * may hold other drafts of command buffers, so the functions are declared here. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) CHECK((call) == CL_SUCCESS)
#define FIND(result, name, ...)                                                            \
    result (*name)(__VA_ARGS__) = clGetExtensionFunctionAddressForPlatform(platform, #name); \
    CHECK(name)
#define HEAD void *, cl_command_queue, const cl_ulong *
#define POINTS cl_uint, const cl_uint *, cl_uint *, void **
#define EVENTS cl_uint, const cl_event *, cl_event *

enum { FLAGS = 0x1293, MUTABLE = 2, GLOBAL_SIZE = 0x12A6, INVALID_MUTABLE_COMMAND = -1141 };
enum { ALLOC_SIZE = 0x419C, INDIRECT_DEVICE = 0x4201, SEMAPHORE_TYPE = 0x203D, DEVICES = 0x2053 };

struct item {
    cl_uint key;
    size_t size;
    const void *value;
};

struct config {
    void *command;
    cl_uint args, svm_args, exec_infos, work_dim;
    const struct item *arg_list, *svm_list, *exec_info_list;
    const size_t *offset, *global, *local;
};

int main(int argc, char **argv) {
    static char il[1 << 16];
    size_t size = fread(il, 1, sizeof il, fopen(argv[1], "rb"));
    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_command_queue other = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithIL(context, il, size, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "increment", NULL);

    FIND(void *, clDeviceMemAllocINTEL, cl_context, cl_device_id, void *, size_t, cl_uint, cl_int *);
    FIND(cl_int, clGetMemAllocInfoINTEL, cl_context, void *, cl_uint, size_t, void *, size_t *);
    FIND(cl_int, clSetKernelArgMemPointerINTEL, cl_kernel, cl_uint, void *);
    FIND(cl_int, clSetKernelExecInfoCODEPLAY, cl_kernel, cl_uint, size_t, void *);
    FIND(cl_int, clEnqueueMemcpyINTEL, cl_command_queue, cl_bool, void *, void *, size_t, EVENTS);
    FIND(cl_int, clMemFreeINTEL, cl_context, void *);
    FIND(void *, clCreateCommandBufferKHR, cl_uint, cl_command_queue *, cl_ulong *, cl_int *);
    FIND(cl_int, clCommandSVMMemFillKHR, HEAD, void *, void *, size_t, size_t, POINTS);
    FIND(cl_int, clCommandNDRangeKernelKHR, HEAD, cl_kernel, cl_uint, size_t *, size_t *, size_t *,
         POINTS);
    FIND(cl_int, clFinalizeCommandBufferKHR, void *);
    FIND(cl_int, clUpdateMutableCommandsKHR, void *, cl_uint, cl_uint *, struct config **);
    FIND(cl_int, clGetMutableCommandInfoKHR, void *, cl_uint, size_t, void *, size_t *);
    FIND(cl_int, clEnqueueCommandBufferKHR, cl_uint, cl_command_queue *, void *, EVENTS);
    FIND(cl_int, clReleaseCommandBufferKHR, void *);
    FIND(void *, clCreateSemaphoreWithPropertiesKHR, cl_context, cl_ulong *, cl_int *);
    FIND(cl_int, clEnqueueWaitSemaphoresKHR, cl_command_queue, cl_uint, void **, void *, EVENTS);
    FIND(cl_int, clEnqueueSignalSemaphoresKHR, cl_command_queue, cl_uint, void **, void *, EVENTS);

    int *data = clDeviceMemAllocINTEL(context, device, NULL, 16, 0, &status), out[4];
    OK(status);
    OK(clGetMemAllocInfoINTEL(context, data + 1, ALLOC_SIZE, sizeof size, &size, NULL));
    CHECK(size == 16);
    OK(clSetKernelArgMemPointerINTEL(kernel, 0, data));
    OK(clSetKernelExecInfoCODEPLAY(kernel, INDIRECT_DEVICE, 4, &(cl_bool){CL_TRUE}));

    void *launch, *commands = clCreateCommandBufferKHR(1, &queue, (cl_ulong[]){FLAGS, MUTABLE, 0}, 0);
    cl_uint filled;
    OK(clCommandSVMMemFillKHR(commands, NULL, NULL, data, &(int){5}, 4, 16, 0, NULL, &filled, NULL));
    OK(clCommandNDRangeKernelKHR(commands, NULL, NULL, kernel, 1, NULL, &(size_t){1}, NULL, 1,
                                 &filled, NULL, &launch));
    OK(clReleaseKernel(kernel));
    OK(clFinalizeCommandBufferKHR(commands));
    struct config update = {
        .command = launch,
        .svm_args = 1,
        .svm_list = &(struct item){0, 0, data + 1},
        .exec_infos = 1,
        .exec_info_list = &(struct item){INDIRECT_DEVICE, 4, &(cl_bool){CL_FALSE}},
        .global = &(size_t){2},
    };
    OK(clUpdateMutableCommandsKHR(commands, 1, &(cl_uint){0}, &(struct config *){&update}));
    OK(clGetMutableCommandInfoKHR(launch, GLOBAL_SIZE, sizeof size, &size, NULL));
    CHECK(size == 2);

    cl_ulong binary[] = {DEVICES, (cl_ulong)device, 0, SEMAPHORE_TYPE, 1, 0};
    void *semaphore = clCreateSemaphoreWithPropertiesKHR(context, binary, NULL);
    OK(clEnqueueWaitSemaphoresKHR(other, 1, &semaphore, NULL, 0, NULL, NULL));
    OK(clEnqueueCommandBufferKHR(0, NULL, commands, 0, NULL, NULL));
    OK(clEnqueueSignalSemaphoresKHR(queue, 1, &semaphore, NULL, 0, NULL, NULL));
    OK(clReleaseCommandBufferKHR(commands));
    OK(clEnqueueMemcpyINTEL(other, CL_TRUE, out, data, 16, 0, NULL, NULL));
    OK(clMemFreeINTEL(context, data));
    CHECK(clGetMutableCommandInfoKHR(launch, GLOBAL_SIZE, 0, NULL, NULL) == INVALID_MUTABLE_COMMAND);
    printf("%d %d %d %d\n", out[0], out[1], out[2], out[3]);
}
