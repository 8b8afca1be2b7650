"""Modules with debug records, in each of the sets."""

import tempfile
from functools import cache
from pathlib import Path

import frontends
from frontends.programs import execute

SETS = ("ocl-100", "legacy", "nonsemantic-shader-100", "nonsemantic-shader-200")


@cache
def translated(source, debug_set="ocl-100", level=0, standard="CL3.0"):
    """As the translator writes it, with no repairs."""
    settings = frontends.Settings(level=level, standard=standard, options=["-g"])
    producer = frontends.find_producer("translator")
    with tempfile.TemporaryDirectory() as folder:
        file, module = Path(folder, "k.cl"), Path(folder, "k.spv")
        file.write_text(source)
        settings = settings._replace(
            spirv_extensions=(*settings.spirv_extensions, "SPV_KHR_non_semantic_info")
        )
        *steps, last = frontends.commands(producer, settings, str(file), str(module))
        for command in (*steps, [*last, f"--spirv-debug-info-version={debug_set}"]):
            execute(command)
        return module.read_bytes()
