"""What the tests of generated inputs, `diff` and `reduce` share."""

import json

from tests.support import ROOT, compile_cl, spirvm_command

MISCOMPILES = ROOT / "examples" / "miscompiles"


def report(*words):
    result = spirvm_command(*words, "--json")
    data = json.loads(result.stdout)
    assert data["exit_status"] == result.exit_code
    return data


def kernel(parameters, body):
    return f"kernel void k({parameters}) {{\nsize_t i = get_global_id(0);\n{body}\n}}"


def build(path, source, **options):
    path.write_bytes(compile_cl(source, **options))
    return path


def pair(folder, parameters, a, b, first=None, second=None):
    """Two modules that stand for two compilers' readings of one source."""
    return (
        build(folder / "a.spv", kernel(parameters, a), **first or {}),
        build(folder / "b.spv", kernel(parameters, b), **second or first or {}),
    )


def guilty(comparison):
    """Each module's guilty step."""
    found = comparison["difference"]
    trails = found["trails"] if found else [comparison["fault_trail"]]
    return [step for trail in trails for step in trail["steps"] if step["guilty"]]
