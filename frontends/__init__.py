"""The external programs: clang, the SPIR-V translator and the spirv-tools. Bytes in, bytes out."""

from frontends.compiler import Compiled, compile_file, compile_source
from frontends.flags import Settings, commands, standard_for
from frontends.producers import Producer, find_producer, installed_producers
from frontends.programs import ToolError, ToolFailed, ToolMissing
from frontends.spirv_tools import assemble, disassemble, validate

__all__ = [
    "Compiled",
    "Producer",
    "Settings",
    "ToolError",
    "ToolFailed",
    "ToolMissing",
    "assemble",
    "commands",
    "compile_file",
    "compile_source",
    "disassemble",
    "find_producer",
    "installed_producers",
    "standard_for",
    "validate",
]
