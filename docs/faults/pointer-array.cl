// Fails with: backend -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    int x = 7;
    int *q[5] = {0};
    q[in[g] & 3] = &x;
    out[g] = q[1] ? *q[1] : 3;
}
