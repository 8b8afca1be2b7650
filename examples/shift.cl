// Wrong on purpose: it needs barrier(CLK_LOCAL_MEM_FENCE) between the write and the read.
kernel void shift(global int *out, local int *tile) {
    size_t i = get_local_id(0);
    tile[i] = i;
    out[i] = tile[(i + 1) % 4];
}
