"""The launch that a command line asks for: given, replayed or generated."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from spirvm.commands import output
from spirvm.commands.modules import module_bytes, shell_word
from spirvm.commands.options import LaunchFlags, spec_constants
from spirvm.diagnostics import Finding
from spirvm.diagnostics.render import as_data, render_all
from spirvm.diagnostics.status import Status
from spirvm.diagnostics.text import plural
from spirvm.engine.request import NDRange
from spirvm.host.arguments import ArgumentReader
from spirvm.host.errors import naming
from spirvm.host.launch import SAVED_SUFFIX, LaunchSpec
from spirvm.host.program import Program, argument_warnings
from spirvm.host.signatures import check_count, find_kernel, spell

if TYPE_CHECKING:
    from spirvm.host.saved import Saved
    from spirvm.verify.inputs.search import Generated


class Described(NamedTuple):
    launch: LaunchSpec
    program: Program  # built, but not yet used
    generated: "Generated | None" = None
    line: str | None = None  # the command that gives what was generated
    saved: "Saved | None" = None

    def sort(self, findings: Sequence[Finding]) -> "Sorted":
        made = self.generated
        doubtful = [each for each in findings if made and made.excuses(0, each)]
        data = made and {
            "line": self.line,
            "faults": [*map(as_data, doubtful)],
            "avoided": [*map(str, made.avoided)],
        }
        return Sorted([each for each in findings if each not in doubtful], doubtful, data)


class Sorted(NamedTuple):
    """A launch's findings, by whose fault they are."""

    certain: list[Finding]
    doubtful: list[Finding]  # generated inputs may have caused these
    generation: dict[str, Any] | None  # `made_up` in the JSON report

    def status(self, otherwise: Status) -> Status:
        if self.certain:
            return Status.UNDEFINED_BEHAVIOR
        return Status.USAGE if self.doubtful else otherwise

    def show(self, allowed: Sequence[Finding]) -> None:
        if allowed:
            output.remark(render_all(allowed, "allowed"))
        if self.doubtful:
            output.remark(render_all(self.doubtful, "generated inputs"))
            output.remark(
                "spirvm: no generated inputs avoided this, so give arguments that suit the kernel"
            )
        if self.certain:
            output.remark(render_all(self.certain))


def _replayed(path: str, texts: Sequence[str], flags: LaunchFlags) -> Described:
    """Options on the command line override the saved ones."""
    from spirvm.host import saved

    if texts or flags.kernel or flags.spec:
        raise click.UsageError("a saved launch holds its own kernel, arguments and constants")
    with naming(path):
        stored = saved.read(path)
        program = stored.launch.build()
    sizes = {name: size for name in NDRange._fields if (size := getattr(flags, name))}
    launch = stored.launch._replace(options=flags.over(stored.launch.options), **sizes)
    check_count(find_kernel(program.kernels, launch.kernel), len(launch.arguments))
    return Described(launch, program, saved=stored)


def _generate(
    path: str, texts: Sequence[str], flags: LaunchFlags, launch: LaunchSpec, given: dict[int, Any]
) -> tuple["Generated", str]:
    from spirvm.verify.inputs.search import Generator, Given, spell_inputs
    from spirvm.verify.inspect.coverage import unreached
    from spirvm.verify.subject import Subject

    with naming(path):
        subject = Subject(path, launch.module, launch.spec_constants)
        sizes = (flags.global_size, flags.local_size, flags.global_offset)
        generator = Generator([subject], launch.kernel, Given(given, *sizes), launch.options, 0)
        made = generator.make()
    words = ["spirvm", "run", path, *["--kernel", launch.kernel] * bool(flags.kernel)]
    words += [word for key, value in flags.spec for word in ("--spec", f"{key}={value}")]
    parameters = subject.module.kernels[launch.kernel].parameters

    def line_of(inputs: "Generated") -> str:
        return " ".join(map(shell_word, [*words, *spell_inputs(inputs, parameters), *texts]))

    line = line_of(made)
    output.remark(f"spirvm: generated the inputs. To change them, start from:\n  {line}")
    if made.avoided:
        output.remark(
            f"spirvm: wilder inputs were tried first, and gave: {', '.join(made.avoided)}"
        )
    if generator.doubtful:
        output.remark(
            "spirvm: these inputs give a finding, which may be their fault:\n"
            f"  {line_of(generator.doubtful)}"
        )
    aimed = generator.aimed
    if aimed and (missed := unreached(subject.module, launch.kernel, generator.entered)):
        blocks = plural(len(missed), "block")
        output.remark(f"spirvm: no inputs that were tried reach {blocks}: {aimed.why_unreached()}")
    return made, line


def describe(
    path: str, texts: Sequence[str], flags: LaunchFlags, reader: ArgumentReader
) -> Described:
    """The launch that a command line asks for. What it leaves out is generated."""
    options, constants = flags.options, spec_constants(flags)
    reader.inputs.append(path)
    if path.lower().endswith(SAVED_SUFFIX):
        return _replayed(path, texts, flags)
    with naming(path):
        module = module_bytes(path)
        program = Program(module, spec_constants=dict(constants))
    kernel = find_kernel(program.kernels, flags.kernel)
    given = reader.arguments(kernel, texts)
    arguments = tuple(given.get(parameter.index_) for parameter in kernel.parameters)
    reader.notes += argument_warnings(kernel, arguments)
    sizes = (flags.global_size or (), flags.local_size, flags.global_offset)
    launch = LaunchSpec(module, kernel.name, arguments, *sizes, options, constants)
    if len(given) == len(arguments) and flags.global_size:
        return Described(launch, program)
    if given and len(given) == len(arguments):
        raise click.UsageError(f"give the number of work-items with --global, for {spell(kernel)}")
    made, line = _generate(path, texts, flags, launch, given)
    return Described(made.launch, program, made, line)
