// Wrong on purpose: it needs a barrier after `tile` is filled, and `right` can go past its end.
float mean(local const float *tile, int left, int right) {
    return (tile[left] + tile[right]) / 2;
}

kernel void smooth(global const float *in, global float *out) {
    local float tile[4];
    int i = get_local_id(0);
    tile[i] = in[get_global_id(0)];
    int left = max(i - 1, 0);
    int right = min(i + 1, 4);
    out[get_global_id(0)] = mean(tile, left, right);
}
