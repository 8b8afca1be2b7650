// Fails with: backend -O0, translator -O0
global int G;
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    int x = 0;
    void *p = &G;
    out[g] = &x == p;
}
