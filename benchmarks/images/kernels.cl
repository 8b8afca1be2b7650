// A 5 x 5 binomial blur in nine linear reads. The outer ones lie 1.2 texels from the centre,
// where the filter weighs two neighbours 4 to 1.
kernel void linear_blur(read_only image2d_t in, write_only image2d_t out) {
    const sampler_t linear = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    int x = get_global_id(0), y = get_global_id(1);
    float4 sum = 0;
    for (int j = -1; j <= 1; j++)
        for (int i = -1; i <= 1; i++) {
            float weight = (i ? 5.0f : 6.0f) * (j ? 5.0f : 6.0f) / 256;
            sum += weight * read_imagef(in, linear, (float2)(x + 0.5f + 1.2f * i, y + 0.5f + 1.2f * j));
        }
    write_imagef(out, (int2)(x, y), sum);
}
