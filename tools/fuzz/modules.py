"""Loads mutated modules, and runs those that load on both engines, between guard bytes."""

import random
import struct
import warnings
from contextlib import redirect_stderr
from functools import cache
from io import StringIO
from unittest.mock import patch

import numpy as np

import spirvm
from spirvm.binary import Binary, Instruction, parse
from spirvm.binary.tables import CORE
from spirvm.diagnostics.text import printable
from spirvm.engine.choice import Choice
from spirvm.ir.interface import Parameter, Passing
from spirvm.memory.storage import Bytes, aligned_zeros
from tests.native.comparing import TALLY, launch_on_both
from tools.fuzz.campaign import Target
from tools.fuzz.seeds import families

EDGES = (0, 1, 2, 3, 4, 7, 8, 16, 32, 33, 63, 64, 65, 255, 0xFFFF, 1 << 20, 1 << 31, (1 << 32) - 1)
GUARD, BUFFER = 256, 1024  # bytes
_parsed = cache(parse)


@cache
def _alike(op: str) -> list[str]:
    """The instructions with the same kinds of operands."""
    own = {kinds for name, kinds, _ in CORE.values() if name == op}
    return [name for name, kinds, _ in CORE.values() if kinds in own]


def _changed(old: Instruction, binary: Binary, rng: random.Random) -> Instruction:
    """Mostly well formed, so that it gets past the parser."""
    other, operands = rng.choice(binary.instructions), list(old.operands)
    way = rng.random()
    if way < 0.15 and old.type_id:
        types = [each for each in binary.instructions if each.op.startswith("OpType")]
        return old._replace(type_id=rng.choice(types or [other]).result_id)
    if way < 0.35 or not operands:
        return old._replace(op=rng.choice(_alike(old.op) or [other.op]))
    at = rng.randrange(len(operands))
    if way < 0.4:
        operands[at : at + 1] = operands[at : at + 1] * rng.choice((0, 2))
        return old._replace(operands=operands, refs=())
    if isinstance(operands[at], str):
        operands[at] = rng.choice(("", '"\n\x1b[2J{0}%s', operands[at][:-1], operands[at] + "j"))
    elif at in old.refs:
        defining = {each.result_id: each for each in binary.instructions}
        was = defining.get(operands[at], other)
        peers = [id for id, each in defining.items() if id and each.type_id == was.type_id]
        operands[at] = rng.choice(peers) if peers and rng.random() < 0.6 else other.result_id
    else:
        nearby = operands[at] ^ 1 << rng.randrange(32)
        operands[at] = rng.choice((rng.choice(EDGES), rng.randrange(200), nearby))
    return old._replace(operands=operands)


def mutate(module: bytes, rng: random.Random) -> bytes:
    if rng.random() < 0.1:
        data = bytearray(module[: rng.randrange(len(module))] if rng.random() < 0.2 else module)
        for _ in range(rng.randint(1, 4) if len(data) > 4 else 0):
            word = rng.choice((rng.choice(EDGES), rng.getrandbits(32)))
            struct.pack_into("<I", data, rng.randrange(len(data) - 3), word)
        return bytes(data)
    binary = _parsed(module)
    binary = binary._replace(instructions=(instructions := [*binary.instructions]))
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        places = [rng.randrange(len(instructions)) for _ in range(3)]
        at = next((at for at in places if instructions[at].result_id), places[0])
        way = rng.random()
        if way < 0.05:
            del instructions[places[0]]
        elif way < 0.12:
            instructions.insert(places[1], instructions.pop(at) if way < 0.1 else instructions[at])
        else:
            at = at if way < 0.7 else places[0]
            instructions[at] = _changed(instructions[at], binary, rng)
    return binary.encode()


def _argument(parameter: Parameter, room: Bytes, rng: random.Random) -> object:
    buffer = room[GUARD:-GUARD]
    match parameter.passing:
        case Passing.VALUE:
            size = min(parameter.type.size, 1 << 16)
            return rng.choice((2, 8, rng.getrandbits(8))).to_bytes(size + 1, "little")[:size]
        case Passing.LOCAL:
            return spirvm.Local(BUFFER)
        case Passing.IMAGE:
            return buffer.view(np.float32).reshape(8, 8, 4)
        case Passing.SAMPLER:
            return "clamp"
    return buffer


def _launch(program: spirvm.Program, rng: random.Random, engine: str) -> None:
    kernel = rng.choice([*program.kernels.values()])
    count, width = len(kernel.parameters), BUFFER + 2 * GUARD
    rooms = aligned_zeros(count * width).reshape(count, width)
    small = np.random.default_rng(rng.getrandbits(32)).integers(0, 9, BUFFER // 4, np.uint32)
    rooms[:], rooms[:, GUARD:-GUARD] = 0xA5, small.view(np.uint8)
    values = [_argument(*pair, rng) for pair in zip(kernel.parameters, rooms, strict=True)]
    group = kernel.local_size or (rng.choice((1, 8, 8, 8, 8, 40)),)
    whole = (2 * group[0], *group[1:])
    checks, seed = rng.choice(("all", "all", "all", "none")), rng.choice((0, 0, 5))
    options = {"checks": checks, "engine": engine, "seed": 0 if engine == "native" else seed}
    try:
        program.run(
            kernel.name, *values, global_size=whole, local_size=group, timeout=0.1, **options
        )
    finally:
        assert (rooms[:, :GUARD] == 0xA5).all() and (rooms[:, -GUARD:] == 0xA5).all(), "overrun"


def attempt(module: bytes, rng: random.Random, engine: str = "auto") -> str:
    stage = "loading"
    with warnings.catch_warnings(), redirect_stderr(StringIO()) as told:
        warnings.simplefilter("ignore", UserWarning)
        try:
            program = spirvm.load(module)
            if not program.kernels:
                return "no kernel"
            stage = "launching"
            _launch(program, rng, engine)
        except spirvm.Error as error:
            told.write(str(error))
            return f"{stage}: {type(error).__name__}"
        finally:
            assert "\x1b" not in told.getvalue(), "the message can act on a terminal"
    return "ran"


def attempt_on_both(module: bytes, rng: random.Random) -> str:
    """After a tab, what native code made of a launch that the interpreter saw to its end."""
    TALLY.clear()
    with patch.object(Choice, "set_up", launch_on_both):
        outcome = attempt(module, rng, "native")
    return "\t".join([outcome, *(f"native: {printable(each, 80)}" for each in [*TALLY][-1:])])


_SHARES = dict(compiled=15, debug=10, extensions=20, instructions=51, producers=3, sycl=1)
TARGET = Target(families, mutate, attempt_on_both, _SHARES)
