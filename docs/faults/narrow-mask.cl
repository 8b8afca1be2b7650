// Fails with: backend -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    char p = 0, q = 0;
    for (int i = -(int)(short)in[g] & 7; i > 0; i--) {
        char t = p;
        p = q;
        q = t ^ i;
    }
    out[g] = p;
}
