/* A C host for the ICD's tests: `host SCENARIO MODULE`. A failed CHECK ends it with status 1. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_gl.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)))
#define OK(call) CHECK((call) == CL_SUCCESS)

static const char *module;
static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_int status;
static char heard[4096];
static int times_heard;

static void CL_CALLBACK notify(const char *text, const void *more, size_t size, void *user) {
    snprintf(user, sizeof heard, "%s", text);
    times_heard++;
}

static void open_device(void) {
    static char il[1 << 16];
    size_t size = fread(il, 1, sizeof il, fopen(module, "rb"));
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, notify, heard, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithIL(context, il, size, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
}

static cl_mem buffer_of(void *value) {
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4, value, NULL);
}

static cl_event launch(const char *name, cl_mem buffer, size_t items) {
    cl_event event;
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
    OK(clReleaseKernel(kernel));
    return event;
}

static int first_int(cl_mem buffer) {
    int value;
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &value, 0, NULL, NULL));
    return value;
}

static void await_status(cl_event event, cl_int wanted) {
    for (cl_int now = CL_QUEUED; now > wanted; usleep(1000))
        OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof now, &now, NULL));
}

static void CL_CALLBACK on_event(cl_event event, cl_int code, void *user) { *(int *)user = code; }
static void CL_CALLBACK on_death(cl_mem memory, void *user) { *(cl_mem *)user = memory; }

static void handles(void) {
    open_device();
    int zero = 0;
    size_t size = 0;
    cl_mem buffer = buffer_of(&zero), dead = NULL;
    OK(clSetMemObjectDestructorCallback(buffer, on_death, &dead));
    OK(clReleaseMemObject(buffer));
    CHECK(dead == buffer && buffer_of(&zero) != buffer);
    CHECK(clReleaseMemObject(buffer) == CL_INVALID_MEM_OBJECT);
    CHECK(clEnqueueReadBuffer(queue, buffer, 1, 0, 4, &zero, 0, 0, 0) == CL_INVALID_MEM_OBJECT);
    CHECK(strstr(heard, "clEnqueueReadBuffer") && strstr(heard, "released"));
    CHECK(clEnqueueReadBuffer(queue, NULL, 1, 0, 4, &zero, 0, 0, 0) == CL_INVALID_MEM_OBJECT);
    CHECK(clFinish((cl_command_queue)context) == CL_INVALID_COMMAND_QUEUE);

    buffer = buffer_of(&zero);
    CHECK(clEnqueueReadBuffer(queue, buffer, 1, 0, 4, NULL, 0, 0, 0) == CL_INVALID_VALUE);
    CHECK(clEnqueueReadBuffer(queue, buffer, 1, 0, -1, &zero, 0, 0, 0) == CL_INVALID_VALUE);
    CHECK(clEnqueueMarkerWithWaitList(queue, 1, NULL, NULL) == CL_INVALID_EVENT_WAIT_LIST);
    CHECK(clGetMemObjectInfo(buffer, CL_MEM_SIZE, 4, &size, NULL) == CL_INVALID_VALUE);
    OK(clGetDeviceInfo(device, CL_DEVICE_NAME, 0, NULL, &size));
    CHECK(size == sizeof "spirvm");
    CHECK(!clCreateBuffer(context, 0, 0, NULL, &status) && status == CL_INVALID_BUFFER_SIZE);
    CHECK(!clCreateFromGLBuffer(context, 0, 1, &status) && status == CL_INVALID_OPERATION);
    CHECK(!clSVMAlloc(context, 0, 0, 0));

    cl_kernel kernel = clCreateKernel(program, "increment", NULL);
    CHECK(clSetKernelArg(kernel, 0, 4, &buffer) == CL_INVALID_ARG_SIZE);
    OK(clSetKernelArg(kernel, 0, sizeof buffer, NULL));
    cl_int (*suggest)(cl_command_queue, cl_kernel, cl_uint, size_t *, size_t *, size_t *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clGetKernelSuggestedLocalWorkSizeKHR");
    size_t global[] = {6, 5}, local[] = {0, 0, 77};
    OK(suggest(queue, kernel, 2, NULL, global, local));
    CHECK(6 % local[0] == 0 && 5 % local[1] == 0 && local[2] == 77);
    cl_int (*set_info)(cl_kernel, cl_uint, size_t, const void *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clSetKernelExecInfoCODEPLAY");
    CHECK(set_info(kernel, 1, 4, &zero) == CL_INVALID_VALUE);
    CHECK(!clGetExtensionFunctionAddressForPlatform(platform, "clNoSuchFunction"));
    /* The loader dispatches on any of our handles. */
    CHECK(!clGetExtensionFunctionAddressForPlatform((cl_platform_id)device, "clHostMemAllocINTEL"));

    /* An object that the host has released lives on for its children. */
    cl_program parent;
    OK(clReleaseProgram(program));
    OK(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof parent, &parent, NULL));
    OK(clGetProgramInfo(parent, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(parent, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_int loaded = 1;
    program = clCreateProgramWithBinary(context, 1, &device, &size, (void *)&binary, &loaded, NULL);
    CHECK(program && loaded == CL_SUCCESS);

    volatile int code = 1;
    cl_event gate = clCreateUserEvent(context, NULL);
    OK(clSetEventCallback(gate, CL_COMPLETE, on_event, (void *)&code));
    OK(clSetUserEventStatus(gate, -42));
    while (code == 1)
        usleep(1000);
    CHECK(code == -42);
}

static void *count_up(void *buffer) {
    for (int i = 0; i < 50; i++) {
        cl_event event = launch("increment", buffer, 1);
        if (i % 2)
            OK(clWaitForEvents(1, &event));
        OK(clReleaseEvent(event));
    }
    return NULL;
}

static void threads(void) {
    open_device();
    pthread_t threads[4];
    cl_mem buffer = buffer_of(&(int){0});
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, count_up, buffer);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    CHECK(first_int(buffer) == 200);
    if (!fork())
        exit(0);
    CHECK(wait(&status) > 0 && status == 0);
}

static void on_signal(int number) {}

static void state(void) {
    struct sigaction before[32], after;
    sigset_t mask;
    signal(SIGTERM, on_signal);
    for (int number = 1; number < 32; number++)
        sigaction(number, NULL, &before[number]);
    fesetround(FE_UPWARD);
    open_device();

    /* 1 + 2^-30 rounds to 1 on the device, whatever the host's rounding mode. */
    cl_mem buffer = buffer_of(&(float){0x1p-30f});
    await_status(launch("add_one", buffer, 1), CL_COMPLETE);
    CHECK(first_int(buffer) == 0x3F800000);
    buffer = buffer_of(&(float){0x1p-30f});
    launch("add_one", buffer, 1);
    CHECK(first_int(buffer) == 0x3F800000 && fegetround() == FE_UPWARD);

    printf("before\n");
    launch("say", buffer_of(&(int){7}), 1);
    OK(clFinish(queue));
    printf("after\n");

    for (int number = 1; number < 32; number++) {
        sigaction(number, NULL, &after);
        CHECK(after.sa_handler == before[number].sa_handler);
    }
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    CHECK(!sigismember(&mask, SIGINT) && !strcmp(setlocale(LC_ALL, NULL), "C"));
}

static void leave_work(void) {
    open_device();
    int value;
    cl_mem buffer = buffer_of(&(int){0});
    cl_event spinning = launch("spin", buffer, 1);
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, &value, 0, NULL, NULL));
    OK(clFlush(queue));
    await_status(spinning, CL_RUNNING);
}

