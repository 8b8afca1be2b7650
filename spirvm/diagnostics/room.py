"""Runs out of memory in good time.

When small objects have taken the last page, Python cannot even raise an exception, and may crash.
So a step that makes many of them first sees that there is room, and some to spare.
"""

_STEP_BYTES = 700  # about the most that one step of loading takes for an instruction
_SPARE_BYTES = 8 << 20  # for the steps until the next look, and to report the failure
_STRIDE = 1000  # instructions between two looks
_since_look = 0


def expect_instructions(count: int) -> None:
    """Raises MemoryError unless there is room for a step over so many."""
    global _since_look
    _since_look += count
    if _since_look >= _STRIDE:
        _since_look = 0
        try:
            import mmap

            mmap.mmap(-1, _SPARE_BYTES + _STEP_BYTES * count, access=mmap.ACCESS_COPY).close()
        except (ImportError, OSError):
            raise MemoryError("The module is too large for the memory that is left") from None
