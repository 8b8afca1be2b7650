"""What a host sees of a module: its kernels' signatures and its specialisation constants."""

from enum import Enum
from typing import NamedTuple

from spirvm.ir.types import Scalar, Type


class Passing(Enum):
    """What the host gives for a parameter."""

    VALUE = "value"  # a scalar, a vector or a struct
    GLOBAL = "global"
    CONSTANT = "constant"
    LOCAL = "local"
    IMAGE = "image"
    SAMPLER = "sampler"
    PIPE = "pipe"
    QUEUE = "queue"


class Parameter(NamedTuple):
    index_: int
    name: str  # empty if the module has none
    passing: Passing
    type: Type  # of a by-value struct, the struct itself
    type_name: str | None  # as the source spelled it, where the module says
    qualifiers: frozenset[str]  # of "const", "restrict", "volatile", "pipe"

    @property
    def label(self) -> str:
        return f"argument {self.index_}" + (f" '{self.name}'" if self.name else "")


class Kernel(NamedTuple):
    name: str
    function: int  # its id
    parameters: tuple[Parameter, ...]
    local_size: tuple[int, int, int] | None = None  # reqd_work_group_size
    local_size_hint: tuple[int, int, int] | None = None
    sub_group_size: int | None = None  # required
    sub_groups: int | None = None  # required number in a work-group
    vector_type_hint: int | None = None


class SpecConstant(NamedTuple):
    spec_id: int
    name: str
    type: Scalar
    default: int  # its bits
