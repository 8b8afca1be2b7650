"""The image and sampler calls of `pyopencl_api`."""

from __future__ import annotations

from typing import Any

import pyopencl

_raw: Any = pyopencl._cl


def clCreateImage(context: Any, flags: int, format: Any, desc: Any, host: Any = None) -> Any:
    made = _raw.ImageDescriptor()
    made.image_type = desc["image_type"]
    made.shape = tuple(desc.get(f"image_{name}", 0) for name in ("width", "height", "depth"))
    made.pitches = tuple(desc.get(f"image_{name}_pitch", 0) for name in ("row", "slice"))
    made.array_size = desc.get("image_array_size", 0)
    made.num_mip_levels = made.num_samples = 0
    made.buffer = desc.get("mem_object")
    return pyopencl.Image(context, flags, pyopencl.ImageFormat(*format), desc=made, hostbuf=host)


def clGetSupportedImageFormats(context: Any, flags: int, image_type: int) -> Any:
    formats = pyopencl.get_supported_image_formats(context, flags, image_type)
    return [(each.channel_order, each.channel_data_type) for each in formats]


def clGetImageInfo(image: Any, name: int) -> Any:
    value = image.get_image_info(name)
    is_format = isinstance(value, pyopencl.ImageFormat)
    return (value.channel_order, value.channel_data_type) if is_format else value


def _host_side(call: Any) -> Any:
    def enqueue(
        queue: Any, image: Any, blocking: bool, origin: Any, region: Any, *rest: Any
    ) -> Any:
        row_pitch, slice_pitch, host = rest
        return call(queue, image, origin, region, host, row_pitch, slice_pitch, None, blocking)

    return enqueue


def clEnqueueFillImage(queue: Any, image: Any, colour: Any, origin: Any, region: Any) -> Any:
    return pyopencl.enqueue_fill_image(queue, image, colour, origin, region)


def clGetSamplerInfo(sampler: Any, name: int) -> Any:
    return sampler.get_info(name)


clEnqueueReadImage = _host_side(_raw._enqueue_read_image)
clEnqueueWriteImage = _host_side(_raw._enqueue_write_image)
clEnqueueCopyImage = _raw._enqueue_copy_image
clEnqueueCopyImageToBuffer = _raw._enqueue_copy_image_to_buffer
clEnqueueCopyBufferToImage = _raw._enqueue_copy_buffer_to_image
clCreateSampler = pyopencl.Sampler
