// Fails with: translator -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    uint p = (uchar)in[g] + 1, q = 3;
    out[g] = __builtin_mul_overflow(p, q, &p);
}
