// A 3 x 3 binomial blur in four reads: each falls between four texels, which the sampler averages.
kernel void blur(read_only image2d_t in, sampler_t sampler, write_only image2d_t out) {
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    float2 corner = convert_float2(p);
    float4 sum = read_imagef(in, sampler, corner) + read_imagef(in, sampler, corner + (float2)(1, 0))
               + read_imagef(in, sampler, corner + (float2)(0, 1)) + read_imagef(in, sampler, corner + 1);
    write_imagef(out, p, sum / 4);
}
