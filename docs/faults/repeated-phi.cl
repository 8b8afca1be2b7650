// Fails with: translator -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    ulong r = 0;
    switch ((int)in[g]) { case 0: case 2: case 3: r = 1; }
    ulong b = r;
    for (int i = 0; i < 4; i++) {
        if (((b != i) ^ i) & 1) continue;
        if (i == 2) break;
        r += 1;
    }
    out[g] = r;
}
