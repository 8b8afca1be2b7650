// Fails with: backend -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    int x = 7;
    int *p[2][2] = {{&x, &x}, {&x, &x}};
    out[g] = *p[in[g] & 1][1];
}
