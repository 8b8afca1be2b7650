"""Ctrl-C and callbacks, which enter the runtime at moments of their own choosing."""

import gc
import sys
from contextlib import suppress
from itertools import count

import pytest

from spirvm import cl
from spirvm.runtime.commands.scheduler import Scheduler


@pytest.fixture
def queue():
    context = cl.clCreateContextFromType(None, cl.CL_DEVICE_TYPE_ALL)
    queue = cl.clCreateCommandQueue(context, context.devices[0])
    queue.deferred = True  # all that happens is then in this thread, and repeats
    return queue


def interrupt_at(moment):
    """Python delivers a signal as one of its functions starts, or as one of C's returns."""
    moments = count()

    def profile(frame, what, _):
        module = frame.f_globals["__name__"]
        ours = module.startswith("spirvm.runtime") and not module.endswith((".base", ".output"))
        if ours and what in ("call", "c_return") and next(moments) == moment:
            raise KeyboardInterrupt

    sys.setprofile(profile)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_queue_works_after_an_interrupt_at_any_moment(queue):
    buffer, out = cl.clCreateBuffer(queue.context, 0, 1), bytearray(1)
    for moment in count():
        gate = cl.clCreateUserEvent(queue.context)
        with suppress(KeyboardInterrupt):
            interrupt_at(moment)
            cl.clEnqueueFillBuffer(queue, buffer, b"a", 0, 1, [gate])
            cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
            cl.clEnqueueReadBuffer(queue, buffer, True, 0, out)
            if sys.getprofile():  # it is removed when it raises
                sys.setprofile(None)
                break
        with suppress(cl.CLError):
            cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
        for _ in range(3):
            queue.context.scheduler.make_progress()
        assert not queue.pending, f"a wait would hang after an interrupt at moment {moment}"
        with suppress(cl.CLError):
            cl.clFinish(queue)
    assert moment > 100 and out == b"a" and gc.isenabled()


def test_an_interrupted_blocking_read_never_touches_the_hosts_memory(queue, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    buffer = cl.clCreateBuffer(queue.context, cl.CL_MEM_COPY_HOST_PTR, 1, b"a")
    gate, out = cl.clCreateUserEvent(queue.context), bytearray(b"b")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Scheduler, "_step_towards", interrupt)
        cl.clEnqueueReadBuffer(queue, buffer, True, 0, out, [gate])
    cl.clSetUserEventStatus(gate, cl.CL_COMPLETE)
    cl.clFinish(queue)
    assert out == b"b"


def test_a_destructor_that_waits_for_its_own_command_gets_an_error(queue, capsys):
    buffer = cl.clCreateBuffer(queue.context, 0, 1)
    cl.clSetMemObjectDestructorCallback(buffer, lambda _: cl.clFinish(queue))
    cl.clEnqueueFillBuffer(queue, buffer, b"a", 0, 1)
    cl.clReleaseMemObject(buffer)
    cl.clFinish(queue)
    assert "CL_INVALID_OPERATION: a callback or a signal handler" in capsys.readouterr().err


def test_commands_run_where_no_thread_can_start(queue, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    queue.deferred = False
    monkeypatch.setattr("threading.Thread.start", refuse)
    marker = cl.clEnqueueMarkerWithWaitList(queue)
    statuses = [cl.clGetEventInfo(marker, cl.CL_EVENT_COMMAND_EXECUTION_STATUS) for _ in range(2)]
    assert statuses[-1] == cl.CL_COMPLETE
