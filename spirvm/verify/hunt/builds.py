"""The ways to compile a program. Each is a shell command, which a report can quote as it ran."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import frontends
from frontends.programs import execute, which
from frontends.scratch import require_room, scratch_folder
from spirvm.verify.diff.sources import LEVELS, at_each_level, refusal_of
from spirvm.verify.diff.verdicts import Refusal, Verdict

SOURCE, MODULE = "{source}", "{module}"
OWN = "command"  # the producer of a build that the user spelled out
_EXTENSIONS = ("SPV_KHR_no_integer_wrap_decoration", "SPV_KHR_bit_instructions")
_CPU_SECONDS = 20  # unlike a timeout, it does not depend on the machine's load
_PASS = re.compile(r"Running pass '([^']*)' on function|Running pass \"([^\"]*)\"")


class Build(NamedTuple):
    producer: str
    label: str
    script: str
    programs: tuple[str, ...]
    recipe: tuple[frontends.Producer, frontends.Settings] | None = None  # of an installed one

    def command(self, source: str, module: str) -> str:
        return self.script.replace(SOURCE, shlex.quote(source)).replace(MODULE, shlex.quote(module))

    def versions(self) -> list[str]:
        found = []
        for program in self.programs:
            with suppress(frontends.ToolFailed):
                lines = execute([program, "--version"])[0].decode(errors="replace").splitlines()
                said = next((line for line in lines if re.search(r"\d\.\d", line)), "")
                found += [f"{os.path.basename(program)}: {said.strip()}"] * bool(said)
        return found

    def compile(self, source: str) -> bytes | Refusal:
        with scratch_folder() as folder:
            (path := folder / "k.cl").write_text(source)
            command = self.command(str(path), str(module := folder / "k.spv"))
            try:
                execute(
                    ["/bin/sh", "-c", f"ulimit -c 0; ulimit -t {_CPU_SECONDS}\n{command}{_TAIL}"]
                )
            except frontends.ToolFailed as error:
                require_room(folder, error.log)
                return _refusal(error.log.replace(f"{folder}/", ""))
            require_room(folder)
            if not module.is_file():
                return Refusal(Verdict.BUILD_REFUSED, "the command wrote no module")
            return module.read_bytes()


_TAIL = '\ns=$?; [ $s -le 128 ] || echo "crashed with signal $((s - 128))" >&2; exit $s'


def _refusal(log: str) -> Refusal:
    verdict, reason = refusal_of("", log)
    reason = reason.removeprefix(": ")
    if reason.rstrip().endswith(":"):  # the translator goes on in the next line
        reason = " ".join([reason.rstrip(), *log.partition(reason)[2].split()[:1]])
    if verdict is Verdict.COMPILER_CRASHED and (passes := _PASS.findall(log)):
        reason += f" (in {''.join(passes[-1])})"
    return Refusal(verdict, reason)


def _word(word: str) -> str:
    return word if word.startswith((SOURCE, MODULE)) else shlex.quote(word)


def _program(path: str) -> str:
    """By its name alone, where the shell would find the same."""
    name = os.path.basename(path)
    found = which(name)
    return name if found == path and os.path.dirname(path) in os.get_exec_path() else path


def installed(options: Sequence[str]) -> list[Build]:
    """Each producer at every level, or at -O0 and the levels among the options."""
    common = frontends.Settings(options=["-w", *options], spirv_extensions=_EXTENSIONS, lines=False)
    builds = []
    for label, (producer, settings) in at_each_level(common, LEVELS).items():
        steps = frontends.commands(producer, settings, SOURCE, MODULE)
        script = " &&\n".join(" ".join(map(_word, [_program(s[0]), *s[1:]])) for s in steps)
        programs = tuple(step[0] for step in steps)
        builds.append(Build(producer.kind, label, script, programs, (producer, settings)))
    return builds


def spelled(commands: Sequence[str]) -> list[Build]:
    builds = []
    for number, script in enumerate(commands, 1):
        programs = [*filter(None, map(which, script.split()[:1]))]
        builds.append(Build(OWN, f"{OWN} {number}", script, tuple(programs)))
    return builds
