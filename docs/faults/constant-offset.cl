// Fails with: backend -O0, translator -O0
constant int C[3] = {1, 2, 3};
constant int *constant P = C + 1;
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    out[g] = *P;
}
