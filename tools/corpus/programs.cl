// generate.py makes a file of each part, and defines GID, LID and GROUP_OF.
//// collatz
kernel void k(global uint *p) {
    uint x = p[GID] % 1000 + 1, steps = 0;
    while (x != 1 && steps < 40) { x = x & 1 ? 3 * x + 1 : x / 2; steps++; }
    p[GID] = steps << 16 | x;
}
//// gcd
kernel void k(global ulong *p, global const uint *q) {
    ulong a = p[GID], b = q[GID];
    while (b) { ulong t = a % b; a = b; b = t; }
    p[GID] = a;
}
//// switch_fallthrough
kernel void k(global uint *p) {
    uint x = p[GID];
    switch (x % 9) { case 0: x += 3; case 1: x *= 5; break; case 4: case 5: x ^= 77; default: x--; }
    p[GID] = x;
}
//// switch_table
kernel void k(global uint *p) {
    uint r;
    switch (p[GID] & 7) { case 0: r = 11; break; case 1: r = 5; break; case 2: r = 90; break;
                          case 3: r = 7; break; case 4: r = 41; break; default: r = 2; }
    p[GID] = r;
}
//// switch_long
kernel void k(global long *p) {
    switch (p[GID]) { case -1: p[GID] = 5; break; case 0: p[GID] = 1L << 40; break;
                      case 0xffffffffL: p[GID] = 6; break; case LONG_MIN: p[GID] = 7; }
}
//// switch_char
kernel void k(global char *p, global int *out) {
    switch (p[GID]) { case -128: out[GID] = 1; break; case -1: out[GID] ^= 2; break;
                      case 127: out[GID] &= 3; break; default: out[GID] |= 4; }
}
//// irreducible
kernel void k(global uint *p) {
    uint x = p[GID], n = 0;
    if (x & 1) goto inside;
    while (n < 5) { x = x * 3 + 1; inside: x ^= x >> 3; n++; }
    p[GID] = x;
}
//// nested_exits
kernel void k(global uint *p) {
    uint x = p[GID], s = 0;
    for (int i = 0; i < 6; i++) for (int j = 0; j < 5; j++) {
        if ((x >> i + j & 3) == 0) continue;
        if ((x >> j & 7) == i) break;
        if (s > 90) goto done;
        s += i * j + 1;
    }
    done: p[GID] = s;
}
//// rotating_variables
kernel void k(global uint *p) {
    uint a = p[GID], b = 1, c = 2;
    for (uint n = a % 7; n; n--) { uint t = a; a = b; b = c; c = t; }
    p[GID] = a + 3 * b + 5 * c;
}
//// triangle_sum
kernel void k(global uint *p) {
    uint s = 0, n = p[GID] & 31;
    for (uint i = 0; i < n; i++) s += i * i;
    p[GID] = s;
}
//// short_circuit
bool bump(uint *n, bool b) { *n = *n * 2 + 1; return b; }
kernel void k(global uint *p) {
    uint x = p[GID], n = 0;
    bool b = bump(&n, x & 1) && bump(&n, x & 2) || !bump(&n, x & 4);
    p[GID] = n * 2 + b;
}
//// bool_arithmetic
kernel void k(global int *p, global const int *q) {
    bool a = p[GID] > 2, b = q[GID] & 1;
    p[GID] = (a ^ b) - (a > b) * 2 + (a <= b) * 8 - (a == b) * 16;
}
//// three_way_compare
kernel void k(global int *p, global const int *q) {
    int a = p[GID], b = q[GID];
    p[GID] = (a > b) - (a < b);
}
//// byte_swap
kernel void k(global uint *p) {
    uint x = p[GID];
    p[GID] = x << 24 | (x & 0xff00) << 8 | x >> 8 & 0xff00 | x >> 24;
}
//// funnel_shift
kernel void k(global uint *p, global const uint *q) {
    uint x = p[GID], y = q[GID], n = y & 31;
    p[GID] = (n ? x << n | y >> 32 - n : x) + (x >> n | x << (-n & 31));
}
//// reverse_bits
kernel void k(global uchar *p) {
    uchar x = p[GID];
    x = x >> 4 | x << 4;
    x = (x & 0xcc) >> 2 | (x & 0x33) << 2;
    p[GID] = (x & 0xaa) >> 1 | (x & 0x55) << 1;
}
//// overflow_idioms
kernel void k(global uint *p, global const uint *q) {
    uint a = p[GID], b = q[GID], s = a + b;
    p[GID] = (s < a ? UINT_MAX : s) ^ (a > b ? a - b : 0) ^ (b && a * b / b != a);
}
//// clamp_idiom
kernel void k(global char *p, global const char *q) {
    int s = p[GID] + q[GID];
    p[GID] = s > 127 ? 127 : s < -128 ? -128 : s;
}
//// wide_multiply
kernel void k(global ulong *p, global const int *q) {
    p[GID] = ((long)q[GID] * (int)p[GID] >> 32) + upsample((uint)p[GID], (uint)q[GID]);
}
//// multiply_24
kernel void k(global int *p) { int x = p[GID] >> 20; p[GID] = mad24(x, x, 5) + mul24(x, -3); }
//// crc
kernel void k(global uint *p) {
    uint c = p[GID];
    for (int i = 0; i < 8; i++) c = c >> 1 ^ (c & 1 ? 0xedb88320 : 0);
    p[GID] = c;
}
//// insertion_sort
kernel void k(global int *p) {
    int a[6];
    for (int i = 0; i < 6; i++) a[i] = p[GID * 6 + i];
    for (int i = 1; i < 6; i++) {
        int v = a[i], j = i;
        for (; j && a[j - 1] > v; j--) a[j] = a[j - 1];
        a[j] = v;
    }
    for (int i = 0; i < 6; i++) p[GID * 6 + i] = a[i];
}
//// private_zeroed
kernel void k(global uint *p) {
    uchar seen[20] = {0};
    uint x = p[GID];
    for (int i = 0; i < 4; i++) seen[(x >> 8 * i) % 20]++;
    p[GID] = seen[x % 7] + 16 * seen[19];
}
//// private_filled
kernel void k(global uint *p) {
    uchar a[32];
    uint n = p[GID] % 31 + 1;
    for (uint i = 0; i < n; i++) a[i] = 0x5a;
    a[n / 2] = 1;
    p[GID] = a[p[GID] / 32 % n];
}
//// private_shifted
kernel void k(global uint *p) {
    uint a[8] = {1, 2, 3, 4, 5, 6, 7, 8}, x = p[GID];
    a[x % 8] = x;
    for (int i = 7; i > 0; i--) a[i] = a[i - 1];
    p[GID] = a[x / 8 % 8];
}
//// matrix_table
constant short table[3][5] = {{1, -2, 3}, {4, 5, -6, 7, 8}, {0}};
kernel void k(global uint *p) { p[GID] = table[p[GID] % 3][p[GID] / 3 % 5]; }
//// struct_table
typedef struct { char tag; float3 at; ushort n[3]; } Row;
constant Row rows[2] = {{1, (float3)(1, 2, 3), {4, 5, 6}}, {-1, (float3)7, {8}}};
kernel void k(global uint *p) {
    Row r = rows[p[GID] & 1];
    p[GID] = r.tag + (int)r.at.z * r.n[p[GID] % 3];
}
//// pointer_table
constant int numbers[6] = {1, 2, 3, 4, 5, 6};
constant int *constant starts[2] = {numbers + 1, numbers};
kernel void k(global uint *p) { p[GID] = *starts[p[GID] & 1]; }
//// strings
kernel void k(global uint *p) {
    constant char *s = p[GID] & 1 ? (constant char *)"odd" : (constant char *)"even one";
    uint h = 0;
    while (*s) h = h * 31 + *s++;
    p[GID] = h;
}
//// program_variable
global uint seeds[4] = {3, 5};
kernel void k(global uint *p) { p[GID] += seeds[p[GID] & 3]; }
//// struct_padded
typedef struct { uchar a; ulong b; ushort c; } S;
kernel void k(global S *out, global const S *in) {
    S s = in[GID];
    s.b += s.a; s.c ^= s.b;
    out[GID] = s;
}
//// struct_packed
typedef struct __attribute__((packed)) { uchar a; uint b; ushort c; } S;
kernel void k(global S *p) { p[GID].b += p[GID].a; p[GID].c ^= p[GID].b; }
//// struct_aligned
typedef struct { uchar a; uint b __attribute__((aligned(16))); } S;
kernel void k(global S *p) { p[GID].b += p[GID].a; }
//// struct_returned
typedef struct { uint q, r[3]; } S;
__attribute__((noinline)) S make(uint x) { S s = {x / 7, {x % 7, x}}; return s; }
kernel void k(global uint *p) { S s = make(p[GID]); p[GID] = s.q + s.r[p[GID] % 3]; }
//// struct_by_value
typedef struct { uint a[4]; } S;
__attribute__((noinline)) uint spoil(S s, uint i) { s.a[i & 3] = 0; return s.a[0] + s.a[3]; }
kernel void k(global uint *p) {
    S s = {{p[GID], 2, 3, 4}};
    uint r = spoil(s, p[GID]);
    p[GID] = r + s.a[0] * s.a[3];
}
//// struct_argument
typedef struct { uchar shift; uint2 add; } S;
kernel void k(global uint *p, S s) { p[GID] = (p[GID] >> s.shift) + s.add.y; }
//// struct_swap
typedef struct { int key; short v[2]; } S;
kernel void k(global S *p) {
    S a = p[2 * GID], b = p[2 * GID + 1];
    if (a.key > b.key) { p[2 * GID] = b; p[2 * GID + 1] = a; }
}
//// union_pun
kernel void k(global uint *p) {
    union { uint u; uchar b[4]; ushort2 h; } v = {p[GID]};
    v.b[v.u & 3] = 9;
    p[GID] = v.h.y - v.h.x;
}
//// linked_list
typedef struct Node { struct Node *next; uint v; } Node;
kernel void k(global uint *p) {
    Node n[4];
    for (int i = 0; i < 4; i++) { n[i].v = p[GID] >> i; n[i].next = i ? n + i - 1 : 0; }
    uint s = 0;
    for (Node *at = n + p[GID] % 4; at; at = at->next) s += at->v;
    p[GID] = s;
}
//// pointer_choice
kernel void k(global uint *a, global uint *b) { *(a[GID] > b[GID] ? a + GID : b + GID) += 1; }
//// pointer_walk
kernel void k(global uint *out, global const uchar *in) {
    global const uchar *start = in + GID * 8, *at = start + 8;
    while (at > start && at[-1] & 1) at--;
    out[GID] = at - start;
}
//// pointer_integer
kernel void k(global uint *p) { *(global uint *)((uintptr_t)p + 4 * GID) += 3; }
//// generic_pointer
__attribute__((noinline)) uint peek(uint *p) { return *p + (to_global(p) ? 1 : 2); }
kernel void k(global uint *p) { uint own = 7; p[GID] = peek(p[GID] & 1 ? (uint *)&own : p + GID); }
//// vector_index
kernel void k(global uint4 *p) { uint4 v = p[GID]; v[v.x & 3] = v[v.y & 3] + 1; p[GID] = v; }
//// vector_shuffle
kernel void k(global uint4 *p, global const uint8 *q) {
    p[GID] = shuffle(q[GID], p[GID]) + shuffle2(q[GID].even, q[GID].hi, p[GID].wzyx);
}
//// vector_logic
kernel void k(global int4 *p, global const int4 *q) { p[GID] = (p[GID] && q[GID]) ^ !q[GID] * 2; }
//// vector_sum
kernel void k(global uint *out, global const uint8 *in) {
    uint8 v = in[GID];
    out[GID] = v.s0 + v.s1 + v.s2 + v.s3 + v.s4 + v.s5 + v.s6 + v.s7;
}
//// vector_all_equal
kernel void k(global int *out, global const uchar4 *in) {
    int4 c = convert_int4(in[GID]) > 9;
    out[GID] = c.x & c.y & c.z & c.w ? 4 : 9;
}
//// half_load_aligned
kernel void k(global float4 *out, global const half *in) { out[GID].xyz = vloada_half3(GID, in); }
//// half_store_aligned
kernel void k(global half *out, global const float3 *in) { vstorea_half3(in[GID], GID, out); }
//// half_store_rounded
kernel void k(global half *out, global const float2 *in) { vstore_half2_rtp(in[GID], GID, out); }
//// geometry
kernel void k(global float4 *p, global const uchar4 *q) {
    float4 a = convert_float4(q[GID]), b = a.yzwx + 1;
    p[GID] = cross(a, b) + dot(a, b) + normalize(b) * length(a);
}
//// common_functions
kernel void k(global float *p, global const uchar *q) {
    float t = q[GID] / 256.0f;
    p[GID] = mix(1.0f, 5.0f, t) + smoothstep(0.25f, 0.75f, t) + step(0.5f, t) + degrees(t);
}
//// exponents
kernel void k(global float *p, global int *e) {
    int n;
    float m = frexp(p[GID], &n);
    p[GID] = ldexp(m, e[GID] % 200);
    e[GID] = n;
}
//// powers
kernel void k(global float *p, global const char *n) {
    p[GID] = pown(p[GID], n[GID] % 5) + pow(fabs(p[GID]), 0.5f);
}
//// newton
kernel void k(global double *out, global const ushort *in) {
    double a = in[GID] + 1, x = a;
    for (int i = 0; i < 12; i++) x = (x + a / x) / 2;
    out[GID] = x;
}
//// signed_zeros
kernel void k(global float4 *out, global const float *in) {
    float x = in[GID];
    out[GID] = (float4)(x + 0.0f, 0.0f - x, x * -1.0f, x < 0 ? -x : x);
}
//// constants
kernel void k(global float4 *p) { p[GID] = (float4)(sqrt(2.0f), 1e-40f, -INFINITY, 1.0f / 3); }
//// local_reverse
GROUP_OF(16) kernel void k(global int *p) {
    local int tile[16];
    tile[LID] = p[GID];
    barrier(CLK_LOCAL_MEM_FENCE);
    p[GID] = tile[15 - LID];
}
//// local_offset
GROUP_OF(16) kernel void k(global int *p) {
    local int tile[4][4];
    tile[LID / 4][LID % 4] = p[GID];
    barrier(CLK_LOCAL_MEM_FENCE);
    p[GID] = tile[2][1] ^ tile[LID % 4][LID / 4];
}
//// local_scan
GROUP_OF(16) kernel void k(global uint *p, local uint *t) {
    t[LID] = p[GID];
    for (uint d = 1; d < 16; d *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint v = LID >= d ? t[LID - d] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        t[LID] += v;
    }
    p[GID] = t[LID];
}
//// async_copy
GROUP_OF(16) kernel void k(global uint *out, global const uint *in) {
    local uint t[16];
    event_t e = async_work_group_strided_copy(t, in + get_group_id(0) * 32, 16, 2, 0);
    wait_group_events(1, &e);
    out[GID] = t[15 - LID];
}
//// local_histogram
GROUP_OF(16) kernel void k(global uint *out, global const uchar *in) {
    local uint bins[16];
    bins[LID] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(bins + in[GID] % 16);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[GID] = bins[LID];
}
//// exchange_loop
kernel void k(global atomic_uint *cell, global const uint *in) {
    uint old = atomic_load(cell);
    while (!atomic_compare_exchange_strong(cell, &old, old * (in[GID] | 1)));
}
//// exchange_once
kernel void k(global int *p, global int *old) { old[GID] = atomic_cmpxchg(p + GID, 1, old[GID]); }
//// tickets
kernel void k(global uint *count, global uint *out) { out[GID] = atomic_inc(count); }
//// message_passing
GROUP_OF(64) kernel void k(global uint *p) {
    local atomic_uint flag;
    local uint data;
    if (LID == 0) atomic_init(&flag, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (LID == 0) {
        data = p[GID];
        atomic_store_explicit(&flag, 1, memory_order_release, memory_scope_work_group);
    } else if (LID == 63) {
        while (!atomic_load_explicit(&flag, memory_order_acquire, memory_scope_work_group));
        p[GID] = data;
    }
}
//// sub_group_votes
kernel void k(global uint *p) {
    uint4 b = sub_group_ballot(p[GID] & 1);
    p[GID] = b.x + sub_group_ballot_bit_count(b) + !sub_group_any(p[GID] > 9) + !sub_group_all(1);
}
//// sub_group_broadcast
kernel void k(global uint *p) {
    p[GID] = sub_group_broadcast(p[GID], 0) + sub_group_scan_exclusive_add(p[GID]);
}
//// work_group_scan
kernel void k(global ulong *p) {
    p[GID] = work_group_scan_exclusive_add(p[GID]) ^ work_group_broadcast(p[GID], 0);
}
//// work_item_queries
kernel void k(global ulong *p) {
    p += get_global_linear_id();
    uint d = *p % 3;
    *p = get_global_size(d) + 3 * get_local_id(d) + 5 * get_num_groups(d) + get_work_dim();
}
//// work_item_fourth_dimension
kernel void k(global ulong *p) {
    p += get_global_linear_id();
    *p = get_global_size(3 + *p % 2) + get_local_id(5);
}
//// print
kernel void k(global const int2 *p) {
    if (GID == 0) printf("%d %v2hlx %s %c %.2f\n", p[0].x, p[0], "text", 'c', 1.5f);
}
