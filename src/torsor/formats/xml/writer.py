"""XML for the writers: elements whose text stays text, and numbers that read back exactly."""

import re
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from torsor.errors import ModelError

Value: TypeAlias = str | bool | ArrayLike

# A reader turns a tab or a line break in an attribute into a space, unless it is written as a reference.
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"} | {c: f"&#{ord(c)};" for c in "\t\n\r"}
)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DEEPEST_INDENT = 40  # Else the text of a long chain would grow with the square of its length.


def exact(numbers: ArrayLike) -> str:
    """Numbers as text, with the fewest digits that read back as the same floats."""
    return " ".join(repr(number + 0.0).removesuffix(".0") for number in np.asarray(numbers, float).ravel().tolist())


class Node:
    """An element to write. Its text and attributes are strings, truth values or numbers; `None` is left out."""

    def __init__(self, tag: str, text: Value | None = None, /, **attributes: Value | None) -> None:
        self.tag = tag
        self.text = text
        self.attributes = attributes
        self.children: list[Node] = []

    def add(self, tag: str, text: Value | None = None, /, **attributes: Value | None) -> "Node":
        """Appends a child, and returns it."""
        self.children.append(Node(tag, text, **attributes))
        return self.children[-1]

    def prefixes(self) -> set[str]:
        """The prefixes of all the tags and attributes in it."""
        names, waiting = set[str](), [self]
        while waiting:
            node = waiting.pop()
            names |= {node.tag, *(name for name, value in node.attributes.items() if value is not None)}
            waiting += node.children
        return {name.partition(":")[0] for name in names if ":" in name}

    def document(self) -> str:
        """The whole file of which this is the root."""
        return "\n".join(['<?xml version="1.0" encoding="utf-8"?>', *self._lines(), ""])

    def _lines(self) -> Iterator[str]:
        waiting: list[tuple[int, Node | str]] = [(0, self)]  # No recursion: MJCF nests a chain as deep as it is long.
        while waiting:
            depth, node = waiting.pop()
            indent = "  " * min(depth, _DEEPEST_INDENT)
            if isinstance(node, str):
                yield f"{indent}</{node}>"
                continue
            given = (f' {name}="{_escaped(value)}"' for name, value in node.attributes.items() if value is not None)
            start = f"{indent}<{node.tag}{''.join(given)}"
            text = "" if node.text is None else _escaped(node.text)
            if node.children:
                yield f"{start}>{text}"
                waiting += [(depth, node.tag), *((depth + 1, child) for child in reversed(node.children))]
            else:
                yield f"{start}/>" if node.text is None else f"{start}>{text}</{node.tag}>"


def _escaped(value: Value) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if not isinstance(value, str):
        return exact(value)
    if bad := _NOT_XML.search(value):
        raise ModelError(f"{value[:80]!r} cannot be written: XML has no character {bad[0]!r}. Rename it.")
    return value.translate(_ESCAPES)
