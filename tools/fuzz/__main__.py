"""Mutates what spirvm reads. Anything but one of its own errors is a failure.

    python -m tools.fuzz TARGET FOLDER [--count N] [--first N]

FOLDER gets the seeds, a journal, and NUMBER.input and NUMBER.txt for each failure. The same
command again goes on where it stopped, and tries the failures again.
"""

import os
from collections import Counter
from importlib import import_module
from pathlib import Path

import click

from tools.fuzz.campaign import FAILED, Campaign


@click.command(help=__doc__)
@click.argument(
    "target", type=click.Choice(["modules", "suppressions", "launches", "scripts", "dap"])
)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--count", default=100_000, show_default=True)
@click.option("--first", default=0, help="The first case's number, which is its random seed.")
def main(target: str, folder: Path, count: int, first: int) -> None:
    os.environ.setdefault("SPIRVM_CACHE", str(folder / "cache"))
    campaign = Campaign(import_module(f"tools.fuzz.{target}").TARGET, folder)
    campaign.run(numbers := range(first, first + count))
    rows = [row for number, row in campaign.journal().items() if number in numbers]
    for column in range(max(map(len, rows), default=0)):
        for text, times in Counter(row[column] for row in rows if row[column:]).most_common():
            click.echo(f"{times:8,} {text}")
        click.echo()
    raise SystemExit(any(row[1].startswith(FAILED) for row in rows))


if __name__ == "__main__":
    main()
