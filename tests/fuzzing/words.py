"""Mutates the numbers and names in a piece of text."""

import re

NUMBERS = ("0", "-0", "1", "-1", "2", "0.5", "90", "1e-5", "1e-12", "1e-40", "1e-170", "1e-320", "1e5", "1e12", "1e40")
NUMBERS += ("1e155", "1e308", "-1e308", "1e999", "inf", "-inf", "nan", "2147483648", "9" * 30, "9" * 5000, "0x1F", "²")
NAMES = ("", " ", "world", "::", "a::b", "a/b", ".", "true", "false", "ä", "\U0001f916", "a b", "<&\"'>", "x" * 300)
_WORD = re.compile(r"[\w.+-]+")


def mutated(text, rng, vocabulary):
    """With one word changed, all its words alike, one more or fewer, or something else altogether."""
    word = rng.choice(rng.choice((NUMBERS, NUMBERS, NAMES, vocabulary)))
    spans, way = [match.span() for match in _WORD.finditer(text)], rng.random()
    if not spans or way < 0.15:
        return word
    if text[spans[0][0]].isalpha() and way < 0.6:
        return rng.choice(vocabulary)
    if way > 0.8:
        return _WORD.sub(lambda _: word, text, 20)
    start, end = rng.choice(spans)
    return text[:start] + (f"{text[start:end]} {word}" if way > 0.75 else word) + text[end:]
