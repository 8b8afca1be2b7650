// Fails with: backend -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    uchar b = in[g];
    out[g] = (char)g * (uchar)(long)b;
}
