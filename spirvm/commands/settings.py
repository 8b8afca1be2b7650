"""A setting as a flag, and several flags as one decorator."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeVar

import click

from spirvm.diagnostics.policy import Allowance
from spirvm.engine.settings import Setting, spell_bytes

Command = TypeVar("Command", bound=Callable[..., object])
Rules = dict[Allowance, str]  # each with where it was written
RULE_FILES = "spirvm.suppressions"  # in the context's `meta`
Given = bool | str | Sequence[str] | None


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda function: reduce(lambda inner, option: option(inner), options[::-1], function)


def setting_option(setting: Setting, multiple: bool) -> Callable[[Command], Command]:
    """The command gets the text that the variable would hold, or None without the flag."""

    def to_text(_: click.Context, __: click.Parameter, value: Given) -> str | None:
        if isinstance(value, str):
            return value
        if not value:
            return None
        return "1" if value is True else ",".join(value) if setting.is_list else value[-1]

    if not setting.metavar:
        return click.option(setting.flag, is_flag=True, callback=to_text, help=setting.help)
    help, default = setting.help, setting.default
    if isinstance(default, int) and "|" not in setting.metavar:
        help += f"  [default: {spell_bytes(default) if setting.metavar == 'BYTES' else default}]"
    return click.option(
        setting.flag, metavar=setting.metavar, multiple=multiple, callback=to_text, help=help
    )


def _read_rules(ctx: click.Context, __: click.Parameter, paths: Sequence[str]) -> Rules | None:
    ctx.meta[RULE_FILES] = paths
    if not paths:
        return None
    from spirvm.diagnostics.suppressions import read_suppressions

    try:
        return read_suppressions(paths)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


suppressions_option = click.option(
    "--suppressions",
    metavar="FILE",
    multiple=True,
    callback=_read_rules,
    help="Rules as for --allow, one a line, with comments after #.",
)
