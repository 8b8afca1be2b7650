// Fails with: backend -O0
global atomic_int ready;
kernel void k(global const ulong *in, global ulong *out) {
    size_t g = get_global_id(0);
    if (g == 0) {
        out[0] = 7;
        atomic_store_explicit(&ready, 1, memory_order_release, memory_scope_device);
    } else if (atomic_load_explicit(&ready, memory_order_acquire, memory_scope_device)) {
        out[g] = out[0];
    }
}
