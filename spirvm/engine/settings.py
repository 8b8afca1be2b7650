"""What a user can set: its name, how its value is read, and how it is described."""

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple, SupportsFloat, SupportsIndex, TypeVar

from spirvm.diagnostics.text import quoted

T = TypeVar("T")
_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


class Setting(NamedTuple):
    """A flag, an environment variable and, for a launch, a keyword and a key of its saved form."""

    metavar: str  # empty for a switch
    parse: Callable[..., object]  # of text, or of a Python value; raises ValueError
    help: str
    is_list: bool = False  # its flag may be repeated
    name: str = ""
    default: object = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return f"SPIRVM_{self.name.upper()}"


def settings_of(record: type) -> tuple[Setting, ...]:
    """The fields of a named tuple that are declared `Annotated[type, Setting(...)]`."""
    return tuple(
        setting._replace(name=name, default=vars(record)["_field_defaults"][name])
        for name, annotation in record.__annotations__.items()
        for setting in getattr(annotation, "__metadata__", ())
    )


def whole(lowest: int, highest: int, units: bool = False) -> Callable[[str | SupportsIndex], int]:
    def parse(value: str | SupportsIndex) -> int:
        with suppress(ValueError, TypeError):
            if not isinstance(value, str):
                number = operator.index(value)
            elif units and (unit := _UNITS.get(value[-1:].upper())):
                number = int(value[:-1]) * unit
            else:
                number = int(value)
            if lowest <= number <= highest:
                return number
        suffixes = ", which may end in K, M or G" if units else ""
        raise ValueError(
            f"{quoted(str(value))} is not a number from {lowest} to {highest}{suffixes}"
        )

    return parse


def one_of(choices: Mapping[str, T]) -> Callable[[object], T]:
    def parse(value: object) -> T:
        for name, choice in choices.items():
            if name == str(value).lower() or choice == value:
                return choice
        raise ValueError(f"{quoted(str(value))} is not one of {', '.join(choices)}")

    return parse


def parse_seconds(value: str | SupportsFloat) -> float:
    with suppress(ValueError, TypeError, OverflowError):
        if float(value) > 0:
            return float(value)
    raise ValueError(f"{quoted(str(value))} is not a positive number of seconds")


def spell_bytes(count: int) -> str:
    exact = (f"{count // unit}{name}" for name, unit in _UNITS.items() if not count % unit)
    return min(exact, key=len, default=str(count))


parse_switch = one_of({"0": False, "1": True, "false": False, "true": True})
parse_bytes = whole(1, 1 << 48, units=True)
