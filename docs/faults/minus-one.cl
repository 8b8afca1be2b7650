// Fails with: backend -O2, translator -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    float x = (float)(in[g] > 3 ? -1 : 0);
    out[g] = as_uint(x);
}
