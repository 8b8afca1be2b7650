// Fails with: backend -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    bool p = 0;
    for (int i = in[g] & 7; i > 0; i--) p = (p + i) & 1;
    out[g] = -p;
}
