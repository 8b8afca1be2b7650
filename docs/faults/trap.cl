// Fails with: backend -O0, translator -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    if (in[g] == 7) __builtin_trap();
    out[g] = 1;
}
