"""The image calls whose C form differs most from their Python form."""

import sys

SCRIPT = """
import numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
format = cl.ImageFormat(cl.channel_order.BGRA, cl.channel_type.UNORM_INT8)
assert format in cl.get_supported_image_formats(context, 0, cl.mem_object_type.IMAGE3D)
made = [cl.create_image(context, 0, format, (4, 3, depth)) for depth in (2, 2)]
cl.enqueue_fill_image(queue, made[0], np.float32([1, 0.5, 0, 0.2]), (0, 0, 0), (4, 3, 2))
mapped, _, row, slice = cl.enqueue_map_image(
    queue, made[0], cl.map_flags.READ, (1, 1, 1), (2, 1, 1), (8,), np.uint8
)
print(mapped.tolist(), row, slice, made[0].format == format)
mapped.base.release(queue)

source = '''kernel void k(read_only image3d_t in, sampler_t s, write_only image3d_t out) {
    write_imagef(out, (int4)0, read_imagef(in, s, (float4)(0, 1, 1, 0)) * __IMAGE_SUPPORT__);
}'''
sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP, cl.filter_mode.LINEAR)
program = cl.Program(context, source).build("-cl-std=CL3.0", cache_dir=False)
cl.Kernel(program, "k")(queue, (1,), None, made[0], sampler, made[1])
cl.enqueue_copy(queue, texel := np.zeros(4, np.uint8), made[1], origin=(0, 0, 0), region=(1, 1, 1))
print(texel[[0, 1]].tolist())
"""


def test_pyopencl_fills_maps_and_samples_an_image(spirvm):
    done = spirvm("exec", "--source", "--", sys.executable, "-c", SCRIPT)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "[0, 128, 255, 51, 0, 128, 255, 51] 16 48 True\n[0, 64]\n"
