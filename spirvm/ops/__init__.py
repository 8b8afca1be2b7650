"""What each instruction means on lanes. Nothing here knows how lanes are scheduled."""

from spirvm.ops.binding import bind, implemented
from spirvm.ops.code import Code

__all__ = ["Code", "bind", "implemented"]
