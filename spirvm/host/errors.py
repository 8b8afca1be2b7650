"""The error for a launch that is described wrongly."""

from spirvm import cl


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
