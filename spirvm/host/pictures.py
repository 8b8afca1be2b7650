"""PNG files as arrays, through Pillow."""

import warnings
from types import ModuleType
from typing import BinaryIO

import numpy as np

from spirvm.host.errors import BadInput
from spirvm.host.signatures import Array, dtype_name

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_BIT_DEPTH = 24  # its place in the file


def _pillow() -> ModuleType:
    try:
        from PIL import Image
    except ImportError:
        raise BadInput("PNG files need Pillow: pip install 'spirvm[png]'") from None
    return Image


def read_png(path: str) -> Array:
    """Grey has one channel of u8 or u16, and anything else becomes RGBA of u8."""
    pillow = _pillow()
    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pillow.DecompressionBombWarning)
        head = file.read(_BIT_DEPTH + 1)
        if not head.startswith(_SIGNATURE):
            raise BadInput("this is not a PNG file")
        try:
            picture = pillow.open(file, formats=["PNG"])
            picture.load()
        except pillow.DecompressionBombError:
            raise BadInput("the picture has more pixels than Pillow reads") from None
        except Exception:  # Pillow lets its decoders' own errors through
            raise BadInput("the PNG file is damaged or truncated") from None
    if picture.mode.startswith("I"):
        return np.array(picture, np.uint16)
    if head[_BIT_DEPTH] == 16:
        raise BadInput("Pillow would drop half the bits of 16-bit colour: use .npy")
    grey = picture.mode in ("1", "L") and "transparency" not in picture.info
    return np.array(picture.convert("L" if grey else "RGBA"))


def check_png(array: Array) -> None:
    _pillow()
    grey = array.ndim == 2 or array.shape[2:] == (1,)
    colour = array.shape[2:] in ((3,), (4,))
    if not array.size or array.dtype.str[1:] not in (("u1", "u2") if grey else ("u1",) * colour):
        raise BadInput(
            "a PNG holds (height, width) of u8 or u16, or (height, width, 3 or 4) of u8, not"
            f" {array.shape} of {dtype_name(array.dtype)}: use .npy"
        )


def write_png(file: BinaryIO, array: Array) -> None:
    _pillow().fromarray(array[..., 0] if array.shape[2:] == (1,) else array).save(file, "PNG")
