"""What each instruction means on lanes. Nothing here knows how lanes are scheduled."""

from spirvm.ops.code import Code, bind, declared

__all__ = ["Code", "bind", "implemented"]


def implemented() -> frozenset[str]:
    """The opcodes and "OpenCL.std.NAME" instructions that have a meaning."""
    from spirvm.ir.decode.structural import STRUCTURAL

    return STRUCTURAL | {name for name in declared() if name.startswith("Op")}
