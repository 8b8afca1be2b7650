// Fails with: backend -O0
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    ushort4 t[2] = {(ushort4)(0x3c00), (ushort4)(0x4000)};
    out[g] = vloada_half3(1, (private half *)t).x;
}
