"""Load and run mutated modules. Anything but one of spirvm's own errors is a failure.

    python -m tools.fuzz --count 100000 [--seed N] [--engine E] [--keep FOLDER] [MODULE.spv ...]

The modules to mutate are those named, or else the repository's kernels from every producer.
"""

import random
import signal
import struct
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np

import frontends
import spirvm
from spirvm.binary import Binary, Instruction, parse
from spirvm.binary.tables import CORE
from spirvm.engine.choice import Choice
from spirvm.ir.interface import Parameter, Passing
from tests.native.comparing import TALLY, launch_on_both

ROOT = Path(__file__).parents[1]
EDGES = (0, 1, 2, 3, 4, 7, 8, 16, 32, 33, 63, 64, 65, 255, 0xFFFF, 1 << 20, 1 << 31, (1 << 32) - 1)
GUARD, BUFFER = 256, 1024  # bytes
HANG_SECONDS = 20  # of processor time


def own_modules(folders: tuple[str, ...] = ("tests", "examples")) -> list[bytes]:
    paths = sorted(path for folder in folders for path in (ROOT / folder).rglob("*.*"))
    modules = [frontends.assemble(p.read_text()) for p in paths if p.suffix == ".spvasm"]
    for path in (path for path in paths if path.suffix == ".cl"):
        for producer, level in (("translator", 0), ("backend", 2)):
            settings = frontends.Settings(level=level, lines=False)
            try:
                modules.append(
                    frontends.compile_source(path.read_text(), settings, producer).module
                )
            except frontends.ToolFailed:  # not every producer takes every kernel
                continue
    return modules


def _changed(old: Instruction, binary: Binary, rng: random.Random) -> Instruction:
    """Mostly well formed, so that it gets past the parser."""
    other, operands = rng.choice(binary.instructions), list(old.operands)
    way = rng.random()
    if way < 0.15 and old.type_id:
        types = [each for each in binary.instructions if each.op.startswith("OpType")]
        return old._replace(type_id=rng.choice(types or [other]).result_id)
    if way < 0.35 or not operands:
        alike = {kinds for name, kinds, _ in CORE.values() if name == old.op}
        names = [name for name, kinds, _ in CORE.values() if kinds in alike]
        return old._replace(op=rng.choice(names or [other.op]))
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
    binary = parse(module)
    instructions = binary.instructions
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


def _argument(parameter: Parameter, room: np.ndarray[Any, Any], rng: random.Random) -> Any:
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


@contextmanager
def _watchdog() -> Iterator[None]:
    def bark(*_: object) -> None:
        raise TimeoutError(f"no result in {HANG_SECONDS} s")

    before = signal.signal(signal.SIGVTALRM, bark)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _launch(program: Any, name: str, rng: random.Random, engine: str) -> None:
    kernel = program.kernels[name]
    rooms = np.full((len(kernel.parameters), BUFFER + 2 * GUARD), 0xA5, np.uint8)
    small = np.random.default_rng(rng.getrandbits(32)).integers(0, 9, BUFFER // 4, np.uint32)
    rooms[:, GUARD:-GUARD] = small.view(np.uint8)
    values = [_argument(*pair, rng) for pair in zip(kernel.parameters, rooms, strict=True)]
    size = kernel.local_size or rng.choice((1, 8, 8, 40))
    options = {"checks": rng.choice(("all", "none")), "seed": rng.choice((0, 0, 5))}
    options |= {"engine": engine, **({"seed": 0} if engine == "native" else {})}
    try:
        program.run(name, *values, global_size=size, local_size=size, timeout=0.1, **options)
    finally:
        assert (rooms[:, :GUARD] == 0xA5).all() and (rooms[:, -GUARD:] == 0xA5).all(), "overrun"


def attempt(module: bytes, rng: random.Random, engine: str = "auto") -> str:
    """How far a module got. Raises whatever is spirvm's fault."""
    stage = "loading"
    with _watchdog(), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            program = spirvm.load(module)
            if not program.kernels:
                return "no kernel"
            stage = "launching"
            _launch(program, rng.choice([*program.kernels]), rng, engine)
        except spirvm.Error as error:
            assert "\x1b" not in str(error), "the message can act on a terminal"
            return f"{stage}: {type(error).__name__}"
    return "ran"


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--count", default=100_000, show_default=True)
@click.option("--seed", default=0, help="The first mutation's number. Each can be repeated alone.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="For failures.")
@click.option(
    "--engine",
    type=click.Choice(["auto", "interpreter", "native", "both"]),
    default="auto",
    help="With both, native code is held to the interpreter.",
)
def main(paths: tuple[Path, ...], count: int, seed: int, keep: Path | None, engine: str) -> None:
    if engine == "both":
        Choice.launch, engine = launch_on_both, "native"  # type: ignore[method-assign]
    modules = [path.read_bytes() for path in paths] or own_modules()
    results: Counter[str] = Counter()
    for number in range(seed, seed + count):
        rng = random.Random(number)
        module = mutate(rng.choice(modules), rng)
        try:
            results[attempt(module, rng, engine)] += 1
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            failure = f"FAILED {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            if failure not in results:
                click.echo(f"mutation {number}:\n{traceback.format_exc(-4)}", err=True)
                if keep:
                    keep.mkdir(exist_ok=True)
                    (keep / f"{number}.spv").write_bytes(module)
            results[failure] += 1
    for result, times in (*sorted(results.items()), *TALLY.most_common()):
        click.echo(f"{times:8,} {result}")
    raise SystemExit(any(result.startswith("FAILED") for result in results))


if __name__ == "__main__":
    main()
