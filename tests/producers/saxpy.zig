const gpu = @import("std").gpu;

export fn saxpy(y: [*]addrspace(.global) f32, x: [*]addrspace(.global) const f32, a: f32) callconv(.spirv_kernel) void {
    const i = gpu.global_invocation_id[0];
    y[i] = a * x[i] + y[i];
}
