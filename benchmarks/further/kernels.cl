// Kernels of shapes that the twelve workloads lack. Inputs and answers: workloads.py.

// Each work-group sorts its own keys in local memory.
kernel void bitonic_sort(global uint *keys, local uint *tile) {
    uint me = get_local_id(0), n = get_local_size(0);
    tile[me] = keys[get_global_id(0)];
    for (uint run = 2; run <= n; run *= 2)
        for (uint gap = run / 2; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint other = me ^ gap;
            if (other > me) {
                uint a = tile[me], b = tile[other];
                if ((a > b) == ((me & run) == 0)) {
                    tile[me] = b;
                    tile[other] = a;
                }
            }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    keys[get_global_id(0)] = tile[me];
}

// Each work-item sorts 24 keys in a private array; the inner loop's length depends on the data.
kernel void insertion_sort(global short *keys) {
    global short *mine = keys + 24 * get_global_id(0);
    short sorted[24];
    for (int i = 0; i < 24; i++) {
        short key = mine[i];
        int j = i;
        for (; j > 0 && sorted[j - 1] > key; j--) sorted[j] = sorted[j - 1];
        sorted[j] = key;
    }
    for (int i = 0; i < 24; i++) mine[i] = sorted[i];
}

kernel void binary_search(int n, global const int *sorted, global const int *wanted, global int *at) {
    int key = wanted[get_global_id(0)], low = 0, high = n;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    at[get_global_id(0)] = low;
}

static bool matches(global const uchar *text, constant uchar *word, int length) {
    for (int k = 0; k < length; k++)
        if (text[k] != word[k]) return false;
    return true;
}

// Bytes, constant memory, a call and early exits.
kernel void find_word(global const uchar *text, constant uchar *word, int length, global int *found) {
    int start = get_global_id(0) * 64, at = -1;
    for (int i = start; i < start + 64 && at < 0; i++)
        if (matches(text + i, word, length)) at = i;
    found[get_global_id(0)] = at;
}

kernel void blur(global const uchar4 *in, global uchar4 *out) {
    int x = get_global_id(0), y = get_global_id(1);
    int width = get_global_size(0), height = get_global_size(1);
    uint4 sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++) {
            uchar4 p = in[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
            sum += (uint4)(p.x, p.y, p.z, p.w);
        }
    sum /= 25;
    out[y * width + x] = (uchar4)(sum.x, sum.y, sum.z, sum.w);
}

// One step of diffusion in three dimensions, in doubles, with fixed faces.
kernel void heat(global const double *in, global double *out) {
    size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), n = get_global_size(0);
    size_t i = (z * n + y) * n + x;
    if (x == 0 || y == 0 || z == 0 || x == n - 1 || y == n - 1 || z == n - 1) {
        out[i] = in[i];
        return;
    }
    double around = in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n];
    out[i] = in[i] + 0.125 * (around - 6 * in[i]);
}

typedef struct { int position, speed; ushort bounces; uchar kind; } Ball;

static Ball advance(Ball ball) {
    switch (ball.kind) {
    case 0: ball.speed -= 3; break;
    case 1: ball.speed -= 1 + ball.speed / 16; break;
    case 2: ball.speed -= ball.position >> 6; break;
    default: break;
    }
    ball.position += ball.speed;
    if (ball.position < 0) {
        ball.position = -ball.position;
        ball.speed = -ball.speed;
        ball.bounces++;
    }
    return ball;
}

// Structs, passed and returned by value, and a switch.
kernel void bounce(int steps, global const Ball *balls, global int *out) {
    Ball ball = balls[get_global_id(0)];
    for (int k = 0; k < steps; k++) ball = advance(ball);
    out[get_global_id(0)] = ball.position * 256 + ball.bounces;
}

// Long chains of double arithmetic.
kernel void pendulum(int steps, global double *angle) {
    double a = angle[get_global_id(0)], speed = 0;
    for (int k = 0; k < steps; k++) {
        speed -= 0.01 * (sin(a) + 0.1 * speed / sqrt(1 + speed * speed));
        a += 0.01 * speed;
    }
    angle[get_global_id(0)] = a;
}

// A float maximum by compare-exchange, and a count, on sixteen cells that all work-items share.
kernel void contend(global const float *in, volatile global uint *cells) {
    size_t i = get_global_id(0);
    float x = in[i];
    volatile global uint *cell = cells + i * 7 % 16;
    uint seen = atomic_add(cell, 0u);
    while (as_float(seen) < x) {
        uint old = atomic_cmpxchg(cell, seen, as_uint(x));
        if (old == seen) break;
        seen = old;
    }
    atomic_add(cell + 16, 1u);
}

// A few work-items go on long after the rest have finished.
kernel void collatz(global int *steps) {
    ulong n = get_global_id(0) + 1;
    int count = 0;
    for (; n != 1; count++) n = n & 1 ? 3 * n + 1 : n / 2;
    steps[get_global_id(0)] = count;
}

// Pointer chasing: every load depends on the one before.
kernel void find_root(global const int *parent, global int *root) {
    int node = get_global_id(0);
    while (parent[node] != node) node = parent[node];
    root[get_global_id(0)] = node;
}

// Eight work-items, each shuffling a private table for a long time.
kernel void shuffle_table(int rounds, global uint *state) {
    uchar table[256], j = 0;
    uint sum = state[get_global_id(0)];
    for (int i = 0; i < 256; i++) table[i] = i;
    for (int n = 0; n < rounds; n++) {
        uchar i = n, was = table[i];
        j += was + (sum >> 24);
        table[i] = table[j];
        table[j] = was;
        sum = sum * 31 + table[(uchar)(was + table[i])];
    }
    state[get_global_id(0)] = sum;
}

kernel void scatter(global const int *place, global const float *in, global float *out) {
    out[place[get_global_id(0)]] = in[get_global_id(0)];
}

// A scan of each work-group's part, in global memory.
kernel void scan_in_place(global uint *data) {
    uint me = get_local_id(0), n = get_local_size(0);
    global uint *part = data + get_group_id(0) * n;
    for (uint gap = 1; gap < n; gap *= 2) {
        uint before = me >= gap ? part[me - gap] : 0;
        barrier(CLK_GLOBAL_MEM_FENCE);
        part[me] += before;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}

// Each work-group's sum, whatever the size of a sub-group. Oclgrind has none.
kernel void sub_group_sums(global const uint *in, global uint *sums) {
    uint x = in[get_global_id(0)];
#if defined(__opencl_c_subgroups) || defined(cl_khr_subgroups)
    x = sub_group_reduce_add(x);
    if (get_sub_group_local_id()) return;
#endif
    atomic_add(sums + get_group_id(0), x);
}
