// Fails with: backend -O0, translator -O0
constant int C[3] = {1, 2, 3}, D[3] = {4};
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    constant int *t[2] = {C, D};
    out[g] = *t[in[g] & 1];
}
