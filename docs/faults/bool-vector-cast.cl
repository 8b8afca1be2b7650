// Fails with: translator -O2
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    uint8 x = convert_uint8(vload8(g & 7, in));
    int8 above = x > 5;
    out[g] = (above.s0 | above.s1 | above.s2 | above.s3 | above.s4 | above.s5 | above.s6 | above.s7) != 0;
}
