"""What the targets share: mutations of text and of JSON, and a check of what is shown."""

import random
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy

from click.testing import CliRunner, Result

from spirvm.binary import parse
from spirvm.commands import cli
from spirvm.diagnostics.status import Status

FORGED = "forged"  # starts a line wherever HOSTILE is not escaped
HOSTILE = f"\x1b[2J\r\n{FORGED}\u202e {{0}} [a](1) `<b>` #%s"
_ODD = [*"\0\t\r\n\x0c\x85\u2028\ufeff\xa0é²٣\udcff", "9" * 5000, "(" * 300, HOSTILE]
_VALUES = [None, True, False, -1, 0, 1, 2, 3, 5, 64, 1 << 31, 1 << 40, 1 << 70, 0.5, float("nan")]
_VALUES += ["", "1", HOSTILE, "\0", "\ud800", [], [1], [{}], [0, 0, 0, 0], {}]
Json = dict[str, object] | list[object]


def with_hostile_names(module: bytes) -> bytes:
    """Of its kernels, functions, variables, types and files."""
    binary = parse(module)
    for at, each in enumerate(binary.instructions):
        if each.op in ("OpName", "OpString", "OpEntryPoint", "OpMemberName"):
            texts = [x + HOSTILE if isinstance(x, str) and x else x for x in each.operands]
            binary.instructions[at] = each._replace(operands=texts)
    return binary.encode()


def assert_inert(shown: str) -> None:
    assert re.sub("[\n\t]", "", shown).isprintable(), f"this can act on a terminal: {shown!a}"
    assert not re.search(rf"^\s*{FORGED}\b.*\{{0\}}.*\[a\]", shown, re.M), f"forged: {shown!a}"


def command(*words: object, given: bytes = b"") -> Result:
    """Without `color`, click would remove escape sequences from what it captures."""
    done = CliRunner().invoke(cli, [*map(str, words)], given, catch_exceptions=False, color=True)
    assert done.exit_code != Status.INTERNAL_ERROR, done.stderr
    return done


def edited(text: str, words: Sequence[str], rng: random.Random) -> str:
    pieces = re.findall(r"\w+|\W", text)
    for _ in range(rng.choice((1, 1, 2, 4, 8))):
        at = rng.randrange(len(pieces) + 1)
        new = rng.choices(rng.choice((words, words, words, _ODD)), k=rng.choice((0, 1, 1, 2, 5)))
        pieces[at : at + rng.choice((0, 1, 1, 3))] = new
    return "".join(pieces)


def _places(data: Json) -> Iterator[tuple[Json, str | int]]:
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from _places(data[key])


def damage(data: Json, rng: random.Random) -> None:
    """Removes one value, or replaces it with an odd one or with another of the same document."""
    places = [*_places(data)]
    holder, key = rng.choice(places)
    alike = [at[name] for at, name in places if type(at[name]) is type(holder[key]) in (int, str)]
    way = rng.random()
    if way < 0.1:
        del holder[key]
    else:
        holder[key] = deepcopy(rng.choice(alike if alike and way < 0.4 else _VALUES))
