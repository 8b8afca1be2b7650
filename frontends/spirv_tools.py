"""spirv-as, spirv-dis and spirv-val."""

from frontends.programs import ToolFailed, ToolMissing, execute, which


def _tool(name: str) -> str:
    if path := which(name):
        return path
    raise ToolMissing(f"{name} is not on PATH: install spirv-tools, from Debian or conda-forge")


def assemble(text: str | bytes, target_env: str = "spv1.4", *, keep_ids: bool = False) -> bytes:
    """With `keep_ids`, `%7` in the text is id 7 in the module."""
    flags = ["--target-env", target_env, *["--preserve-numeric-ids"] * keep_ids]
    data = text.encode() if isinstance(text, str) else text
    return execute([_tool("spirv-as"), *flags, "-o", "-", "-"], data)[0]


def disassemble(module: bytes) -> str:
    return execute([_tool("spirv-dis"), "--no-color", "-"], module)[0].decode(errors="replace")


def validate(module: bytes, target_env: str | None = None) -> str | None:
    """What spirv-val has against the module, or None if it is valid."""
    flags = ["--target-env", target_env] if target_env else []
    try:
        execute([_tool("spirv-val"), *flags, "-"], module)
    except ToolFailed as error:
        return error.log
    return None
