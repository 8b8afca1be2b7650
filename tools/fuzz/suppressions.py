"""Reads mutated files of rules, as they are and as other editors would save them."""

import random
import re
import tempfile
from pathlib import Path

from spirvm.diagnostics import Finding, Kind, Place, Site, Step
from spirvm.diagnostics.policy import Allowance, covering, parse_allowance
from spirvm.diagnostics.suppressions import read_suppressions
from tools.fuzz.campaign import Target
from tools.fuzz.texts import assert_inert, edited

_SEED = b"""# Deliberate
data-race:tile  # by its name
out-of-bounds@scan_*
out-of-bounds:0@third_party/*.cl
out-of-bounds:@ns::at<int, float>
"""
_WORDS = [*Kind, *"::@@**?[]!^-#, \\/", "a", "0", "slope", "[z-a]", "*a" * 40, "@" * 300]
_SITE = Site("_ZN2ns2atIifEEfi", "", file=f"/src/{'a' * 200}/at.h", line=1)
_PLACE = Place("a", "", "global", 32, 32, 4, 0)
_FINDING = Finding(Kind.OUT_OF_BOUNDS, "slope", "", (Step("read", _SITE),), _PLACE)


def mutate(seed: bytes, rng: random.Random) -> bytes:
    return edited(seed.decode(), _WORDS, rng).encode(errors="surrogateescape")


def _rules(data: bytes) -> set[Allowance] | None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "rules")).write_bytes(data)
        try:
            return set(read_suppressions(path))
        except ValueError as error:
            assert re.match(rf"{re.escape(str(path))}:\d+: ", str(error)), "it names no line"
            assert_inert(str(error))
            return None


def _saved_again(data: bytes, rng: random.Random) -> bytes:
    text, end = data.decode(errors="surrogateescape"), rng.choice(("\n", "\r\n", "\r"))
    text = re.sub("\r\n?|\n", rng.choice(("", " ", "\t")) + end * rng.randint(1, 2), text)
    encodings = ("utf-8", "utf-8-sig", *("utf-16", "utf-32") * ("\udcff" not in text))
    return text.encode(rng.choice(encodings), "surrogateescape")


def attempt(data: bytes, rng: random.Random) -> str:
    rules = _rules(data)
    assert rules == _rules(_saved_again(data, rng)), "another editor changes its meaning"
    if rules is None:
        return "refused"
    assert rules == {parse_allowance(str(rule)) for rule in rules}, "a rule does not spell itself"
    return "allows the finding" if covering(_FINDING, rules) else "read"


TARGET = Target(lambda: {"rules": [_SEED]}, mutate, attempt)
