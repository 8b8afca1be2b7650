"""Compiled code on disk. A cache that is damaged or cannot be written only costs time."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

VERSION = 3
MOST_BYTES = 256 << 20  # of each kind: modules, and native objects
_DIGEST_BYTES = 32


def default_folder() -> Path | None:
    """`SPIRVM_CACHE`, where empty means no cache, or else the user's cache folder."""
    chosen = os.environ.get("SPIRVM_CACHE")
    if chosen is not None:
        return Path(chosen).absolute() if chosen else None
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "spirvm")


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr((VERSION, *parts)).encode()).hexdigest()


def write(path: Path, data: bytes) -> bool:
    """Other processes see all of the file or none of it. Returns whether it was written."""
    temporary = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, temporary = tempfile.mkstemp(dir=path.parent)
        with open(handle, "wb") as file:
            file.write(data)
        os.replace(temporary, path)
        temporary = None
    except OSError:
        return False
    finally:
        if temporary:
            with suppress(OSError):
                os.unlink(temporary)
    return True


def _prune(folder: Path) -> None:
    """Removes the files that were used longest ago, down to half the limit."""
    with suppress(OSError), os.scandir(folder) as entries:
        files = sorted((each.stat().st_mtime, each.stat().st_size, each.path) for each in entries)
        total = sum(size for _, size, _ in files)
        for _, size, path in files if total > MOST_BYTES else ():
            if total > MOST_BYTES // 2:
                total -= size
                os.unlink(path)


def store(folder: Path, key: str, module: bytes, log: str, kind: str = "modules") -> None:
    body = len(module).to_bytes(8, "little") + module + log.encode()
    write(folder / kind / key, hashlib.sha256(body).digest() + body)
    # Keys are random, so this looks about once for each 1/64 of the limit that is written.
    if int(key[:8], 16) * MOST_BYTES < (64 * len(body)) << 32:
        _prune(folder / kind)


def fetch(folder: Path, key: str, kind: str = "modules") -> tuple[bytes, str] | None:
    try:
        data = (folder / kind / key).read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(folder / kind / key)
    digest, body = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
    if hashlib.sha256(body).digest() != digest:
        return None
    end = 8 + int.from_bytes(body[:8], "little")
    return body[8:end], body[end:].decode()
