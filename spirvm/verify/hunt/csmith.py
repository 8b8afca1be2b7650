"""Turns a program of Csmith's into a kernel that needs no header."""

import re
from random import Random

from frontends.programs import execute, which
from frontends.scratch import scratch_folder
from spirvm.verify.hunt.generator import SIGNATURE

# OpenCL C has no bit-fields, and Csmith's pointers into unions break the rules of aliasing.
_OPTIONS = (
    "--concise --no-argc --no-bitfields --no-packed-struct --no-unions --max-funcs 2"
    " --max-block-depth 2 --max-array-dim 2 --max-array-len-per-dim 3 --max-expr-complexity 4"
    " --max-struct-fields 4"
).split()
_NAMES = {"8": "char", "16": "short", "32": "int", "64": "long"}
_REWRITES = (
    (r'#include "csmith.h"|static long __undefined;|//.*', ""),
    (r"(?m)^ *(platform_main_begin|crc32_gentab|if \(print_hash_value\)).*", ""),
    (r"(?<=[\dA-FU])LL\b", "L"),
    (r"([=!]=| ,) &", r"\1 (void *)&"),  # or a private address is compared with a global one
    (r"int main \(void\)\s*\{", SIGNATURE + " {\nif (get_global_id(0)) return;\nulong h = 0;"),
    (r'transparent_crc\((.*), ".*', r"h = h * 31 + \1;"),
    (r"(?s)platform_main_end.*", "out[0] = h;\n}\n"),
)
_WRAPPED = "(ulong)a {} (ulong)b"
_DIVIDED = "b == 0 || b == -1 ? a : a {} b"
_SAFE = {
    "unary_minus": "-(ulong)a",
    "add": _WRAPPED.format("+"),
    "sub": _WRAPPED.format("-"),
    "mul": _WRAPPED.format("*"),
    "div": _DIVIDED.format("/"),
    "mod": _DIVIDED.format("%"),
    "lshift": "a << b",
    "rshift": "a >> b",
}


def is_installed() -> bool:
    return bool(which("csmith"))


def as_kernel(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    calls = re.findall(rf"(safe_({'|'.join(_SAFE)})_func_(u?int\d+_t)\w+)", text)
    for name, op, type in sorted(set(calls)):
        parameters = f"{type} a" + f", {type} b" * (op != "unary_minus")
        text = f"static {type} {name}({parameters}) {{ return {_SAFE[op]}; }}\n{text}"
    return re.sub(r"\b(u?)int(\d+)_t\b", lambda found: found[1] + _NAMES[found[2]], text)


def generate(random: Random) -> str:
    seed = ["--seed", str(random.getrandbits(31))]
    plain = ["--no-pointers"] * random.randrange(2)
    with scratch_folder() as folder:  # it leaves a file where it runs
        script = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', str(folder)]
        text = execute([*script, which("csmith") or "csmith", *seed, *_OPTIONS, *plain])[0].decode()
    return as_kernel(text)
