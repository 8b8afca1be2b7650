"""`spirvm diff`"""

from collections.abc import Sequence
from typing import Any

import click

from spirvm.commands import output
from spirvm.commands.comparing import (
    compile_option,
    device_option,
    rounds_option,
    settings_of,
    split,
)
from spirvm.commands.corpus_options import CorpusFlags, corpus_options
from spirvm.commands.modules import shell_word
from spirvm.commands.options import (
    ARGUMENT_HELP,
    LaunchCommand,
    LaunchFlags,
    check_launch_file,
    launch_options,
    save_launch_option,
)
from spirvm.host import saved
from spirvm.host.files import is_source
from spirvm.verify.diff.comparison import Stopped
from spirvm.verify.diff.rounds import comparisons, gravest
from spirvm.verify.diff.tally import Report
from spirvm.verify.diff.text import render_comparison, render_verdict
from spirvm.verify.diff.verdicts import report


def _name_pass(source: str, options: Sequence[str], described: Report) -> None:
    from spirvm.verify.diff.passes import bisect, suspect  # only a source needs the compilers

    if (failure := described.failure) and (side := suspect(failure)) is not None:
        if found := bisect(source, options, failure, side):
            described.data["pass"] = {"module": "AB"[side], **found._asdict()}
        else:
            described.data["incomplete"].append("the search for the pass gave up")


@click.command("diff", cls=LaunchCommand, epilog=ARGUMENT_HELP)
@click.argument("first", metavar="A")
@click.argument("rest", nargs=-1, metavar="[B] [ARG]...")
@launch_options
@rounds_option
@device_option
@compile_option
@save_launch_option
@corpus_options
@output.json_option
def command(
    first: str,
    rest: Sequence[str],
    rounds: int,
    device: str | None,
    compile_options: Sequence[str],
    save_launch: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run two modules on the same inputs, and say whether they agree.

    Inputs that you omit are generated. A source (.cl) is compared across optimisation levels
    and the installed producers, and a saved launch (.launch) is compared again. Given folders,
    it does the same for each source, or for each pair of modules with the same name.
    """
    corpus = CorpusFlags.take(flags)
    second, arguments = split(first, rest, device)
    settings = settings_of(LaunchFlags(**flags), arguments, rounds, device, compile_options)
    if corpus.apply_to([first, second or first]):
        from spirvm.commands.corpus_diff import diff_corpus  # slow to import

        if save_launch:
            raise click.UsageError("--save-launch is for one comparison, not for a corpus")
        diff_corpus(first, second, settings, corpus, as_json)
    if save_launch:
        check_launch_file(save_launch, [first, second or first])
    found = []
    try:
        for described in comparisons(first, second, settings):
            if is_source(first):
                _name_pass(first, settings.compile_options, described)
            found.append(described)
            if not as_json:
                output.say(render_comparison(described.data))
    except Stopped as stopped:
        if save_launch:
            saved.write(save_launch, stopped.saved)
        raise
    data = report([each.data for each in found])
    if not as_json and len(found) > 1:
        output.say(render_verdict(data))
    _, failure, unfinished = gravest(found)
    if save_launch and unfinished:
        saved.write(save_launch, unfinished)
    if save_launch and failure:
        saved.write(save_launch, failure.saved())
        output.remark(f"spirvm: to shrink it: spirvm reduce {shell_word(save_launch)}")
    if as_json:
        output.emit_json(data | {"saved_launch": save_launch if failure or unfinished else None})
    raise click.exceptions.Exit(data["exit_status"])
