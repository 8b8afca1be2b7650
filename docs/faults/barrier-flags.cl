// Fails with: backend -O0, translator -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    local ulong t[8];
    t[g & 7] = in[g];
    barrier(in[0] == 7 ? CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE : CLK_LOCAL_MEM_FENCE);
    out[g] = t[7 - (g & 7)];
}
