"""C++ names, short enough for a report."""

import re
from collections.abc import Collection, Iterator
from zlib import crc32

from spirvm.diagnostics.demangler import demangled

_WIDTH = 72
_TYPE_NAME = "typeinfo name for "  # SYCL names a kernel after a type
# These tell no two names apart: inline namespaces, spacing, and the one member that a lambda has.
_IMPLIED = re.compile(
    r"(?<=::)(?:_V1|__1|__cxx11)::|(?<=>) (?=>)|(?<=\})::operator\(\)\([^()]*\)(?: const)?(?=::)"
)
_QUALIFIERS = (" ", "&", "const", "volatile", "restrict")
_NESTED_START = re.compile(r"_Z(?:TS)?Z*NK?(?=\d)")
_LENGTH = re.compile(r"[1-9]\d{0,2}")
_QUOTED_SYMBOL = re.compile(r"(?<=')_Z\w+(?=')")
_TOKEN = re.compile(
    r"\boperator(?:\(\)|\[\]|[-+*/%^&|~!=<>,]{1,3} ?| )|\(anonymous namespace\)|->|\w+|.", re.DOTALL
)


def _tokens(name: str) -> Iterator[tuple[str, str]]:
    """Each, with the brackets that are open around it."""
    around = ""
    for token in _TOKEN.findall(name):
        if token in (")", ">", "}"):
            around = around[:-1]
        yield token, around
        if token in ("(", "<", "{"):
            around += token


def _without_parameters(name: str) -> str:
    """Nor the return type, nor the qualifiers that follow parameters."""
    kept: list[str] = []
    qualifying = False
    for token, around in _tokens(name):
        outermost = around.lstrip("{")[:1]
        if outermost == "(" or (token == "(" and not outermost):
            continue
        ends = token == ")" and not outermost
        if qualifying and not around and token.isidentifier() and token not in _QUALIFIERS:
            kept.clear()  # those were the brackets of a `decltype`, in the return type
        qualifying = ends or (qualifying and token in _QUALIFIERS)
        if token == " " and not around and not qualifying:
            kept.clear()
        elif not qualifying:
            kept.append(token)
    return "".join(kept)


def _fitted(name: str) -> str:
    """Template arguments are left out, the most deeply nested first."""
    tokens = [(token, around.count("<")) for token, around in _tokens(name)]
    for deepest in (2, 1, 0):
        if len(name) > _WIDTH:
            shown = ((token, depth) for token, depth in tokens if depth <= deepest)
            name = "".join(t + "..." * (t == "<" and depth == deepest) for t, depth in shown)
    return _clipped(name)


def _clipped(name: str) -> str:
    return name if len(name) <= _WIDTH else f"{name[: _WIDTH // 3]}...{name[-_WIDTH // 2 :]}"


def _outer_scopes(symbol: str) -> str | None:
    """For a symbol that is too new for the demangler: the names before its first template."""
    if not (start := _NESTED_START.match(symbol)):
        return None
    names, at = [], start.end()
    while length := _LENGTH.match(symbol, at):
        at = length.end() + int(length[0])
        names.append(symbol[length.end() : at])
    return _IMPLIED.sub("", "::".join(names)) + "<...>" if symbol[at : at + 1] == "I" else None


def full_name(symbol: str) -> str:
    [name] = demangled([symbol])
    return symbol if name == symbol else _IMPLIED.sub("", name.removeprefix(_TYPE_NAME))


def is_sycl_kernel(symbol: str) -> bool:
    return symbol.startswith("_ZTS")


def function_name(symbol: str) -> str:
    """As it was declared, less its types. Overloads look alike, and their lines do not."""
    if not symbol.startswith("_Z"):
        return symbol
    if (name := full_name(symbol)) == symbol:
        return _clipped(_outer_scopes(symbol) or symbol)
    return _fitted(_without_parameters(name).removesuffix("::operator()"))


def with_names(text: str) -> str:
    """Some prose, with names for the symbols that it quotes."""

    def named(match: re.Match[str]) -> str:
        is_kernel = text.endswith("kernel '", 0, match.start())
        return (kernel_name if is_kernel else function_name)(match[0])

    return _QUOTED_SYMBOL.sub(named, text)


def kernel_name(symbol: str) -> str:
    """A name that loses anything gains its symbol's checksum, so that no two look alike."""
    if not symbol.startswith("_Z"):
        return symbol
    if len(name := full_name(symbol)) <= _WIDTH:
        return name
    return f"{function_name(symbol)} [{_checksum(symbol)}]"


def _checksum(symbol: str) -> str:
    return f"{crc32(symbol.encode(errors='surrogatepass')):08x}"


def kernels_called(name: str, symbols: Collection[str]) -> list[str]:
    """By its name as shown, in full or without its scopes, or by its checksum."""
    demangled(symbols)  # in one question
    whole = [s for s in symbols if name in (kernel_name(s), full_name(s), _checksum(s))]
    return whole or [symbol for symbol in symbols if full_name(symbol).endswith(f"::{name}")]
