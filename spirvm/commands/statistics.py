"""`spirvm exec --statistics`: where the time of a command's kernels went."""

from collections.abc import Mapping
from typing import NamedTuple

from spirvm.diagnostics.names import kernel_name
from spirvm.diagnostics.text import printable


class Row(NamedTuple):
    kernel: str
    engine: str
    reason: str | None  # why it was interpreted
    launches: int
    seconds: float


def rows_of(launches: Mapping[tuple[str, str | None], tuple[int, float]]) -> list[Row]:
    rows = (
        Row(kernel, "native" if reason is None else "interpreter", reason, *counts)
        for (kernel, reason), counts in launches.items()
    )
    return sorted(rows, key=lambda row: -row.seconds)


def table(rows: list[Row]) -> str:
    if not rows:
        return "spirvm: no launch finished"
    total = sum(row.seconds for row in rows)
    native = sum(row.seconds for row in rows if row.reason is None)
    lines = [
        f"spirvm: kernels took {total:.3f} s, {native / (total or 1):.0%} of it in launches that"
        " finished natively:",
        f"  {'Launches':>8}  {'Seconds':>9}  {'Engine':<11}  Kernel",
    ]
    lines += (
        f"  {row.launches:8}  {row.seconds:9.3f}  {row.engine:<11}  "
        + printable(kernel_name(row.kernel))
        + (f": it {printable(row.reason, 400)}" if row.reason else "")
        for row in rows
    )
    return "\n".join(lines)
