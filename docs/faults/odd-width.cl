// Fails with: backend -O2, translator -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    ulong s = 0;
    for (ulong i = 0, n = in[g] & 15; i < n; i++) s += i;
    out[g] = s;
}
