// Fails with: backend -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    ushort s = 0;
    for (uchar i = 0, n = in[g]; i < n; i++) s += i;
    out[g] = s;
}
