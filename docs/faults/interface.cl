// Fails with: translator -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    uchar t[8] = {0};
    t[1] = 5;
    out[g] = t[in[g] & 3] + (int)(char)in[g];
}
