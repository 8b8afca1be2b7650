"""The options that describe a launch, for every command that makes one."""

import re
from collections.abc import Sequence

import click

from spirvm.commands.made_by import made_by_option
from spirvm.commands.settings import Rules, setting_option, suppressions_option, together
from spirvm.diagnostics.text import printable, quoted
from spirvm.engine.request import LAUNCH_SETTINGS, Options
from spirvm.host.errors import BadInput, about
from spirvm.host.files import check_destination
from spirvm.host.launch import SAVED_SUFFIX, Constants
from spirvm.host.numbers import parse_numbers
from spirvm.host.program import make_options
from spirvm.runtime.float_mode import DefaultFloatMode

ARGUMENT_HELP = """\b
Each ARG is one of these, with NAME= before it to give it out of order:
  2.5   1,2,3,4   value:FILE      a scalar, a vector, a struct
  x.npy   x.csv   f32:x.csv       a buffer from a file,
  raw:f32:x.bin   i32:1,2,3       from raw bytes, or from numbers
  zeros:f32:1024  arange:i32:8    a generated buffer
  random:f32:64x64[:SEED]
  mixed:i32:256[:SEED][:0..63]    with edge cases mixed in
  ro:ARG          null            a read-only buffer, a null pointer
  local:BYTES                     local memory
  x.png           linear,clamp    an image (or any buffer form), a sampler
Element types: i8 u8 i16 u16 i32 u32 i64 u64 f16 f32 f64.
"""


class Sizes(click.ParamType):
    name = "X[,Y[,Z]]"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, ...]:
        if not re.fullmatch(r"[0-9]{1,20}([,x][0-9]{1,20}){0,2}", value):
            self.fail(f"{quoted(value)} is not 1 to 3 sizes, such as 64,64", param, ctx)
        return tuple(map(int, re.split("[,x]", value)))


class Assignment(click.ParamType):
    name = "KEY=VALUE"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, str]:
        key, _, assigned = value.partition("=")
        if not key or not assigned:
            self.fail(f"{quoted(value)} is not of the form {param and param.metavar}", param, ctx)
        return key, assigned


class LaunchCommand(click.Command):
    """A negative number is an argument. Any other unknown option is still an error."""

    ignore_unknown_options = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [p for p in self.get_params(ctx) if isinstance(p, click.Option)]
        takes_value = {name: not o.is_flag for o in options for name in o.opts + o.secondary_opts}
        words = iter(args)
        for word in words:
            name = word.partition("=")[0]
            if word == "--":
                break
            if takes_value.get(word):
                next(words, None)
            elif name not in takes_value and re.match(r"-(?![\d.]|inf|nan)", word, re.IGNORECASE):
                from difflib import get_close_matches

                close = get_close_matches(name, takes_value)
                raise click.NoSuchOption(name, possibilities=close, ctx=ctx)
        with DefaultFloatMode():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with DefaultFloatMode():
            return super().invoke(ctx)


# The command gathers these in `**flags`, and makes `LaunchFlags(**flags)`.
launch_options = together(
    click.option("--kernel", metavar="NAME", help="The kernel, if the module has several."),
    click.option("--global", "global_size", type=Sizes(), help="Work-items in each dimension."),
    click.option("--local", "local_size", type=Sizes(), help="The work-group size."),
    click.option("--offset", "global_offset", type=Sizes(), help="The global offset."),
    click.option(
        "--spec",
        type=Assignment(),
        multiple=True,
        metavar="ID=VALUE",
        help="Set a specialisation constant, by id or name.",
    ),
    *(setting_option(each, multiple=each.name == "allow") for each in LAUNCH_SETTINGS),
    suppressions_option,
    made_by_option,
)


class LaunchFlags:
    def __init__(
        self,
        kernel: str | None,
        global_size: tuple[int, ...] | None,
        local_size: tuple[int, ...] | None,
        global_offset: tuple[int, ...] | None,
        spec: Sequence[tuple[str, str]],
        suppressions: Rules | None = None,
        **settings: str | None,
    ) -> None:
        self.kernel, self.spec = kernel, spec
        self.global_size, self.local_size = global_size, local_size
        self.global_offset = global_offset
        self.given = {name: text for name, text in settings.items() if text is not None}
        self.options = make_options(**self.given)
        self.rules = dict.fromkeys(sorted(self.options.allow), "--allow") | (suppressions or {})
        if suppressions is not None:
            self.given.setdefault("allow", "")
            self.options = self.options._replace(allow=frozenset(self.rules))

    def over(self, saved: Options) -> Options:
        """What the command line gives overrides a saved launch's options."""
        return saved._replace(**{name: getattr(self.options, name) for name in self.given})


def _spec_constant(key: str, text: str) -> tuple[int | str, object]:
    with about(f"--spec {quoted(key)}"):
        numbers = parse_numbers(text)
    name = int(key) if re.fullmatch("[0-9]{1,10}", key) else key
    return name, numbers[0] if len(numbers) == 1 else tuple(numbers)


def spec_constants(flags: LaunchFlags) -> Constants:
    return tuple(_spec_constant(key, text) for key, text in flags.spec)


save_launch_option = click.option(
    "--save-launch",
    metavar=f"FILE{SAVED_SUFFIX}",
    help="Write the module, inputs and options to one file, which `run` replays.",
)


def check_launch_file(path: str, inputs: list[str]) -> None:
    with about(printable(path)):
        if not path.lower().endswith(SAVED_SUFFIX):
            raise BadInput(f"the name of a saved launch ends in {SAVED_SUFFIX}")
        check_destination(path, inputs)
