"""Generates a launch: tries inputs, and changes what a fault depends on until there is none."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain
from typing import NamedTuple

from spirvm.diagnostics import Finding, Kind, LimitReached, Unsupported
from spirvm.engine.request import NDRange, Options
from spirvm.host.arguments import ArgumentReader
from spirvm.host.errors import about
from spirvm.host.images import suitable_form
from spirvm.host.launch import LaunchSpec
from spirvm.host.signatures import BUFFERS, DTYPES, label
from spirvm.ir.interface import Parameter, Passing
from spirvm.verify.inputs import recipes
from spirvm.verify.inputs.recipes import Recipe, Scale, Shape, Sizes, Spread
from spirvm.verify.inputs.usage import Usage
from spirvm.verify.subject import Seen, Subject, TooLong

_MOST_TRIALS = 48
_TRIAL_STEPS = (100_000, 500_000)  # the second is for a kernel that no inputs make short
_AFTER_A_FAULT = 3000  # steps
_SEARCH_LENGTH = 5  # all of a search's launches together, in longest trials
_ROOM = {Passing.GLOBAL: 1 << 22, Passing.CONSTANT: 1 << 16, Passing.LOCAL: 1 << 15}  # bytes
_MOST_AIMED = 32  # trials
_LONGEST_AIMED, _ALL_AIMED = 30_000, 150_000  # steps: of a launch that is recorded, and of them all
_ODD_SIDE, _ODD_GROUPS = 7, 3
_BYTES_AN_ITEM = 32
_PACKETS_AN_ITEM = 4
_SCALES = (Scale.SIDE, Scale.RAGGED, Scale.SIDE, Scale.SMALL)  # by round
_EMPTY = (Scale.ZERO, Scale.NEGATIVE)
_OVERFLOWS = (Kind.SIGNED_OVERFLOW, Kind.UNSIGNED_OVERFLOW)
_SMALLER = (Spread.INDEX, Spread.DIGIT, Spread.QUARTER, Spread.BIT)
_CURES = {
    **dict.fromkeys(_OVERFLOWS, (Spread.LARGE, Spread.MEDIUM, *_SMALLER)),
    Kind.DIVISION_BY_ZERO: (Spread.NONZERO, Spread.DIGIT),
    Kind.DATA_RACE: (Spread.ASCENDING,),
}


class Aimed(NamedTuple):
    """How the search with the solver ended."""

    installed: bool = True
    rounds: int = 0
    gave_up: bool = False

    def why_unreached(self) -> str:
        if not self.installed:
            return "z3 could aim inputs there: pip install 'spirvm[solver]'"
        return "the solver gave up" if self.gave_up else "the solver found no way there"


class _Base(NamedTuple):
    """A trial with no finding that the solver can start from, without its buffers."""

    recipe: Recipe
    steps: list[int]
    ndrange: NDRange


class Given(NamedTuple):
    """What the user did say."""

    arguments: Mapping[int, object] = {}
    global_size: Sizes | None = None
    local_size: Sizes | None = None
    global_offset: Sizes | None = None


class Generated(NamedTuple):
    launch: LaunchSpec
    texts: dict[int, str]  # of the arguments that were generated
    seen: list[Seen] | None  # each module on these inputs, with longer buffers; None if too slow
    avoided: list[Kind]  # the faults that other inputs had
    excuses: Callable[[int, Finding], bool]  # whether a module's fault may be the inputs' doing


def cause_of(finding: Finding) -> tuple[Kind, int]:
    site = finding.steps[0].site if finding.steps else None
    return finding.kind, site.position if site else 0


class _Trial(NamedTuple):
    recipe: Recipe
    seen: list[Seen] | None
    faults: list[tuple[int, Finding]]  # that other inputs should avoid, with their module's index
    runaway: bool = False  # only one module was too long, which is a result

    @property
    def causes(self) -> set[object]:
        return {(at, cause_of(f)) for at, f in self.faults} if self.seen else {"too long"}

    @property
    def badness(self) -> float:
        return len(self.faults) if self.seen or self.runaway else math.inf


def _as_base(trial: _Trial) -> _Base | None:
    if not trial.seen or any(each.findings for each in trial.seen):
        return None
    return _Base(trial.recipe, [each.steps for each in trial.seen], trial.seen[0].performed.ndrange)


def _keeps_promises(subject: Subject) -> bool:
    """Whether a module shows every overflow of its source: it is unoptimised, and marks them."""
    module = subject.module
    marks = "SPV_KHR_no_integer_wrap_decoration" in module.extensions or any(
        "NoSignedWrap" in decorations for decorations in module.declared.decorations.values()
    )
    return marks and subject.is_unoptimised


class Generator:
    """For one kernel of one or more modules. What one round learns, the next starts from."""

    def __init__(
        self, subjects: Sequence[Subject], kernel: str, given: Given, options: Options, seed: int
    ) -> None:
        self.subjects, self.given, self.options, self.seed = subjects, given, options, seed
        programs = [subject.analysed(kernel) for subject in subjects]
        self.kernel, self.usage = programs[0].kernel, Usage(programs)
        self.open = [p for p in self.kernel.parameters if p.index_ not in given.arguments]
        most = min(subject.largest_group(kernel) for subject in subjects)
        sizes = given.global_size, given.local_size
        self.shapes = recipes.shapes(self.kernel, self.usage, *sizes, most)
        self.dtypes = {
            p.index_: recipes.element_dtypes(p, self.usage.uses[p.index_])
            for p in self.open
            if p.passing in _ROOM
        }
        self.avoided_long = False  # whether some inputs were passed over for their length
        self.avoided: set[Kind] = set()  # the faults on the solver's inputs that were passed over
        self.doubtful: Generated | None = None  # the first of those inputs, for `make`
        self.aimed: Aimed | None = None  # once that search has ended
        self.entered: set[int] = set()  # the first module's labels, in any trial
        self._bytes: dict[int, int] = {}
        self._learnt: Recipe | None = None
        self._steps, self._spent = _TRIAL_STEPS[0], 0

    def _room(self, parameter: Parameter) -> int:
        sharing = sum(p.passing is Passing.LOCAL for p in self.open)
        return _ROOM[parameter.passing] // (sharing if parameter.passing is Passing.LOCAL else 1)

    def _text(self, recipe: Recipe, parameter: Parameter, size: int) -> str:
        index, use = parameter.index_, self.usage.uses[parameter.index_]
        seed = (self.seed * 1000 + recipe.round) % 10**12 * 100 + index
        if parameter.passing is Passing.VALUE:
            return recipes.value_text(recipe, parameter, use, seed)
        if parameter.passing is Passing.LOCAL:
            return f"local:{size}"
        if parameter.passing in BUFFERS:
            count = -(-size // sum(dtype.itemsize for dtype in self.dtypes[index]))
            text = recipes.buffer_text(recipe, parameter, use, seed, str(count), self.dtypes[index])
            return text + recipes.changes_text(recipe, parameter, count, self.dtypes[index])
        if parameter.passing is Passing.PIPE:
            dtypes = recipes.element_dtypes(parameter, use)
            each, rest = divmod(use.stride, sum(dtype.itemsize for dtype in dtypes))
            dtypes, each = ([DTYPES["u8"]], use.stride) if rest else (dtypes, each)
            packets = _PACKETS_AN_ITEM * max(math.prod(recipe.shape.global_size), 1)
            shape_text = f"{packets}x{each}" if each > 1 else str(packets)
            return recipes.buffer_text(recipe, parameter, use, seed, shape_text, dtypes)
        if parameter.passing is Passing.SAMPLER:
            return "nearest,clamp-to-edge"
        if parameter.passing is not Passing.IMAGE:
            raise Unsupported(
                f"{label(parameter)} is a {parameter.passing.value}, which cannot be generated"
            )
        executable, whole = self.subjects[0].executable, recipe.shape.global_size
        dtype, shape = suitable_form(executable, self.kernel.name, parameter, whole)
        use.read = True
        return recipes.buffer_text(recipe, parameter, use, seed, "x".join(map(str, shape)), [dtype])

    def _launch(
        self, recipe: Recipe, sizes: Mapping[int, int]
    ) -> tuple[LaunchSpec, dict[int, str]]:
        texts = {p.index_: self._text(recipe, p, sizes.get(p.index_, 0)) for p in self.open}
        values = dict(self.given.arguments)
        for parameter in self.open:
            with about(label(parameter)):
                values[parameter.index_] = ArgumentReader().argument(
                    texts[parameter.index_], parameter
                )
        whole, group = recipe.shape
        offset = self.given.global_offset or ((group or whole) if recipe.shifted else None)
        first = self.subjects[0]
        arguments = tuple(values[index] for index in sorted(values))
        described = (self.kernel.name, arguments, whole, group, offset, self.options)
        return LaunchSpec(first.code, *described, first.spec_constants), texts

    def _grow(self, findings: Sequence[Finding]) -> bool:
        grown = False
        for finding in findings:
            place = finding.memory
            if finding.kind is Kind.OUT_OF_BOUNDS and place and place.argument in self._bytes:
                assert place.argument is not None
                room = self._room(self.kernel.parameters[place.argument])
                if place.size < (needed := place.offset + place.length) <= room:
                    self._bytes[place.argument] = min(8 * needed, room)
                    grown = True
        return grown

    def _watch(self, subject: Subject, launch: LaunchSpec, budget: int) -> Seen:
        """A kernel that keeps faulting is slow to check, so its late findings are left out."""
        first = subject.watch(launch, budget, fail_fast=True)
        if not first.findings:
            return first
        with suppress(TooLong):
            return subject.watch(launch, first.steps + _AFTER_A_FAULT, fail_fast=False)
        self._spent += 10 * _AFTER_A_FAULT  # which were that much slower
        bounds = frozenset([Kind.OUT_OF_BOUNDS])
        whole = subject.watch(launch, budget, fail_fast=False, checks=bounds)
        whole.findings[:0] = [each for each in first.findings if each.kind not in bounds]
        return whole

    def _try(self, recipe: Recipe) -> _Trial:
        for parameter in self.open:
            if parameter.passing in _ROOM:
                least = min(_BYTES_AN_ITEM * math.prod(recipe.shape[0]), self._room(parameter))
                self._bytes[parameter.index_] = max(self._bytes.get(parameter.index_, 1024), least)
        checks = self.options.checks | {Kind.OUT_OF_BOUNDS}
        # A large launch takes many batches, each with its own steps.
        steps = self._steps * (1 + math.prod(recipe.shape.global_size) // 4096)
        # The unoptimised module sets the other's budget. Of two alike, either may.
        subjects, done = self.subjects, dict[int, Seen]()
        order = sorted(range(len(subjects)), key=lambda at: not subjects[at].is_unoptimised)
        may_swap = len(order) == 2 and subjects[0].is_unoptimised == subjects[1].is_unoptimised
        while len(done) < len(order):
            launch, side = self._launch(recipe, self._bytes)[0], order[len(done)]
            launch = launch._replace(options=self.options._replace(checks=checks))
            try:
                budget = max([steps, *(20 * each.steps for each in done.values())])
                done[side] = self._watch(subjects[side], launch, budget)
            except LimitReached:
                if may_swap and not done:
                    order, may_swap = order[::-1], False
                    continue
                self._spent += self._steps
                runaway = any(not each.findings for each in done.values())
                self.avoided_long |= not runaway
                return _Trial(recipe, None, [], runaway)
            self._spent += done[side].steps
            if self._grow(done[side].findings):
                done = {}
        seen = [done[side] for side in sorted(done)]
        self.entered |= seen[0].entered
        faults = [(at, finding) for at, each in enumerate(seen) for finding in each.findings]
        clean = [s for s, each in zip(self.subjects, seen, strict=True) if not each.findings]
        if faults and clean:
            # A fault in one module alone is a result, unless the other could not have shown it.
            telling = any(map(_keeps_promises, clean))
            faults = [(at, f) for at, f in faults if f.kind in _OVERFLOWS and not telling]
        return _Trial(recipe, seen, faults)

    def _sources(self, module: int, finding: Finding) -> set[int]:
        """The generated parameters whose values a fault depends on."""
        steps = [step for step in finding.steps if step.action == "origin"] or finding.steps
        depends = self.usage.depends[module]
        found = {i for step in steps if step.site for i in depends.get(step.site.position, ())}
        return found - self.given.arguments.keys()

    def _changes(self, trial: _Trial) -> Iterator[Recipe]:
        """Other recipes, the likeliest cure first."""
        recipe, uses = trial.recipe, self.usage.uses

        def spread(to: Spread, chosen: set[int]) -> Recipe:
            spreads = (to if at in chosen else old for at, old in enumerate(recipe.spreads))
            return recipe._replace(spreads=tuple(spreads))

        if self._learnt:
            yield recipe._replace(scale=self._learnt.scale, scales=self._learnt.scales)
        if not trial.seen:
            if any(use.size for at, use in enumerate(uses) if at not in self.dtypes):
                yield recipe._replace(scale=Scale.SMALL, scales=())
            for to in (Spread.DIGIT, Spread.BIT, Spread.ASCENDING):
                yield spread(to, set(range(len(uses))))._replace(scale=Scale.SMALL, scales=())
            return
        finding, sources = trial.faults[0][1], self._sources(*trial.faults[0])
        if finding.memory and finding.memory.offset < 0 and not self.given.global_offset:
            yield recipe._replace(shifted=True)
        by_shape = [recipe._replace(shape=shape) for shape in self.shapes]
        place = finding.memory
        if not sources and finding.kind is Kind.DATA_RACE and place and place.space == "local":
            # Fewer groups or fewer iterations of a loop would hide it, and not cure it.
            groups = {recipe.shape.local_size}
            for shape in self.shapes:
                if shape.local_size not in groups:
                    groups.add(shape.local_size)
                    yield recipe._replace(shape=shape)
            for to in _CURES[finding.kind]:
                yield spread(to, {i for i in self.dtypes if uses[i].read})
            return
        if not sources:  # it may still depend on which way a branch went
            yield from by_shape
            sources = {parameter.index_ for parameter in self.open}
        scalars = (i for i in sources if self.kernel.parameters[i].passing is Passing.VALUE)
        sizes = sorted(i for i in scalars if uses[i].index or uses[i].size)
        data = {i for i in sources if uses[i].read or i not in self.dtypes} - set(sizes)
        for to in _CURES.get(finding.kind, _SMALLER):
            yield spread(to, {i for i in data if recipe.spreads[i].value < to.value})
        if sizes:
            yield from (recipe._replace(scale=each) for each in Scale if each not in _EMPTY)
        # A size of 0 would cure everything, by doing nothing.
        singly = [(i, Scale.ONE) for i in sizes] + [
            (i, Scale.ZERO) for i in sizes if not uses[i].size
        ]
        for index, scale in singly:
            yield recipe._replace(scales=tuple({**dict(recipe.scales), index: scale}.items()))
        yield from by_shape

    def _search(self, start: Recipe) -> tuple[_Trial, list[_Trial]]:
        """The best trial, and all of them. It follows any change that cures the first fault."""
        self._spent = 0
        trials = {start: self._try(start)}
        frontier = [trials[start]]
        while frontier and (current := frontier.pop(0)).badness:
            first = next(iter(current._replace(faults=current.faults[:1]).causes))
            for recipe in self._changes(current):
                spent = self._spent / len(self.subjects) > _SEARCH_LENGTH * self._steps
                if recipe in trials or spent or len(trials) >= _MOST_TRIALS:
                    continue
                trial = trials[recipe] = self._try(recipe)
                if trial.seen and first not in trial.causes:
                    frontier.append(trial)
                    if trial.badness < current.badness:
                        break
            frontier.sort(key=lambda trial: trial.badness)
        return min(trials.values(), key=lambda trial: trial.badness), list(trials.values())

    def _start(self, round: int) -> Recipe:
        scale = _SCALES[round % len(_SCALES)]
        if learnt := self._learnt:
            scale = learnt.scale if scale is Scale.SIDE else scale
            return learnt._replace(round=round, scale=scale)
        spreads = []
        for parameter, use in zip(self.kernel.parameters, self.usage.uses, strict=True):
            dtypes = self.dtypes.get(parameter.index_, [])
            integers = [dtype.itemsize for dtype in dtypes if dtype.kind != "f"]
            fits = max(integers, default=1) == 1 and (use.index_limit or 256) >= 256
            if (use.index and not fits) or (use.size and max(integers, default=1) > 1):
                spreads.append(Spread.INDEX)
            else:
                spreads.append(Spread.LARGE if self.usage.finite else Spread.ANY)
        return Recipe(round, self.shapes[0], False, scale, tuple(spreads))

    def _excuses(self, module: int, finding: Finding) -> bool:
        place = finding.memory
        outside = finding.kind is Kind.OUT_OF_BOUNDS and place and place.argument in self._bytes
        return bool(outside or self._sources(module, finding))

    def make(self) -> Generated:
        """Inputs with no finding, unless some have one that is surely the kernel's."""
        best, faults = self._best(0)
        start = _as_base(best)
        for trial in self._aimed(start) if start else ():
            if not self._changes_sizes(trial.recipe):
                if not all(self._excuses(*fault) for fault in trial.faults):
                    return self._generated(trial, faults)
            faults += [finding.kind for _, finding in trial.faults]
            if trial.faults and not self.doubtful:
                self.doubtful = self._generated(trial, [])._replace(seen=None)
        return self._generated(best, faults)

    def _changes_sizes(self, recipe: Recipe) -> bool:
        """Kernels assume much about how their sizes bear on each other and on the launch."""
        uses = (self.usage.uses[at] for (at, _), _ in recipe.solved if at not in self.dtypes)
        return any(use.size or use.index for use in uses)

    def _aimed(self, start: _Base) -> Iterator[_Trial]:
        """Trials of what the solver proposes. It goes on from each that has no finding."""
        if not find_spec("z3"):
            self.aimed = Aimed(installed=False)
            return
        from spirvm.verify.inputs.solver.aiming import Aim

        layouts = {
            p.index_: recipes.layout_of(
                start.recipe, p, self.usage.uses[p.index_], self.dtypes.get(p.index_, ())
            )
            for p in self.open
            if p.passing in (Passing.VALUE, *BUFFERS)
        }
        aim = Aim(self.subjects, self.usage, layouts, not self.given.global_size)
        work, tried, self._spent = [start], set[Recipe](), 0
        while work:
            recipe, steps, (whole, group, _) = work.pop(0)
            if max(steps) > _LONGEST_AIMED or self._spent > _ALL_AIMED:
                aim.cut_short = True
                continue
            self._spent += sum(steps)
            groups = math.prod(
                -(-size // side) for size, side in zip(whole, group or whole, strict=True)
            )
            launch = self._launch(recipe, self._bytes)[0].packed(self.kernel)
            for changes, _, larger in aim.proposals(launch._replace(local_size=group), groups):
                solved = tuple(sorted((dict(recipe.solved) | changes).items()))
                shape = Shape(larger, group) if larger else recipe.shape
                if len(tried) >= _MOST_AIMED or self._spent > _ALL_AIMED:
                    aim.cut_short, work = True, []
                elif (new := recipe._replace(solved=solved, shape=shape)) not in tried:
                    tried.add(new)
                    trial = self._try(new)
                    aim.cut_short |= not trial.seen
                    work += filter(None, [_as_base(trial)])
                    yield trial
        self.aimed = Aimed(True, len(tried), aim.cut_short or bool(aim.solver.unanswered))

    def _best(self, round: int) -> tuple[_Trial, list[Kind]]:
        """With the faults of the first inputs that were tried."""
        start = self._start(round)
        if not self.open and self.given.global_size:
            return _Trial(start, None, []), []
        best, trials = self._search(start)
        if best.badness == math.inf and not self._learnt and self._steps < _TRIAL_STEPS[-1]:
            self._steps = _TRIAL_STEPS[-1]
            best, trials = self._search(start)
        if not best.badness and not self._learnt:
            self._learnt = best.recipe
        return best, [finding.kind for _, finding in trials[0].faults]

    def _generated(self, best: _Trial, faults: Sequence[Kind]) -> Generated:
        sizes, seen = dict(self._bytes), best.seen or []
        for index in sizes if seen else ():
            end = max(each.spans.get(index, (0, 1))[1] for each in seen)
            stride = self.usage.uses[index].stride
            sizes[index] = min(end + -end % (stride if 0 < stride <= 256 else 1), sizes[index])
        remaining = {finding.kind for each in seen for finding in each.findings}
        avoided = [kind for kind in dict.fromkeys(faults) if kind not in remaining]
        return Generated(*self._launch(best.recipe, sizes), best.seen, avoided, self._excuses)

    def _unusual(self) -> Iterator[Recipe]:
        """Launches that few kernels are written for: offset, oblong, or with odd sizes."""
        if not (usual := self._learnt):
            return
        whole, group = usual.shape
        if self.usage.dimensions and group and not self.given.global_size:
            oblong = tuple(whole[at] + at * side for at, side in enumerate(group))
            yield usual._replace(round=1, shape=Shape(oblong, group), shifted=True)
        kernel = self.kernel
        is_fixed = self.given.local_size or kernel.local_size or kernel.sub_groups
        if self.usage.dimensions and group and not is_fixed and not self.given.global_size:
            for side in (min(_ODD_SIDE, *group), 1):
                sides = (side, *[min(side, _ODD_GROUPS)] * (len(group) - 1))
                shape = Shape(tuple(_ODD_GROUPS * each for each in sides), sides)
                yield usual._replace(round=2, shape=shape)
        values = [self.usage.uses[p.index_] for p in self.open if p.passing is Passing.VALUE]
        if any(use.size for use in values):
            for scale in (Scale.ONE, *_EMPTY):
                yield usual._replace(round=1, scale=scale, scales=())
        if not all(use.size or use.index for use in values):
            yield from (usual._replace(round=2, scalars=number) for number in (1, -1))
        counts = {at for at in self.dtypes if self.usage.uses[at].size}
        if any(usual.spreads[at] is Spread.INDEX for at in counts):
            wild = (Spread.ANY if at in counts else old for at, old in enumerate(usual.spreads))
            yield usual._replace(round=0, spreads=tuple(wild))

    def rounds(self, count: int) -> Iterator[Generated]:
        """So many, and more until each scalar has had every value that it is compared with."""
        varies = any(parameter.passing is not Passing.LOCAL for parameter in self.open)
        scalars = (self.usage.uses[p.index_] for p in self.open if p.passing is Passing.VALUE)
        cases = max(map(len, map(recipes.cases, scalars)), default=0)
        start = None
        for round in chain(range(count if varies else 1), range(count | 1, 2 * cases, 2)):
            best, faults = self._best(round)
            start = start or _as_base(best)
            if best.badness < math.inf or not self._learnt:  # else these inputs may never end
                yield self._generated(best, faults)
        if count < len(_SCALES):
            return
        for recipe in self._unusual():
            # A source need not be defined for these, so they count only if no module has a fault.
            trial = self._try(recipe)
            if trial.runaway or _as_base(trial):
                yield self._generated(trial, [])
        for trial in self._aimed(start) if start else ():
            pairs = zip(self.subjects, trial.seen or (), strict=False)
            faulty = [subject.is_unoptimised for subject, each in pairs if each.findings]
            # An optimiser may have deleted a fault of the source's.
            blames_source = faulty == [True] and not all(s.is_unoptimised for s in self.subjects)
            if trial.runaway or (trial.seen and not trial.faults and not blames_source):
                yield self._generated(trial, [])
            else:
                self.avoided.update(f.kind for each in trial.seen or () for f in each.findings)


def spell_inputs(generated: Generated, parameters: Sequence[Parameter]) -> list[str]:
    """The words of a command line that give what was generated."""
    launch, words = generated.launch, []
    sizes = {
        "global": launch.global_size,
        "local": launch.local_size,
        "offset": launch.global_offset,
    }
    for option, size in sizes.items():
        words += [f"--{option}", ",".join(map(str, size))] if size else []
    names = [parameter.name for parameter in parameters]
    for index, text in generated.texts.items():
        usable = re.fullmatch(r"[A-Za-z_]\w*", names[index]) and names.count(names[index]) == 1
        words.append(f"{names[index] if usable else index}={text}")
    return words
