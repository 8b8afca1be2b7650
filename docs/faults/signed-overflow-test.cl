// Fails with: backend -O2, translator -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    int s = (char)in[g] + (char)in[g + 1];
    out[g] = (uint)(s + 128) > 255 ? 7 : (char)s;
}
