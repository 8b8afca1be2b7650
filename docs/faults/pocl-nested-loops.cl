// Fails with: PoCL 7.1, from translator -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    ulong r = 0;
    for (int m = in[g] & 3; m >= 0; m--)
        for (int i = 0; i < 4; i++) {
            if (in[g] & 128) continue;
            r = r * 7 + (i ^ m);
        }
    out[g] = r;
}
