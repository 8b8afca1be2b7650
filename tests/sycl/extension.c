/* Does in a Python host what dpnp and SYCL's runtime do. Python calls it with its lock held. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static void *memory;
static cl_int (*free_usm)(cl_context, void *);
static pthread_rwlock_t graph = PTHREAD_RWLOCK_INITIALIZER;
static sem_t locked;
static cl_int status = -1;

static void *host_task(void *unused) {
    pthread_rwlock_wrlock(&graph);
    sem_post(&locked);
    size_t size;
    status = clGetPlatformInfo(platform, CL_PLATFORM_NAME, 0, NULL, &size);
    pthread_rwlock_unlock(&graph);
    return unused;
}

int submit(void) {
    pthread_t thread;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    sem_init(&locked, 0, 0);
    pthread_create(&thread, NULL, host_task, NULL);
    sem_wait(&locked);
    pthread_rwlock_wrlock(&graph);
    pthread_rwlock_unlock(&graph);
    pthread_detach(thread);
    return status;
}

static void free_late(void) { printf("freed with %d\n", free_usm(context, memory)); }

void allocate(void) {
    void *(*allocate_usm)(cl_context, void *, size_t, cl_uint, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clHostMemAllocINTEL");
    free_usm = clGetExtensionFunctionAddressForPlatform(platform, "clMemBlockingFreeINTEL");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    memory = allocate_usm(context, NULL, 16, 0, NULL);
    atexit(free_late);
}
