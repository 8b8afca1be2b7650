"""The packets of a pipe, which outlive launches."""

from spirvm.memory.storage import Window

MOST_RESERVATIONS = 16  # that a work-item or a group may have open on one pipe


class Packets:
    """A ring of `capacity` packets. `taken` and `given` count those ever read and written.

    Launches run one at a time and use one end only, so a reservation can move a count at once.
    """

    def __init__(self, window: Window, packet_size: int) -> None:
        self.window, self.packet_size = window, packet_size
        self.capacity = window.size // packet_size
        self.taken = self.given = 0

    def __len__(self) -> int:
        return self.given - self.taken
