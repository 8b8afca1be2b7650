"""Gives the debugger mutated scripts, on a module with plain names and one with hostile ones."""

import random
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from functools import cache
from pathlib import Path

from spirvm.debug.commands import COMMANDS
from tests.support import compile_cl
from tools.fuzz.campaign import Target
from tools.fuzz.texts import assert_inert, command, edited, with_hostile_names

_SOURCE = """typedef struct Link { char tag; float3 at; short grid[2][3];
    global struct Link *next; } Link; enum Mode { SLOW, FAST = 5 };
int at(global int *row, int column) { return row[column]; }
kernel void k(global int *row, local int *tile) {
    int id = get_local_id(0), unset;
    Link link = {1};
    enum Mode mode = FAST;
    tile[id] = id;
    for (int j = 0; j < 2; j++)
        link.grid[j][0] = at(row, id + j) + tile[id ^ 1];
    row[id] = link.grid[1][0] + mode;
}"""
LAUNCH = ["k.spv", "--global", "4", "--local", "4", "arange:i32:4", "local:16"]
_SCRIPTS = [
    "break 10 item 1 if j == 0\nrun\nprint link\nprint/x row[0:2]\nwhatis link\nstep\nbt full\n"
    "up\ninfo locals\ninfo args\ninfo breakpoints\nfinish\nlist\ndisassemble\n",
    "run\nrace\ngoto other\nwork-group tile[id]\nwriter tile[1]\ngoto finding\ninfo findings\n"
    "reverse-step\ninfo launch\nsub-group\norigin unset\ncontinue\ncontinue\n",
    "start\nnext 3\nwatch link.grid[0][0]\ndisplay (char)id + mode\ncontinue\nitem 2\nstepi\n"
    "condition 1 id > 2\nignore 1 1\nprint *row@2\nrc\ndelete\ninfo items\nadvance 11\n",
]
WORDS = r"""id j row tile link tag at grid next unset mode FAST k . -> [ ] [ ] : @ ( ) ( ) * & - + /
% << >> ! ~ ? , == && 0 1 3 -1 10 4294967296 99999999999999999999999 1e999 0x 1.5 'a' %5 %99999 *7
if item (int) (char*) (float4) (ulong) (half) sizeof /x /f /c /z get_local_id(0) program.cl: other
writer finding locals full xyzw s0 hi""".split()
WORDS += [" "] * 20 + [f"\n{each.name} " for each in COMMANDS] + ["\nprint "] * 20


@cache
def _module(level: int, is_hostile: bool) -> bytes:
    module = compile_cl(_SOURCE, level=level, options=["-g"])
    return with_hostile_names(module) if is_hostile else module


@contextmanager
def beside_a_module(rng: random.Random) -> Iterator[None]:
    """The one that LAUNCH names."""
    module = _module(rng.choice((0, 0, 2)), rng.random() < 0.25)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path(LAUNCH[0]).write_bytes(module)
        yield


def mutate(seed: bytes, rng: random.Random) -> bytes:
    return edited(seed.decode(), WORDS, rng).encode(errors="surrogateescape")


def attempt(script: bytes, rng: random.Random) -> str:
    with beside_a_module(rng):
        done = command("debug", *LAUNCH, given=script)
    assert_inert(done.output)
    return f"status {done.exit_code}"


TARGET = Target(lambda: {"scripts": [each.encode() for each in _SCRIPTS]}, mutate, attempt)
