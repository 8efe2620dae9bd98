"""MJCF's attributes: lists of numbers that may stop short, keywords, and ranges that may be switched off."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from typing import TypeVar

from torsor.errors import LONGEST_QUOTE, ArgumentError, RobotPhysicsError, suggestion
from torsor.findings import Finding
from torsor.formats.xml.parser import Element, split_numbers
from torsor.model.parts import UNLIMITED

Named = TypeVar("Named")


def listed(element: Element, attribute: str) -> list[float]:
    """An attribute's numbers, however many numbers it has."""
    count = len(split_numbers(element.get(attribute) or ""))
    return element.numbers(attribute, count) if count else []


def some(element: Element, attribute: str, default: tuple[float, ...]) -> tuple[float, ...]:
    """The default, with as many of its first numbers replaced as the attribute has."""
    given = listed(element, attribute)
    if len(given) > len(default):
        raise element.error(f'<{element.tag}> has {len(given)} numbers as "{attribute}", and takes {len(default)}.')
    return (*given, *default[len(given) :])


def whole(element: Element, attribute: str, default: int) -> int:
    number = element.number(attribute, default)
    if number != int(number) or abs(number) > 2**32:
        raise element.error(f'<{element.tag} {attribute}="{number:g}"> must be a whole number of 32 bits.')
    return int(number)


def keyword(element: Element, attribute: str, options: Collection[str]) -> str:
    """An attribute that is one of the options, of which the first is the default."""
    word = element.get(attribute) or next(iter(options))
    if word not in options:
        raise element.error(f'<{element.tag}> has no {attribute} "{word[:LONGEST_QUOTE]}". {suggestion(word, options)}')
    return word


def is_true(element: Element, attribute: str) -> bool:
    return keyword(element, attribute, ("false", "true")) == "true"


def limits(element: Element, attribute: str, switch: str) -> tuple[float, float]:
    """A range, if it is in force: when its switch says so, or else when its lower end is below its upper."""
    lower, upper = element.numbers(attribute, 2, infinite=True) if element.get(attribute) else (0.0, 0.0)
    state = keyword(element, switch, ("auto", "true", "false"))
    if state == "true" and lower == upper == 0:
        raise element.error(f'<{element.tag} {switch}="true"> needs a "{attribute}".')
    return UNLIMITED if state == "false" or (state == "auto" and lower >= upper) else (lower, upper)


def named(element: Element, attribute: str, kind: str, known: Mapping[str, Named]) -> Named:
    """What an attribute refers to."""
    name = element.require(attribute)
    if name not in known:
        message = f'<{element.tag}> names the {kind} "{name[:LONGEST_QUOTE]}", and there is none.'
        raise element.error(f"{message} {suggestion(name, known)}")
    return known[name]


def by_name(elements: Collection[Element], kind: str) -> dict[str, Element]:
    """The elements that have a name, by that name."""
    known: dict[str, Element] = {}
    for element in elements:
        if (name := element.get("name")) and (first := known.setdefault(name, element)) is not element:
            where = f"line {first.line}" + ("" if first.file == element.file else f" of {first.file}")
            raise element.error(f'the {kind} name "{name[:LONGEST_QUOTE]}" is repeated, first on {where}.')
    return known


def unsupported(element: Element, what: str, instead: str = "it is left out") -> Finding:
    return element.finding("warning", "unsupported", f"{what} is not supported: {instead}.")


@contextlib.contextmanager
def blamed(element: Element) -> Iterator[None]:
    """Gives the element's place to what a shape or a surface refuses."""
    try:
        yield
    except (ArgumentError, RobotPhysicsError) as error:
        raise element.error(f"<{element.tag}> cannot be used. {error}") from None


def custom_numbers(root: Element, prefix: str) -> list[tuple[str, Element]]:
    """Each <numeric> whose name has a prefix, with the rest of that name."""
    numerics = (numeric for section in root.find_all("custom") for numeric in section.find_all("numeric"))
    labelled = ((numeric.get("name") or "", numeric) for numeric in numerics)
    return [(label.removeprefix(prefix), numeric) for label, numeric in labelled if label.startswith(prefix)]
