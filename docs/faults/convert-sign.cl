// Fails with: backend -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    out[g] = convert_int((char)in[g]);
}
