// Fails with: backend -O0
kernel void k(global const ulong *in, global ulong *out) {
    local ulong t[4];
    event_t e = 0;
    if (in[0] != 7) e = async_work_group_copy(t, in, 4, e);
    wait_group_events(1, &e);
}
