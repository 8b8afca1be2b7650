"""`--made-by`, which sets its variable for the command and for the processes that it starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import click

from spirvm.ir.producers.table import VARIABLE, parse_override


@contextmanager
def made_by(given: str | None) -> Iterator[None]:
    before = os.environ.get(VARIABLE)
    if given is not None:
        os.environ[VARIABLE] = given
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(VARIABLE, None)
        else:
            os.environ[VARIABLE] = before


def _override(ctx: click.Context, _: click.Parameter, given: str | None) -> None:
    try:
        parse_override(os.environ.get(VARIABLE, "") if given is None else given)
    except ValueError as error:
        raise click.BadParameter(
            str(error), param_hint=VARIABLE if given is None else None
        ) from None
    ctx.find_root().with_resource(made_by(given))


made_by_option = click.option(
    "--made-by",
    metavar="WORDS",
    expose_value=False,
    callback=_override,
    help="Say which compiler made the module, and so which of its quirks are allowed for:"
    " translator, backend or other; optimised or unoptimised; no-ALLOWANCE. See `spirvm info`.",
)
