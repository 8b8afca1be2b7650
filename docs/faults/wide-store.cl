// Fails with: backend -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    ushort t[2] = {1, 2};
    t[0] = (uchar)(in[g] > 3);
    out[g] = t[1];
}
