"""Reads users' files: their bytes within a limit, and their text however it was saved."""

import codecs
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from torsor.errors import ArgumentError, ModelError

_MARKS = (  # UTF-32's little-endian mark begins with UTF-16's, so it comes first.
    (codecs.BOM_UTF32_LE, "UTF-32-LE"),
    (codecs.BOM_UTF32_BE, "UTF-32-BE"),
    (codecs.BOM_UTF16_LE, "UTF-16-LE"),
    (codecs.BOM_UTF16_BE, "UTF-16-BE"),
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
    return plain_text(read_bytes(file, most_bytes), file)


def plain_text(data: bytes, file: str) -> str:
    text, _ = decode(data, file)
    return text.removeprefix("ï»¿").lstrip("\ufeff").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def decode(data: bytes, file: str) -> tuple[str, str]:
    """The text just as it is, any byte-order mark included, and its encoding."""
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise ModelError(f"the file is {kind}, not text. Unpack it, or save it as text.", file)
    # Text in another encoding is almost never valid UTF-8, while an editor often leaves a false declaration behind.
    declared = [name.decode() for name in _DECLARED.findall(data[:400]) if not name.lower().startswith(b"utf")]
    wide = _wide_encoding(data)
    for encoding in [wide] if wide else ["utf-8", *declared, "cp1252", "latin-1"]:
        with contextlib.suppress(UnicodeError, LookupError):
            return data.decode(encoding), encoding
    raise ModelError(f"the file starts as {wide} text, but is damaged or cut short.", file)


def read_bytes(file: str, most_bytes: int) -> bytes:
    too_large = ModelError(f"the file is larger than the limit of {most_bytes // 2**20:,} MB.", file)
    with opened(file) as stream:
        size = os.fstat(stream.fileno()).st_size
        if size > most_bytes:
            raise too_large
        pieces, total = [], 0
        while total <= most_bytes and (piece := stream.read(max(size, 2**20))):  # A pipe has no size to ask for.
            pieces.append(piece)
            total += len(piece)
    if total > most_bytes:
        raise too_large
    return b"".join(pieces)


@contextlib.contextmanager
def opened(file: str) -> Iterator[BinaryIO]:
    """The file, for reading. Whatever the system refuses is a `ModelError`."""
    if "\0" in file:
        raise ModelError("the file cannot be read: its name has a null character.", file)
    try:
        with Path(file).open("rb") as stream:
            yield stream
    except FileNotFoundError:
        raise ModelError("there is no such file.", file) from None
    except IsADirectoryError:
        raise ModelError("this is a folder. Give a file in it.", file) from None
    except OSError as error:
        raise ModelError(f"the file cannot be read: {error.strerror or error}.", file) from None


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    for start, encoding in ((1, "UTF-16-LE"), (0, "UTF-16-BE")):  # With no mark, ASCII has a zero in every pair.
        if len(data) >= 4 and data[start:16:2].count(0) >= min(len(data), 16) // 2 and data[1 - start]:
            return encoding
    return None
