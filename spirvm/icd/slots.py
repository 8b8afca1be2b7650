"""The layout of the loader's dispatch table, and what a slot with no entry point answers."""

from spirvm.runtime import constants as c

DISPATCH_TABLE = """
clGetPlatformIDs clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo clCreateContext
clCreateContextFromType clRetainContext clReleaseContext clGetContextInfo clCreateCommandQueue
clRetainCommandQueue clReleaseCommandQueue clGetCommandQueueInfo clSetCommandQueueProperty
clCreateBuffer clCreateImage2D clCreateImage3D clRetainMemObject clReleaseMemObject
clGetSupportedImageFormats clGetMemObjectInfo clGetImageInfo clCreateSampler clRetainSampler
clReleaseSampler clGetSamplerInfo clCreateProgramWithSource clCreateProgramWithBinary
clRetainProgram clReleaseProgram clBuildProgram clUnloadCompiler clGetProgramInfo
clGetProgramBuildInfo clCreateKernel clCreateKernelsInProgram clRetainKernel clReleaseKernel
clSetKernelArg clGetKernelInfo clGetKernelWorkGroupInfo clWaitForEvents clGetEventInfo clRetainEvent
clReleaseEvent clGetEventProfilingInfo clFlush clFinish clEnqueueReadBuffer clEnqueueWriteBuffer
clEnqueueCopyBuffer clEnqueueReadImage clEnqueueWriteImage clEnqueueCopyImage
clEnqueueCopyImageToBuffer clEnqueueCopyBufferToImage clEnqueueMapBuffer clEnqueueMapImage
clEnqueueUnmapMemObject clEnqueueNDRangeKernel clEnqueueTask clEnqueueNativeKernel clEnqueueMarker
clEnqueueWaitForEvents clEnqueueBarrier clGetExtensionFunctionAddress clCreateFromGLBuffer
clCreateFromGLTexture2D clCreateFromGLTexture3D clCreateFromGLRenderbuffer clGetGLObjectInfo
clGetGLTextureInfo clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects clGetGLContextInfoKHR
clGetDeviceIDsFromD3D10KHR clCreateFromD3D10BufferKHR clCreateFromD3D10Texture2DKHR
clCreateFromD3D10Texture3DKHR clEnqueueAcquireD3D10ObjectsKHR clEnqueueReleaseD3D10ObjectsKHR
clSetEventCallback clCreateSubBuffer clSetMemObjectDestructorCallback clCreateUserEvent
clSetUserEventStatus clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueCopyBufferRect
clCreateSubDevicesEXT clRetainDeviceEXT clReleaseDeviceEXT clCreateEventFromGLsyncKHR
clCreateSubDevices clRetainDevice clReleaseDevice clCreateImage clCreateProgramWithBuiltInKernels
clCompileProgram clLinkProgram clUnloadPlatformCompiler clGetKernelArgInfo clEnqueueFillBuffer
clEnqueueFillImage clEnqueueMigrateMemObjects clEnqueueMarkerWithWaitList
clEnqueueBarrierWithWaitList clGetExtensionFunctionAddressForPlatform clCreateFromGLTexture
clGetDeviceIDsFromD3D11KHR clCreateFromD3D11BufferKHR clCreateFromD3D11Texture2DKHR
clCreateFromD3D11Texture3DKHR clCreateFromDX9MediaSurfaceKHR clEnqueueAcquireD3D11ObjectsKHR
clEnqueueReleaseD3D11ObjectsKHR clGetDeviceIDsFromDX9MediaAdapterKHR
clEnqueueAcquireDX9MediaSurfacesKHR clEnqueueReleaseDX9MediaSurfacesKHR clCreateFromEGLImageKHR
clEnqueueAcquireEGLObjectsKHR clEnqueueReleaseEGLObjectsKHR clCreateEventFromEGLSyncKHR
clCreateCommandQueueWithProperties clCreatePipe clGetPipeInfo clSVMAlloc clSVMFree clEnqueueSVMFree
clEnqueueSVMMemcpy clEnqueueSVMMemFill clEnqueueSVMMap clEnqueueSVMUnmap
clCreateSamplerWithProperties clSetKernelArgSVMPointer clSetKernelExecInfo
clGetKernelSubGroupInfoKHR clCloneKernel clCreateProgramWithIL clEnqueueSVMMigrateMem
clGetDeviceAndHostTimer clGetHostTimer clGetKernelSubGroupInfo clSetDefaultDeviceCommandQueue
clSetProgramReleaseCallback clSetProgramSpecializationConstant clCreateBufferWithProperties
clCreateImageWithProperties clSetContextDestructorCallback clGetKernelSuggestedLocalWorkSize
""".split()

# These return null, and store their error through the last of this many arguments.
ERRCODE_ARITY = {
    "clCreateFromGLBuffer": 4,
    "clCreateFromGLTexture2D": 6,
    "clCreateFromGLTexture3D": 6,
    "clCreateFromGLRenderbuffer": 4,
    "clCreateFromD3D10BufferKHR": 4,
    "clCreateFromD3D10Texture2DKHR": 5,
    "clCreateFromD3D10Texture3DKHR": 5,
    "clCreateEventFromGLsyncKHR": 3,
    "clCreateFromGLTexture": 6,
    "clCreateFromD3D11BufferKHR": 4,
    "clCreateFromD3D11Texture2DKHR": 5,
    "clCreateFromD3D11Texture3DKHR": 5,
    "clCreateFromDX9MediaSurfaceKHR": 6,
    "clCreateFromEGLImageKHR": 6,
    "clCreateEventFromEGLSyncKHR": 4,
    "clCreatePipe": 6,
}

# Hosts of cl_khr_semaphore look this up, although only external semaphores have a use for it.
FOUND_BUT_MISSING = ("clGetSemaphoreHandleForTypeKHR",)

# No object of the type can exist. Every other missing function is CL_INVALID_OPERATION.
MISSING_CODES = {
    "clGetPipeInfo": c.CL_INVALID_MEM_OBJECT,
}
