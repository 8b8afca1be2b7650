// The line before each kernel is a launch that suits it. `#` stands for a seed.

// --global 960 --local 64 mixed:f32:960:#:-4..4 mixed:f32:960:1#:-4..4 1.5 901
kernel void axpy(global const float *x, global float *y, float a, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = x[i] > 0.25f ? a * x[i] + y[i] : y[i] - 2.0f;
}

// --global 960 --local 64 mixed:i32:960:#:-999..999 zeros:i32:15
kernel void block_sum(global const int *in, global int *out) {
    local int tile[64];
    uint l = get_local_id(0);
    tile[l] = in[get_global_id(0)];
    for (uint step = 32; step > 0; step >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < step) tile[l] += tile[l + step];
    }
    if (l == 0) out[get_group_id(0)] = tile[0];
}

// --global 960 --local 64 mixed:u32:960:# zeros:u32:960
kernel void bits(global const uint *in, global uint *out) {
    size_t i = get_global_id(0);
    uint x = in[i], count = 0;
    while (x > 3) {
        count += x & 1 ? 3 : 1;
        x >>= 2;
    }
    out[i] = count * 5 + x;
}

// --global 960 --local 64 mixed:i32:960:#:-300..300 mixed:i32:960:1#:-300..300 zeros:i32:960
kernel void classify(global const int *a, global const int *b, global int *out) {
    size_t i = get_global_id(0);
    int x = a[i], y = b[i];
    if (x < -40) out[i] = x / 7 + (y >> 3);
    else if (x > y) out[i] = x % 13 - (y & 63);
    else if (y >= 250) out[i] = (x ^ y) | 16;
    else out[i] = max(x, 9);
}

// --global 960 --local 64 mixed:u32:960:#:2990..3020 mixed:u32:960:1#:1990..2020 zeros:u32:960
kernel void guarded(global const uint *a, global const uint *b, global uint *out) {
    size_t i = get_global_id(0);
    if (a[i] - b[i] == 1000) {
        if (a[i] + b[i] > 5010) out[i] = a[i] * 3 + 1;
        else out[i] = b[i] >> 2;
    }
}

// --global 960 --local 64 mixed:u8:3840:#:85..92 zeros:i32:960
kernel void header(global const uchar *bytes, global int *out) {
    size_t i = get_global_id(0);
    global const uchar *p = bytes + 4 * i;
    int length = -1;
    if ((p[0] << 8 | p[1]) == 0x5a57 && p[2] >= 88) length = p[2] * 4 - p[3];
    out[i] = length;
}

// --global 960 --local 64 mixed:i32:960:#:-99..99 zeros:i32:960 5 957
kernel void window(global const int *in, global int *out, int radius, int n) {
    int i = get_global_id(0), sum = 0;
    if (i >= n) return;
    for (int j = i - radius; j <= i + radius; j++)
        if (j >= 0 && j < n) sum += in[j];
    out[i] = sum;
}

// --global 960 --local 64 mixed:u32:960:# mixed:u32:960:1# zeros:u32:960
kernel void machine(global const uint *code, global const uint *data, global uint *out) {
    size_t i = get_global_id(0);
    uint word = code[i], value = data[i];
    for (int k = 0; k < 3; k++, word >>= 5)
        switch (word % 11) {
        case 0: value += 17; break;
        case 3: value ^= value >> 7; break;
        case 4: value *= 9; break;
        case 9: if (value < 5000) value = 77 - value; break;
        default: value -= k;
        }
    out[i] = value;
}

// --global 24,24 --local 8,8 mixed:f32:576:#:-4..4 mixed:f32:576:1#:-4..4 zeros:f32:576 23
kernel void product(global const float *a, global const float *b, global float *c, int n) {
    int row = get_global_id(1), column = get_global_id(0);
    if (row >= n || column >= n) return;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

// --global 960 --local 64 mixed:i16:960:# zeros:i32:16
kernel void histogram(global const short *in, global int *bins) {
    int x = in[get_global_id(0)];
    if (x != -1) atomic_add(&bins[(x >> 4) & 15], x < 0 ? 2 : 1);
}

// --global 960 --local 64 mixed:i8:960:# mixed:u16:960:1# zeros:i64:960
kernel void widths(global const char *a, global const ushort *b, global long *out) {
    size_t i = get_global_id(0);
    long wide = (long)a[i] * b[i];
    out[i] = wide < -70000 ? wide / 3 : (wide << 4) + (uchar)(b[i] + 200);
}

// --global 960 --local 64 mixed:u32:64:#:0..40 mixed:u32:960:1#:0..40 zeros:i32:960
kernel void search(global const uint *table, global const uint *keys, global int *out) {
    size_t i = get_global_id(0);
    int low = 0, high = 63, found = -1;
    while (low <= high) {
        int middle = (low + high) / 2;
        if (table[middle] == keys[i]) { found = middle; break; }
        if (table[middle] < keys[i]) low = middle + 1;
        else high = middle - 1;
    }
    out[i] = found;
}
