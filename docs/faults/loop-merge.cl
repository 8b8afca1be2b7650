// Fails with: translator -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    ulong h = 1;
    _Pragma("nounroll") for (int i = 0; i != (in[g] & 7); i++) h = h * 31 + i;
    out[g] = h;
}
