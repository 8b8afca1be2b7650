"""Makes a program from a seed: some variables, then fragments that read and change them."""

import re
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from spirvm.verify.hunt import templates
from spirvm.verify.hunt.oracle import Inputs

SIGNATURE = "kernel void k(global const ulong *in, global ulong *out)"
WORDS, RESULTS = 4, 8  # of `in` and of `out`, for each work-item
_GLOBAL_SIZE, _LOCAL_SIZE, _SUB_GROUP_SIZE = 16, 8, 4
_BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
_TYPES = [sign + name for name in _BITS for sign in ("", "u")]
_VARIABLES = "abcd"
_EDGES = [(1 << bits) + step for bits in (0, 1, 3, 7, 8, 15, 16, 31, 32, 63) for step in (-1, 0)]
_HOLE = re.compile(r"\$(.)")


class Fragment(NamedTuple):
    name: str
    declarations: str  # at program scope
    statements: str


class Generated(NamedTuple):
    """The fragment at index `n` gives each work-item's result `n`."""

    opening: str
    fragments: Sequence[Fragment]

    def source(self, only: int | None = None) -> str:
        chosen = self.fragments if only is None else [self.fragments[only]]
        lines = [each.declarations for each in chosen if each.declarations]
        lines += [f"{SIGNATURE} {{", self.opening, *(each.statements for each in chosen), "}"]
        return "\n".join(lines) + "\n"


class _Filler:
    """Holds the choices that stay the same throughout a fragment."""

    def __init__(self, random: Random, suffix: int) -> None:
        self.random = random
        name = random.choice(_TYPES)
        signed = name.removeprefix("u")
        self.count = random.choice((2, 2, 3, 3, 4, 4, 8, 16))
        self.fixed = {
            "T": name,
            "S": signed,
            "U": f"u{signed}",
            "B": str(_BITS[signed]),
            "W": "ulong" if signed == "long" else "uint",
            "R": random.choice(_TYPES),
            "F": random.choice(("float", "float", "double")),
            "N": str(self.count),
            "P": random.choice(("2", "4", "8", "16")),
            "A": random.choice(_TYPES[4:]),
            "n": str(suffix),
            "_": "",
        }

    def _constant(self) -> str:
        value = self.random.choice([*_EDGES[:-1], self.random.randrange(100)])
        return f"({-value})" if value and self.random.random() < 0.25 else str(value)

    def _components(self, count: int) -> str:
        return "s" + "".join(f"{self.random.randrange(self.count):x}" for _ in range(count))

    def _vector(self, element: str, depth: int, leaves: str) -> str:
        floating = element == self.fixed["F"]
        forms = [*templates.VECTORS, *templates.INTEGER_VECTORS * (not floating)]
        text = self.random.choice(forms if depth > 1 else forms[:3])
        members = [f"({element})$e" if n < 4 else f"({element})$k" for n in range(self.count)]
        self.random.shuffle(members)
        text = text.replace("$L", ", ".join(members)).replace("$E", element)
        text = self.fill(text.replace("$X", "\0"), 0, leaves)
        return re.sub("\0", lambda _: self._vector(element, depth - 1, leaves), text)

    def _hole(self, letter: str, depth: int, leaves: str) -> str:
        choice = self.random.choice
        match letter:
            case "e" if depth <= 0 or self.random.random() < 0.35:
                return choice(leaves)
            case "e":
                return self.fill(choice(templates.EXPRESSIONS), depth - 1, leaves)
            case "x":
                return self.fill("($e `^ | &` i)" if depth else "i", depth, leaves + "ii")
            case "c":
                return self.fill(
                    choice(templates.CONDITIONS[: None if depth > 0 else 4]), depth - 1, leaves
                )
            case "s":
                return self.fill(
                    choice(templates.STATEMENTS[: None if depth > 0 else 4]), depth - 1, leaves
                )
            case "f":
                return self.fill(
                    choice(templates.FLOATS[: None if depth > 0 else 2]), depth - 1, leaves
                )
            case "V" | "Y" | "Z":
                return self._vector(
                    self.fixed[{"V": "T", "Y": "U", "Z": "F"}[letter]], depth, leaves
                )
            case "m" | "w":
                return self._components(1 if letter == "m" else self.count)
            case "t":
                return choice(_TYPES)
            case "v":
                return choice(_VARIABLES)
            case "k":
                return self._constant()
            case "d":
                return choice(
                    ("2", "3", "5", "7", "8", "10", "255", "256", "(-3)", "(-8)", "65537")
                )
        return self.fixed[letter]

    def fill(self, template: str, depth: int, leaves: str = _VARIABLES) -> str:
        text = re.sub("`(.*?)`", lambda found: self.random.choice(found[1].split()), template)
        return _HOLE.sub(lambda found: self._hole(found[1], depth, leaves), text)


def _fragment(random: Random, name: str, template: str, index: int) -> Fragment:
    filler = _Filler(random, index)
    text = filler.fill(random.choice(template.split("##")), random.choice((0, 1, 1, 2, 2, 3)))
    declarations, _, text = text.rpartition("@@")
    outer, _, body = text.rpartition("@")
    feedback = filler.fill("`$_ $v^=r; $v=r;`", 0)
    statements = f"{outer} {{ ulong r = 0; {body.strip()} o[{index}] = r; {feedback} }}"
    return Fragment(name, declarations.strip(), statements.strip())


def generate(random: Random, names: Sequence[str] = ()) -> Generated:
    """Each program draws on three families at most, so that one fault does not spoil all."""
    everything = {name: text for family in templates.FAMILIES for name, text in family.items()}
    families = random.choices(templates.FAMILIES, [*map(len, templates.FAMILIES)], k=3)
    names = names or [random.choice(list(random.choice(families))) for _ in range(RESULTS)]
    opening = (
        "uint g = get_global_id(0); uint l = get_local_id(0);"
        f" global ulong *o = out + {RESULTS} * g;"
    )
    for index, variable in enumerate(_VARIABLES):
        opening += f" {random.choice(_TYPES)} {variable} = in[{WORDS} * g + {index}];"
    fragments = [_fragment(random, name, everything[name], n) for n, name in enumerate(names)]
    return Generated(opening, fragments)


def inputs(random: Random) -> Inputs:
    def word() -> int:
        edge = random.choice(_EDGES)
        return random.choice((edge, -edge, random.randrange(16), random.getrandbits(64))) % 2**64

    words = tuple(word() for _ in range(WORDS * _GLOBAL_SIZE))
    return Inputs(words, RESULTS * _GLOBAL_SIZE, _GLOBAL_SIZE, _LOCAL_SIZE, _SUB_GROUP_SIZE)
