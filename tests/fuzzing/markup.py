"""Mutates XML as a tree, so that what comes out still parses."""

import copy
import re
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from tests.fuzzing import words


class Mutator:
    """It grafts what the seeds have in like places, and tries the words in the strings of the reader's source."""

    def __init__(self, seeds, package):
        strings = (s for path in sorted(Path(package).glob("*.py")) for s in re.findall(r'"(.+?)"', path.read_text()))
        self._vocabulary = sorted({word for text in strings for word in re.findall(r"[a-zA-Z]\w+", text)})
        self._like = defaultdict(list)
        for seed in seeds:
            for element in ElementTree.fromstring(seed).iter():
                self._like[element.tag].append(element)

    def __call__(self, data, rng):
        try:
            root = ElementTree.fromstring(data)
        except (ElementTree.ParseError, LookupError, ValueError):
            return data
        for _ in range(rng.choice((1, 1, 2, 3))):
            elements = list(root.iter())
            change = rng.choices((self._value, self._attribute, self._child), (5, 2, 3))[0]
            change(rng.choice(elements), elements, rng)
        return ElementTree.tostring(root, "utf-8")

    def _value(self, element, elements, rng):
        names = [value for other in elements if (value := other.get("name"))]
        vocabulary = names if names and rng.random() < 0.7 else self._vocabulary
        key = rng.choice([*element.attrib] + [None] * (not element.attrib or bool((element.text or "").strip())))
        value = words.mutated(element.get(key, element.text or ""), rng, vocabulary)
        for each in [e for e in elements if e.tag == element.tag] if rng.random() < 0.15 else [element]:
            if key is None:
                each.text = value
            else:
                each.set(key, value)

    def _attribute(self, element, elements, rng):
        model, way = rng.choice(self._like.get(element.tag, elements)), rng.random()
        if element.attrib and way < 0.3:
            del element.attrib[rng.choice([*element.attrib])]
        elif model.attrib and way < 0.8:
            element.set(*rng.choice(model.items()))
        else:
            element.set(rng.choice(self._vocabulary), " ".join(rng.choices(words.NUMBERS, k=rng.choice((1, 2, 3)))))

    def _child(self, element, elements, rng):
        model, way = rng.choice(self._like.get(element.tag, elements)), rng.random()
        if len(element) and way < 0.3:
            element.remove(rng.choice(element))
        elif len(model) and way < 0.75:
            element.insert(rng.randint(0, len(element)), copy.deepcopy(rng.choice(model)))
        elif way < 0.9:
            element.append(copy.deepcopy(rng.choice(elements)))
        elif way < 0.95:
            ElementTree.SubElement(element, rng.choice(self._vocabulary)).text = rng.choice(words.NUMBERS)
        else:
            element.tag = rng.choice([*self._like])
