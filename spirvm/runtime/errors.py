"""The error of an OpenCL call."""

from functools import cache

from spirvm.diagnostics import Error
from spirvm.runtime import constants


@cache
def _names() -> dict[int, str]:
    # Error codes come before the build statuses that share their values.
    codes = [(v, k) for k, v in vars(constants).items() if k.startswith("CL_") and v < 0]
    return dict(reversed(codes))


class CLError(Error):
    """`code` is the specification's error code, `name` its name, and `reason` says why."""

    result: object = None  # what C gets even so: the program of a link that failed

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(code, reason)
        self.code, self.reason = code, reason

    @property
    def name(self) -> str:
        return _names().get(self.code, f"error {self.code}")

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"
