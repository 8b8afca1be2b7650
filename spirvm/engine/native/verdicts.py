"""How an attempt at running a launch natively can end."""

from enum import Enum

CRASHED = "meets a fault in the compiled tier"


class Declined(Exception):
    """The kernel or the launch is not compiled. The text continues "it ..."."""


class Doubt(Enum):
    """Why native code stopped. A value continues "it ..."."""

    BOUNDS = "may access memory that it must not"
    UNDEFINED = "may use an undefined value"
    ARITHMETIC = "may overflow, divide by zero or break a promise"
    RACE = "may race"
    DIVERGENCE = "may misuse a barrier or a group function"
    NAN = "exposes the bits of a NaN that it computed"
    PRINTS = "calls printf, or fails an assertion"
    WAITING = "may be waiting for another work-item"
    TICKETS = "has too many work-items and barriers to tell apart"
    STOPPED = "was stopped"
    WRAPS = "has an index that wraps between neighbouring work-items"
    INTERLEAVED = "has work-items whose elements are not in ascending order"
    TWICE = "comes to an element that it may write more than once"
    REWRITES = "has work-items that write the same element"
    PADDING = "stores undefined padding"
    ALIASED = "reaches the same bytes through two arguments"
    SHARED = "has work-groups that touch the same range of memory"

    @property
    def code(self) -> int:
        return list(Doubt).index(self) + 1


# These only show that the code assumed too much, and other code may finish.
CURABLE = frozenset(
    Doubt[name] for name in "WRAPS INTERLEAVED TWICE REWRITES PADDING ALIASED SHARED".split()
)