static int has_llvm(void) {
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    int found = 0;
    while (!found && fgets(line, sizeof line, maps))
        found = strstr(line, "libllvmlite") != NULL;
    fclose(maps);
    return found;
}

static void leave_compiling(void) {
    leave_work();
    while (!has_llvm())
        usleep(1000);
    usleep(atoi(getenv("PAUSE")));
}

static void *fork_and_go_on(void *unused) {
    int ending;
    if (!fork()) {
        alarm(60);
        CHECK(clFinish(queue) == CL_OUT_OF_RESOURCES);
        cl_mem buffer = buffer_of(&(int){4});
        await_status(launch("increment", buffer, 1), CL_COMPLETE);
        exit(first_int(buffer));
    }
    CHECK(wait(&ending) > 0 && WIFEXITED(ending) && WEXITSTATUS(ending) == 5);
    return NULL;
}

static void fork_at_work(void) {
    pthread_t thread;
    leave_work();
    usleep(100000); /* the worker then holds Python's lock nearly all the time */
    fork_and_go_on(NULL);
    pthread_create(&thread, NULL, fork_and_go_on, NULL);
    pthread_join(thread, NULL);
}

static cl_mem late_buffer;

static void read_late(void) {
    await_status(launch("increment", late_buffer, 1), CL_COMPLETE);
    printf("%d\n", first_int(late_buffer));
}

static void exit_handler(void) {
    atexit(read_late); /* so it runs after the driver's own */
    open_device();
    late_buffer = buffer_of(&(int){0});
    for (int i = 0; i < 20; i++)
        launch("increment", late_buffer, 1);
}

static void findings(void) {
    open_device();
    for (int i = 0; i < 3; i++) {
        cl_event event = launch("increment", buffer_of(&(int){0}), 2);
        printf("%d ", clWaitForEvents(1, &event));
    }
    printf("heard %d\n", times_heard);
}

int main(int argc, char **argv) {
#define SCENARIO(name) \
    if (!strcmp(argv[1], #name)) \
        return name(), 0;
    module = argv[2];
    SCENARIO(handles) SCENARIO(threads) SCENARIO(state) SCENARIO(leave_work)
    SCENARIO(fork_at_work) SCENARIO(exit_handler) SCENARIO(findings)
    SCENARIO(leave_compiling)
    return 2;
}
