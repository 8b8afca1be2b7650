// Fails with: translator -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    int x = in[g] | 1 << 30, sum;
    bool overflows = __builtin_add_overflow(x, x, &sum);
    out[g] = sum ^ overflows;
}
