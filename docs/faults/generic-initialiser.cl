// Fails with: backend -O0, translator -O0
global int G = 3;
int *P = &G;
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    out[g] = *P;
}
