"""A file's text, however it was saved."""

import codecs
import contextlib
import os
import re
from pathlib import Path

from torsor.errors import ArgumentError, ModelError

_MARKS = (  # UTF-32's little-endian mark begins with UTF-16's, so it comes first.
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DECLARED = re.compile(rb"<\?xml[^>]{0,100}?encoding\s*=\s*[\"']([\w.-]+)")
_NOT_TEXT = {b"PK\x03\x04": "a zip archive or a spreadsheet", b"\x1f\x8b": "compressed with gzip"}


def file_name(path: str | os.PathLike[str]) -> str:
    """The path as messages give it."""
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"A file is given by its path, not by {type(path).__name__}.")
    name = os.fsdecode(path)
    if name.lstrip().startswith("<") and name.rstrip().endswith(">"):
        raise ModelError("This is XML text, and the path of a file is needed. Write it to one first.")
    return os.path.expanduser(name)  # noqa: PTH111 - Path would also rewrite the rest of what the user typed.


def read_text(file: str, most_bytes: int) -> str:
    """The text, with every line ending in a newline alone."""
    data = _read_bytes(file, most_bytes)
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise ModelError(f"the file is {kind}, not text. Unpack it, or save it as text.", file)
    try:
        text = _decode(data)
    except UnicodeError:
        raise ModelError("the file starts as UTF-16 or UTF-32 text, but is damaged or cut short.", file) from None
    return text.lstrip("\ufeff").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(file: str, most_bytes: int) -> bytes:
    too_large = ModelError(f"the file is larger than the limit of {most_bytes // 2**20:,} MB.", file)
    try:
        with Path(file).open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > most_bytes:
                raise too_large
            data = bytearray()
            while len(data) <= most_bytes and (piece := stream.read(2**20)):  # A pipe has no size to ask for.
                data += piece
    except FileNotFoundError:
        raise ModelError("there is no such file.", file) from None
    except IsADirectoryError:
        raise ModelError("this is a folder. Give a file in it.", file) from None
    except (OSError, ValueError) as error:
        raise ModelError(f"the file cannot be read: {getattr(error, 'strerror', None) or error}.", file) from None
    if len(data) > most_bytes:
        raise too_large
    return bytes(data)


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding)
    for start, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):  # With no mark, ASCII has a zero in every pair.
        if len(data) >= 4 and data[start:16:2].count(0) >= min(len(data), 16) // 2 and data[1 - start]:
            return data.decode(encoding)
    # Text in another encoding is almost never valid UTF-8, while an editor often leaves a false declaration behind.
    data = data.removeprefix(codecs.BOM_UTF8)
    declared = [name.decode() for name in _DECLARED.findall(data[:400]) if not name.lower().startswith(b"utf")]
    for encoding in ("utf-8", *declared, "cp1252"):
        with contextlib.suppress(UnicodeError, LookupError):
            return data.decode(encoding)
    return data.decode("latin-1")
