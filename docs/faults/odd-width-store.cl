// Fails with: backend -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    uint d = in[g];
    long t[8] = {d}, u[8] = {1};
    __builtin_memcpy(t, u, 3);
    out[g] = t[d & 3];
}
