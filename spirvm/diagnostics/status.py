"""Exit statuses, which reports give too."""

from enum import IntEnum


class Status(IntEnum):
    FINE = 0
    RESULTS_DIFFER = 1
    USAGE = 2
    UNDEFINED_BEHAVIOR = 3
    INVALID_MODULE = 4
    UNSUPPORTED = 5
    LIMIT_REACHED = 6
    INTERNAL_ERROR = 70
    INTERRUPTED = 130
    TERMINATED = 143

    @property
    def word(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def data(self) -> dict[str, object]:
        """The keys that every JSON report starts with."""
        return {"status": self.word, "exit_status": int(self)}
