"""`--made-by`, which sets its variable for the command and for the processes that it starts."""

import os

import click

from spirvm.ir.producers.table import VARIABLE, parse_override


def _override(ctx: click.Context, _: click.Parameter, given: str | None) -> None:
    before = os.environ.get(VARIABLE)
    try:
        parse_override(before or "" if given is None else given)
    except ValueError as error:
        raise click.BadParameter(
            str(error), param_hint=VARIABLE if given is None else None
        ) from None

    def restore() -> None:
        if before is None:
            os.environ.pop(VARIABLE, None)
        else:
            os.environ[VARIABLE] = before

    if given is not None:
        os.environ[VARIABLE] = given
    ctx.find_root().call_on_close(restore)  # a saved launch may set it too


made_by_option = click.option(
    "--made-by",
    metavar="WORDS",
    expose_value=False,
    callback=_override,
    help="Override what is allowed a compiler: translator, backend or other; optimised or"
    " unoptimised; no-ALLOWANCE. `spirvm info` shows the allowances.",
)
