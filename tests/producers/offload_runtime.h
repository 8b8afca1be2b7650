// As much of OpenMP's device runtime as a `target teams distribute parallel for` calls.
#pragma omp begin declare target device_type(nohost)
typedef unsigned long size_t;
#define BUILT_IN(name, symbol) size_t name(unsigned) __asm__(symbol)
BUILT_IN(local_id, "_Z12get_local_idj");
BUILT_IN(local_size, "_Z14get_local_sizej");
BUILT_IN(group_id, "_Z12get_group_idj");
BUILT_IN(num_groups, "_Z14get_num_groupsj");

int __kmpc_target_init(void *kernel, void *launch) { return -1; }
void __kmpc_target_deinit(void) {}
int __kmpc_global_thread_num(void *place) { return local_id(0); }
int __kmpc_get_hardware_num_threads_in_block(void) { return local_size(0); }
void __kmpc_distribute_static_fini(void *place, int thread) {}
void __kmpc_for_static_fini(void *place, int thread) {}

// A stack of small blocks for each of 64 threads.
#define THREAD (group_id(0) * local_size(0) + local_id(0))
static long blocks[64][8], used[64];
void *__kmpc_alloc_shared(size_t size) { return &blocks[THREAD][used[THREAD]++]; }
void __kmpc_free_shared(void *block, size_t size) { used[THREAD]--; }

void __kmpc_distribute_static_init_4(void *place, int thread, int schedule, int *last, int *lower,
                                     int *upper, int *stride, int step, int chunk) {
    *lower += group_id(0) * chunk;
    *upper = *lower + chunk - 1;
    *stride = num_groups(0) * chunk;
}

void __kmpc_for_static_init_4(void *place, int thread, int schedule, int *last, int *lower,
                              int *upper, int *stride, int step, int chunk) {
    *lower += thread;
    *stride = local_size(0);
}

// The region of `twice` takes its two bounds, `n` and `y`.
typedef void Region(int *thread, int *bound, size_t, size_t, size_t, void *);

void __kmpc_parallel_60(void *place, int thread, int condition, int threads, int binding,
                        Region *region, Region *wrapper, void **shared, size_t count, int strict) {
    int bound = 0;
    region(&thread, &bound, (size_t)shared[0], (size_t)shared[1], (size_t)shared[2], shared[3]);
}
#pragma omp end declare target
