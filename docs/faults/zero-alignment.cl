// Fails with: translator -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    uchar none = 0;
    long p = 1;
    private long *s = -none ? &p : 0;
    long *t = s;
    out[g] = t ? *t : 1;
}
