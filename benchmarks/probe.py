"""Measures the first OpenCL device that PyOpenCL sees, and prints a JSON line for each result.

The other benchmarks start this once for each device, so that all are driven by the same code.
"""

import gc
import json
import os
import resource
import time
from functools import cache

import click
import numpy as np
import pyopencl as cl

import frontends
from benchmarks.launch import FILL, SUITES, makers_of, source_of

SMALL = "kernel void k(global float *x) { size_t i = get_global_id(0); x[i] = 2 * x[i] + 1; }"
EMPTY = "kernel void k(global float *x) {}"


def emit(**row):
    print(json.dumps(row), flush=True)


@cache  # Intel's runtime forgets a context that only a queue holds
def open_context():
    return cl.Context(cl.get_platforms()[0].get_devices()[:1])


def open_queue():
    return cl.CommandQueue(open_context())


def compiled(source, level=2, producer=None):
    settings = frontends.Settings(level=level, lines=False)
    return frontends.compile_source(source, settings, producer).module


def build(queue, source, level=2, producer=None):
    if "Oclgrind" in queue.device.name:  # it takes only source
        options = ["-cl-opt-disable"] if level == 0 else []
        return cl.Program(queue.context, source).build(options, cache_dir=False)
    return cl.Program(queue.context, compiled(source, level, producer)).build()


def upload(queue, arg, is_image=False):
    if is_image:
        of = cl.channel_type.FLOAT if arg.dtype.kind == "f" else cl.channel_type.UNORM_INT8
        format, flags = cl.ImageFormat(cl.channel_order.RGBA, of), cl.mem_flags.COPY_HOST_PTR
        return cl.create_image(queue.context, flags, format, arg.shape[1::-1], hostbuf=arg)
    if isinstance(arg, np.ndarray):
        return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=arg)
    return cl.LocalMemory(arg) if isinstance(arg, int) else arg


def download(queue, buffer, like):
    result = np.empty_like(like)
    whole = {"origin": (0, 0), "region": buffer.shape} if isinstance(buffer, cl.Image) else {}
    cl.enqueue_copy(queue, result, buffer, **whole)
    return result


def timed_launch(queue, kernel, global_size, local_size):
    start = time.perf_counter()
    cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size)
    queue.finish()
    return time.perf_counter() - start


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@click.group()
def probe():
    pass


@probe.command()
@click.argument("suite", type=click.Choice(SUITES))
@click.argument("names", nargs=-1)
@click.option("--level", default=2)
@click.option("--producer", default="backend")
@click.option("--repeat", default=3)
def kernels(suite, names, level, producer, repeat):
    """The time of each workload's launch, and whether its answer is right."""
    queue = open_queue()
    program = build(queue, source_of(suite).read_text(), level, producer)
    makers = makers_of(suite)
    for name in names or makers:
        kernel, launch = cl.Kernel(program, name), makers[name]()
        times, right = [], True
        for _ in range(repeat):
            args = [upload(queue, arg, at in launch.images) for at, arg in enumerate(launch.args)]
            kernel.set_args(*args)
            times.append(timed_launch(queue, kernel, launch.global_size, launch.local_size))
            result = download(queue, args[launch.output], launch.args[launch.output])
            right &= launch.is_right(result)
        device = f"{queue.device.name}, {queue.device.platform.version}"
        emit(name=name, device=device, right=right, first=times[0], best=min(times))


@probe.command()
def first_launch():
    """From a module's bytes to the first result, with the context already made."""
    queue, module, x = open_queue(), compiled(SMALL), np.ones(64, np.float32)
    start = time.perf_counter()
    kernel, buffer = cl.Kernel(cl.Program(queue.context, module).build(), "k"), upload(queue, x)
    kernel.set_arg(0, buffer)
    timed_launch(queue, kernel, (64,), (64,))
    result = download(queue, buffer, x)
    emit(seconds=time.perf_counter() - start, right=bool((result == 3).all()))


@probe.command()
@click.option("--rounds", default=2000)
def empty_launch(rounds):
    """The median time of an empty launch with its clFinish."""
    queue = open_queue()
    kernel, buffer = cl.Kernel(build(queue, EMPTY), "k"), upload(queue, np.ones(1, np.float32))
    kernel.set_arg(0, buffer)
    emit(seconds=np.median([timed_launch(queue, kernel, (1,), (1,)) for _ in range(rounds)]))


@probe.command()
@click.option("--rounds", default=100_000)
def churn(rounds):
    """Resident memory after each tenth of many create-launch-release rounds."""
    queue = open_queue()
    program, x, resident = build(queue, SMALL), np.ones(64, np.float32), []
    for _ in range(10):
        for _ in range(rounds // 10):
            kernel, buffer = cl.Kernel(program, "k"), upload(queue, x)
            kernel.set_arg(0, buffer)
            timed_launch(queue, kernel, (64,), (64,))
            buffer.release()
        gc.collect()
        resident.append(resident_bytes())
    emit(resident_bytes=resident)


@probe.command()
@click.option("--items", default=100_000_000)
def peak_memory(items):
    """The process's peak beyond its one buffer, which has a byte for each work-item."""
    queue = open_queue()
    kernel, x = cl.Kernel(build(queue, FILL), "k"), np.zeros(items, np.uint8)
    buffer = cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=x)
    kernel.set_arg(0, buffer)
    seconds = timed_launch(queue, kernel, (items,), None)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    right = (download(queue, buffer, x) == np.resize(np.arange(251, dtype=np.uint8), items)).all()
    emit(bytes=peak - items, seconds=seconds, right=bool(right))


if __name__ == "__main__":
    probe()
