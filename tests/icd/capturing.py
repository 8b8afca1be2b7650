"""The host of test_capture.py. Each kernel's finding depends on one thing that a capture keeps."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

SOURCE = """
global int calls = 0;
global int *global stored;
typedef struct Node { global struct Node *next; int value; } Node;
int __spirv_SpecConstant(int, int) __attribute__((overloadable));

kernel void slope(global const float *a, global float *d, int step) {
    size_t i = get_global_id(0);
    d[i] += a[i + step];
}
kernel void stale(global int *half_written, global int *out, int unused) {
    size_t i = get_global_id(0);
    if (half_written[i]) out[i] = 1;
    half_written[i] = 1;
}
kernel void overlap(global const int *from, global int *to) {
    to[get_global_id(0)] = from[get_global_id(0)] + 1;
}
kernel void texel(read_only image2d_t image, sampler_t how, global int *out) {
    out[0] = 100 / (int)read_imagef(image, how, (float2)(1.75f, 0.75f)).x;
}
kernel void chase(global Node *node, global int *out) {
    node->next->value -= 1;
    out[0] = 100 / (node->next->value - 6);
    out[1] = node->next->next->value;
}
kernel void count(global int *out) { out[0] = 100 / (3 - ++calls); }
kernel void special(global int *out) { out[0] = 100 / __spirv_SpecConstant(7, 1); }
kernel void store(global int *p) { stored = p; }
kernel void follow(global int *first, global int *p) { first[0] = 100 / (*stored - 5); }
kernel void tiny(global float *x, global int *out) { out[0] = 100 / (x[0] * 2 > 0); }
kernel void roomy(local int *t, global int *out) { out[0] = t[1 << 16]; }
kernel void piped(write_only pipe int p, global int *out) { out[-1] = 0; }
kernel void far(global int *global *table, global int *out) { *out = ++*table[get_global_id(0)]; }
kernel void fine(global const int *from, global int *to) { to[get_global_id(0)] = from[1] + 1; }
"""


def main(module):
    context = cl.Context(cl.get_platforms()[0].get_devices())
    queue, program = cl.CommandQueue(context), cl.Program(context, module)
    program._get_prg().set_specialization_constant(7, np.int32(0).tobytes())
    kernels = {each.function_name: each for each in program.build().all_kernels()}
    flags = cl.mem_flags

    def buffer(values, dtype="i4"):
        return cl.Buffer(context, flags.COPY_HOST_PTR, hostbuf=np.array(values, dtype))

    def launch(name, items, *arguments):
        kernels[name](queue, (items,), None, *arguments).wait()

    out, large = buffer([0] * 8), buffer(np.zeros(1 << 21), "f4")
    for step in 0, 0, 1, 1:
        launch("slope", 8, buffer(range(8), "f4"), large, np.int32(step))

    half = cl.Buffer(context, 0, 32)
    cl.enqueue_copy(queue, half, np.zeros(5, "i4"))
    launch("stale", 8, half, out, np.int32(0))

    pool = buffer(range(4096))
    launch("overlap", 64, pool[8192:8448], pool[8320:8576])

    rows = np.array([[1, 1, 9, 9], [1, 0, 9, 9]], "f4")
    format = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
    image = cl.create_image(context, flags.USE_HOST_PTR, format, (2, 2), (16,), rows)
    sampler = cl.Sampler(context, True, cl.addressing_mode.REPEAT, cl.filter_mode.NEAREST)
    launch("texel", 1, image, sampler, out)

    nodes = [cl.fsvm_empty(context, 4, "u8") for _ in range(3)]
    nodes[0][2:] = nodes[1].ctypes.data, 0
    nodes[1][:2] = nodes[2].ctypes.data, 7
    nodes.pop().base.release()
    launch("chase", 1, cl.SVM(nodes[0][2:]), out)

    for _ in range(3):
        launch("count", 1, out)
    launch("special", 1, out)
    launch("store", 1, five := buffer([5]))
    launch("follow", 1, out, five)
    launch("tiny", 1, buffer([1e-40], "f4"), out)
    launch("roomy", 1, cl.LocalMemory(100 << 10), out)
    launch("piped", 1, cl.Pipe(context, 0, 4, 4, ()), out)
    for _ in range(3):
        launch("fine", 4, pool[8192:8448], pool[8576:8704])

    table, *targets = (cl.fsvm_empty(context, count, "u8") for count in (2, 9 << 18, 9 << 18))
    table[:], targets[0][0] = [each.ctypes.data for each in targets], 41
    launch("far", 1, cl.SVM(table), out)


if __name__ == "__main__":
    main(Path(sys.argv[1]).read_bytes())
