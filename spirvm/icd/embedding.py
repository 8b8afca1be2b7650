"""Puts a program's text into its module, under the files and lines that `#line` gives it."""

import os
import re
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterator

_HEADER_WORDS = 5
_OP_SOURCE_CONTINUED, _OP_SOURCE, _OP_STRING, _OP_FUNCTION = 2, 3, 7, 54
_CHUNK = 60_000  # characters, of at most four bytes, that fit an instruction
_MOST_LINES, _MOST_NUMBERINGS = 1 << 20, 64
_DIRECTIVE = re.compile(r"\s*#\s*(?:(if|el|endif)|(?:line\b|(?=\d))\s*(.*))")
_LINE = re.compile(r'(\d{1,10})\s*(?:"([^"\\]*)"[\s\d]*)?(?://.*|/\*.*)?')
_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|(/\*.*?\*/)', re.DOTALL)

Numbering = tuple[str, int]  # a file's name, and what is added to a line's index


def _texts(source: str, name: str) -> dict[str, dict[int, str]]:
    """By file and line. Conditions are not evaluated, so a line that may be two is left empty."""
    files: dict[str, dict[int, str]] = defaultdict(dict)
    numberings: set[Numbering] = {(name, 1)}
    opened: list[tuple[set[Numbering], set[Numbering]]] = []  # before an #if, and after its arms
    source = re.sub("\r\n?", "\n", source.replace("\0", " "))
    code = _COMMENT.sub(lambda m: "\n" * m[0].count("\n") if m[1] else m[0], source)
    for index, (text, line) in enumerate(zip(source.split("\n"), code.split("\n"), strict=True)):
        if not (directive := _DIRECTIVE.match(line)):
            for file, shift in numberings if line.strip() else ():
                if files[file].setdefault(index + shift, text) != text:
                    files[file][index + shift] = ""
        elif directive[1] == "if":
            opened.append((numberings, set(numberings)))
        elif directive[1] and opened:
            before, after = opened[-1]
            after |= numberings
            numberings = before if directive[1] == "el" else opened.pop()[1]
        elif not directive[1]:
            given = _LINE.fullmatch(directive[2].strip())
            if not given or len(numberings) > _MOST_NUMBERINGS:  # as with a macro for the number
                return {name: {}}
            numberings = {(given[2] or file, int(given[1]) - index - 1) for file, _ in numberings}
    return files


def _instruction(opcode: int, operands: list[int], text: str) -> list[int]:
    data = text.encode(errors="replace")
    words = [*operands, *array("I", data + bytes(4 - len(data) % 4))]
    return [len(words) + 1 << 16 | opcode, *words]


def _source(language: list[int], file: int, lines: dict[int, str]) -> Iterator[int]:
    count = max((number for number in lines if number <= _MOST_LINES), default=0)
    text = "\n".join(lines.get(number + 1, "") for number in range(count))
    yield from _instruction(_OP_SOURCE, [*language, file], text[:_CHUNK])
    for start in range(_CHUNK, len(text), _CHUNK):
        yield from _instruction(_OP_SOURCE_CONTINUED, [], text[start : start + _CHUNK])


def _rooted(path: str) -> str:
    """clang is told that it compiles in the root, and may put that before a name."""
    return os.path.normpath("/" + path.lstrip("/"))


def with_source(module: bytes, source: str, name: str) -> bytes:
    """`module` is the compiler's output for a file called `name`, in this machine's byte order."""
    words, texts = array("I", module), _texts(source, name)
    named = {_rooted(file): file for file in texts if file != name}
    checksum = zlib.crc32(source.encode(errors="replace"))
    own = ""  # the compiler names its input before any header
    out, at, files = words[:_HEADER_WORDS], _HEADER_WORDS, dict[int, str]()
    while at < len(words) and words[at] & 0xFFFF != _OP_FUNCTION:
        instruction = words[at : (at := at + max(words[at] >> 16, 1))].tolist()
        if instruction[0] & 0xFFFF == _OP_STRING:
            id, path = instruction[1], os.fsdecode(array("I", instruction[2:]).tobytes())
            path = path.rstrip("\0")
            if file := named.get(_rooted(path)):
                files[id], instruction = file, _instruction(_OP_STRING, [id], file)
            elif os.path.basename(path) == name and path == (own := own or path):
                files[id] = name
                if not os.path.exists(_rooted(path)):  # with no cache, it differs at each build
                    instruction = _instruction(_OP_STRING, [id], f"{checksum:08x}/{name}")
        out.extend(instruction)
        if instruction[0] & 0xFFFF == _OP_SOURCE:  # the translator writes it after every string
            for id, file in files.items():
                out.extend(_source(instruction[1:3], id, texts.get(file, {})))
            break
    return (out + words[at:]).tobytes()
