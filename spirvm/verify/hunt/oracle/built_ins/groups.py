"""Work-item functions, barriers and collectives."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from spirvm.verify.hunt.oracle.built_ins.registry import exact, named, overload
from spirvm.verify.hunt.oracle.expressions import (
    Expression,
    cast,
)
from spirvm.verify.hunt.oracle.machine import Frame, Meeting, WorkItem
from spirvm.verify.hunt.oracle.types import (
    BOOL,
    INT,
    UINT,
    ULONG,
    VOID,
    Number,
    Value,
    number,
    require,
)

# The answers for the first dimension, and for any other.
_DIMENSIONS: dict[str, tuple[Callable[[WorkItem], int], int]] = {
    "global_id": (lambda item: item.id, 0),
    "local_id": (lambda item: item.local_id, 0),
    "group_id": (lambda item: item.group, 0),
    "global_offset": (lambda item: 0, 0),
    "global_size": (lambda item: item.global_size, 1),
    "local_size": (lambda item: item.local_size, 1),
    "enqueued_local_size": (lambda item: item.local_size, 1),
    "num_groups": (lambda item: item.global_size // item.local_size, 1),
}
_QUERIES: dict[str, Callable[[WorkItem], int]] = {
    "sub_group_local_id": lambda item: item.local_id % item.sub_group_size,
    "sub_group_id": lambda item: item.local_id // item.sub_group_size,
    "sub_group_size": lambda item: min(item.sub_group_size, item.local_size),
    "global_linear_id": lambda item: item.id,
    "local_linear_id": lambda item: item.local_id,
    "work_dim": lambda item: 1,
    "num_sub_groups": lambda item: -(-item.local_size // item.sub_group_size),
}


@named(f"get_({'|'.join(_DIMENSIONS)})")
def _work_item(name: str, dimension: Expression) -> Expression:
    (first, other), index = _DIMENSIONS[name], cast(UINT, dimension).value
    return Expression(ULONG, lambda f: (other if index(f)[0] else first(f.item),))


@named(f"get_({'|'.join(_QUERIES)})")
def _query(name: str) -> Expression:
    return Expression(ULONG if "linear" in name else UINT, lambda f: (_QUERIES[name](f.item),))


def _collective(
    scope: str,
    type: Number,
    arguments: Sequence[Expression],
    answer: Callable[[list[list[Value]], int], Value],
    is_barrier: bool = False,
) -> Expression:
    def value(frame: Frame) -> Value:
        if value not in frame.item.answers:
            given = [each.value(frame) for each in arguments]
            raise Meeting(value, scope == "sub", given, answer, given[0][0] if is_barrier else 0)
        return frame.item.answers[value]

    return Expression(VOID if is_barrier else type, value)


def _uniform(everyone: list[list[Value]]) -> int:
    require(len({each[-1] for each in everyone}) == 1, "an argument differs within the group")
    return everyone[0][-1][0]


@named("(?:work_group_)?barrier")
def _barrier(flags: Expression) -> Expression:
    return _collective("work", INT, [flags], lambda everyone, _: (_uniform(everyone),), True)


@named("sub_group_ballot")
def _ballot(of: Expression) -> Expression:
    def answer(everyone: list[list[Value]], _: int) -> Value:
        return sum(each[0][0] << at for at, each in enumerate(everyone)), 0, 0, 0

    return _collective("sub", UINT.times(4), [cast(BOOL, cast(INT, of))], answer)


@named("sub_group_ballot_(bit_count|inclusive_scan|exclusive_scan)")
def _count_ballot(name: str, of: Expression) -> Expression:
    require(of.type == UINT.times(4), "no such overload")

    def answer(everyone: list[list[Value]], own: int) -> Value:
        end = {"inclusive_scan": own + 1, "exclusive_scan": own}.get(name, len(everyone))
        return ((everyone[own][0][0] % (1 << end)).bit_count(),)

    return _collective("sub", UINT, [of], answer)


@named("sub_group_non_uniform_all_equal")
def _all_equal(of: Expression) -> Expression:
    overload([of], floating=False)
    return _collective(
        "sub", INT, [of], lambda everyone, _: (int(len({x[0] for x in everyone}) == 1),)
    )


@named("(sub|work)_group_(?:non_uniform_)?(any|all)")
def _group_vote(scope: str, name: str, of: Expression) -> Expression:
    """Any value but 0 may stand for true, so the generator tests the result."""
    vote = any if name == "any" else all
    return _collective(
        scope, INT, [cast(INT, of)], lambda everyone, _: (int(vote(x[0][0] for x in everyone)),)
    )


@named("(sub|work)_group_(broadcast|shuffle|shuffle_xor)")
def _group_read(scope: str, name: str, of: Expression, index: Expression) -> Expression:
    def answer(everyone: list[list[Value]], own: int) -> Value:
        source = _uniform(everyone) if name == "broadcast" else everyone[own][1][0]
        source ^= own if name == "shuffle_xor" else 0
        require(source < len(everyone), "no such work-item")
        return everyone[source][0]

    return _collective(scope, number(of.type), [of, cast(UINT, index)], answer)


_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
}


@named(
    "(sub|work)_group_(?:non_uniform_|clustered_)?(reduce|scan_..clusive)"
    f"_(logical_)?({'|'.join(_FOLDS)})"
)
def _group_fold(
    scope: str, form: str, logical: str, name: str, of: Expression, *cluster: Expression
) -> Expression:
    of = cast(INT, cast(BOOL, cast(INT, of))) if logical else of
    type = overload([of], floating=False)[0]
    require(type.count == 1 and (scope == "sub" or type.bits >= 32), "no such overload")
    identity = {"mul": 1, "and": -1, "min": type.most, "max": type.least}.get(name, 0)

    def answer(everyone: list[list[Value]], own: int) -> Value:
        end = {"scan_inclusive": own + 1, "scan_exclusive": own}.get(form)
        members = everyone[:end]
        if cluster:
            size = _uniform(everyone)
            require(size in (1, 2, 4) and size <= len(everyone), "a cluster of a bad size")
            members = everyone[own // size * size :][:size]
        result = reduce(_FOLDS[name], (each[0][0] for each in members), identity)
        result &= 1 if logical else -1
        return (type.wrap(exact(type, result)),)

    return _collective(scope, type, [of, *cluster], answer)
