// Fails with: translator -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    int x = 7;
    int *p[2][5] = {{&x, &x}, {0, 0, 0, 0, 0}};
    out[g] = *p[0][in[g] & 1];
}
