// Fails with: backend -O2
global uchar2 X[16], Y[16], Z[16], R[16];
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    uchar2 r = X[g], y = Y[g], z = Z[g];
    r.s10 = y.s01;
    r.s0 = z.s1;
    R[g] = r;
}
