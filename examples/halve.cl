// Each round adds the upper half of x to the lower half, then enqueues the next round.
void halve(global int *x, int n)
{
    if (n > 0)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(n), ^{
            size_t i = get_global_id(0);
            x[i] += x[i + n];
            if (i == 0)
                halve(x, n / 2);
        });
}

kernel void sum(global int *x, int n) { halve(x, n / 2); }
