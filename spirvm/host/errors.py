"""The error for a launch that is described wrongly, and saying what an error is about."""

from collections.abc import Iterator
from contextlib import contextmanager

from spirvm import cl
from spirvm.diagnostics import InvalidModule, LimitReached, Unsupported
from spirvm.diagnostics.text import printable


class BadInput(cl.CLError, ValueError):
    """An argument, an option or an input file cannot be used. Nothing has run."""

    def __init__(self, reason: str, code: int = cl.CL_INVALID_ARG_VALUE) -> None:
        super().__init__(code, reason)

    def __str__(self) -> str:
        return self.reason

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        return BadInput, (self.reason, self.code)


class about:
    """Says what any BadInput raised inside is about."""

    def __init__(self, subject: str) -> None:
        self.subject = subject

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, BadInput):
            raise BadInput(f"{self.subject}: {error.reason}", error.code) from None


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Says which file an error is about."""
    try:
        yield
    except (InvalidModule, Unsupported, LimitReached) as error:
        raise type(error)(f"{printable(path)}: {error}") from None
