"""The error for a launch that is described wrongly."""

from collections.abc import Iterator
from contextlib import contextmanager

from spirvm import cl


class BadInput(cl.CLError, ValueError):
    """An argument, an option or an input file cannot be used. Nothing has run."""

    def __init__(self, reason: str, code: int = cl.CL_INVALID_ARG_VALUE) -> None:
        super().__init__(code, reason)

    def __str__(self) -> str:
        return self.reason

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        return BadInput, (self.reason, self.code)


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Says what any BadInput raised inside is about."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{subject}: {error.reason}", error.code) from None
