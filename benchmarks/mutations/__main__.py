"""How many single-instruction mutants `spirvm diff` catches unaided, and blames rightly.

The method is in benchmarks/README.md.
"""

import random
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

import frontends
from benchmarks.mutations.mutants import Mutant, mutants
from spirvm.binary.parser import parse
from spirvm.diagnostics import LimitReached
from spirvm.host.arguments import ArgumentReader
from spirvm.host.launch import LaunchSpec
from spirvm.verify.diff.judge import identical, outputs_of
from spirvm.verify.diff.rounds import Settings, diff_files
from spirvm.verify.subject import Subject, TooLong

WITNESSES = 8  # launches
STEPS = 50_000  # far more than any kernel here takes
SECONDS = 3  # for a mutant that never ends


class Case(NamedTuple):
    name: str
    launch: str
    own: bytes
    unlike: bytes  # the same source at the other level
    mutant: Mutant


def cases() -> Iterator[Case]:
    text = Path(__file__).with_name("kernels.cl").read_text()
    for launch, source, name in re.findall(r"(?ms)^// (--.*?)\n(kernel void (\w+).*?^})", text):
        built = [frontends.compile_source(source, frontends.Settings(n)).module for n in (0, 2)]
        for level, (own, unlike) in zip((0, 2), (built, built[::-1]), strict=True):
            for mutant in mutants(parse(own)):
                yield Case(f"{name} -O{level}", launch, own, unlike, mutant)


def has_witness(case: Case) -> bool:
    """Whether the kernel's own launch tells the mutant from the original, for some seed."""
    original, mutant = Subject("", case.own), Subject("", case.mutant.binary.encode())
    [kernel] = original.module.kernels.values()
    for seed in range(WITNESSES):
        _, whole, _, group, *texts = case.launch.replace("#", str(seed)).split()
        sizes = (tuple(map(int, each.split(","))) for each in (whole, group))
        arguments = tuple(ArgumentReader().arguments(kernel, texts).values())
        launch = LaunchSpec(b"", kernel.name, arguments, *sizes)
        right = original.watch(launch, STEPS)
        assert not right.findings, case.name
        try:
            seen = mutant.watch(launch, STEPS, fail_fast=True)
        except TooLong:
            return True
        if seen.findings or not identical(outputs_of(right), outputs_of(seen)):
            return True
    return False


def compare(right: bytes, mutant: Mutant) -> tuple[str, list[str]]:
    """The verdict, and the mutant's instruction that is blamed for a difference."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("a.spv", "b.spv")]
        for path, code in zip(paths, (right, mutant.binary.encode()), strict=True):
            path.write_bytes(code)
        try:
            [data] = diff_files(*map(str, paths), Settings(timeout=SECONDS))["comparisons"]
        except LimitReached:
            return "limit-reached", []
    trails = data["difference"]["trails"][1:] if data["difference"] else []
    steps = (step for trail in trails for step in trail["steps"])
    return data["verdict"], [step["instruction"] for step in steps if step["guilty"]]


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.1%})"


@click.command(help=__doc__)
@click.option("--count", default=200, show_default=True, help="How many mutants to draw.")
@click.option("--seed", default=0, show_default=True)
@click.option("--skip", default=0, help="How many of the draw to leave out first.")
def main(count: int, seed: int, skip: int) -> None:
    population = list(cases())
    random.Random(seed).shuffle(population)
    totals: Counter[tuple[str, str]] = Counter()
    sample = population[skip : skip + count]
    for number, case in enumerate(sample, skip):
        results = {"like": compare(case.own, case.mutant)}
        results["unlike"] = compare(case.unlike, case.mutant)
        caught = {
            pair: verdict in ("differ", "undefined-in-one", "limit-reached")
            for pair, (verdict, _) in results.items()
        }
        differs = any(caught.values()) or has_witness(case)
        notes = []
        for pair, (verdict, blamed) in results.items():
            right = any(each.startswith(f"%{case.mutant.culprit} =") for each in blamed)
            totals[pair, "not equivalent"] += differs
            totals[pair, "caught"] += caught[pair]
            totals[pair, "differ"] += verdict == "differ"
            totals[pair, "blamed"] += right
            wrong = f", but blames {blamed}" * (verdict == "differ" and not right)
            notes.append(f"{pair}: {verdict}{wrong}{', MISSED' * (differs and not caught[pair])}")
        click.echo(f"{number} {case.name}: {case.mutant.change}; {'; '.join(notes)}", err=True)
    drawn = len(sample)
    click.echo(f"{drawn} of {len(population)} mutants")
    for pair in ("like", "unlike"):
        caught_count = totals[pair, "caught"]
        click.echo(
            f"{pair} pairs: caught {share(caught_count, totals[pair, 'not equivalent'])} that are"
            f" not equivalent, and {share(caught_count, drawn)} in all;"
            f" blamed rightly in {share(totals[pair, 'blamed'], totals[pair, 'differ'])}"
        )


if __name__ == "__main__":
    main()
