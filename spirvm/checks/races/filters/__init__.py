"""What makes the detector fast, or forgiving. Each can be switched off."""

from enum import Flag, auto


class Filter(Flag):
    DEFERRAL = auto()  # puts aside the accesses whose shape shows that they are harmless
    GROUP_RANGES = auto()  # lets deferral go on across barriers
    COALESCING = auto()  # defers a long run of one work-item's accesses as a few
    SCALAR = auto()  # checks one work-item's access without arrays, and drops its repeats
    BROADCAST = auto()  # of many lanes at one address, checks the first and the last
    EXCHANGE_READS = auto()  # forgives the plain read that only feeds a compare-exchange


SPEED = ~Filter.EXCHANGE_READS  # those that change no verdict
