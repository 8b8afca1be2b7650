"""Kernels that pass pointers through variables, tables, copies and integers, some at fault."""

import random

KERNEL = """kernel void %s(global int *out, global const int *in) {
    local int tile[8];
    int me = get_local_id(0), i = get_global_id(0), x = in[i];
    int a = 1, b = 2, unset, row[4] = {3, 4, 5, 6}, *p = &a, *table[2] = {&b, row};
    Pair s = {&a, &b, 7}, t = {row + 1, &a, 8}, *u = &s;
    tile[me] = 9;
    %s
    out[i] = out[i] * 31 + a + 3 * b + 5 * row[1] + 7 * tile[me] + 11 * s.n + 13 * *p;
}"""
_HOLDERS = ("p", "s.p", "s.q", "t.p", "u->q", "table[0]", "table[x & 1]")
_TARGETS = ("&a", "&b", "row + 1", "row + x % 4", "&s.n", "tile + me", "out + i")
_FAULTY = ("&unset", "row + x % 5", "tile", "out + (i ^ 1)", "0")
_CONDITIONS = ("x & 2", "in[0] & 1", "me < 4", "a > 1")


def _pointer(rng, depth=2):
    way = rng.random()
    if depth and way < 0.25:
        return f"({rng.choice(_CONDITIONS)} ? {_pointer(rng, depth - 1)} : {_pointer(rng, 0)})"
    if depth and way < 0.35:
        return f"(int *)(ulong){_pointer(rng, depth - 1)}"
    choices = _HOLDERS if way < 0.7 else _TARGETS if way < 0.98 else _FAULTY
    return f"(int *)({rng.choice(choices)})"


def _statement(rng, depth=2):
    way = rng.random()
    if depth and way < 0.25:
        head = rng.choice((f"if ({rng.choice(_CONDITIONS)})", "for (int n = 0; n < x % 3; n++)"))
        return f"{head} {{ {_statement(rng, depth - 1)} {_statement(rng, depth - 1)} }}"
    if way < 0.55:
        return f"{rng.choice(_HOLDERS)} = {_pointer(rng)};"
    if way < 0.7:
        return rng.choice(("s = t;", "t = *u;", "u = &t;", "u = x & 4 ? &s : &t;"))
    if way < 0.75:
        return f"b += to_{rng.choice(('global', 'local', 'private'))}({_pointer(rng)}) != 0;"
    return f"*{_pointer(rng)} += *{_pointer(rng)} % 5 + 1;"


def source(seeds):
    """A kernel `kSEED` for each."""
    kernels = ["typedef struct { int *p, *q, n; } Pair;"]
    for seed in seeds:
        rng = random.Random(seed)
        body = "\n".join(_statement(rng) for _ in range(rng.randint(2, 6)))
        kernels.append(KERNEL % (f"k{seed}", body))
    return "\n".join(kernels)
