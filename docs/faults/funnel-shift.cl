// Fails with: backend -O2, translator -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    uint x = in[g], n = in[g + 1] & 31;
    out[g] = x << n | x >> (-n & 31);
}
