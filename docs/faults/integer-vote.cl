// Fails with: backend -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    out[g] = any((int2)(in[g], in[g + 1]));
}
