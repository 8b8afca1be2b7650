// Fails with: backend -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    uchar p = ~(int)in[g];
    ulong r = 0;
    for (int i = 0; i < 8; i++) r = r << 1 | (p >> i & 1);
    out[g] = r;
}
