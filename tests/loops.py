"""Compiles loops from text, for tests of the loop language."""

import importlib.util
import itertools
import random
import sys
import textwrap

PRELUDE = """\
import math
from typing import Annotated, NamedTuple, Protocol
from torsor.compiler import *
class Item(NamedTuple):
    count: Int32
    place: Vec
class Shelf(Struct):
    items: Buffer[Item]
    total: Vec
class Scale(TracedKernel, Protocol):
    def __call__(self, *, x: Annotated[Buffer[Vec], In("n")], k: float, y: Annotated[Buffer[Vec], Out("n")]) -> int: ...
"""
_numbers = itertools.count()


def module_of(folder, text):
    """A module that has `PRELUDE`, and then the text."""
    path = folder / f"loops_{next(_numbers)}.py"
    path.write_text(PRELUDE + textwrap.dedent(text), encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Programs:
    """Random functions of three ints, with nested branches, loops, jumps and swaps."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def number(self, depth=2):
        if not depth or self.rng.random() < 0.3:
            return self.rng.choice(["a", "b", "c", "p[0]", "p[1]", "p[a % 2]", str(self.rng.randint(-3, 9))])
        x, y = self.number(depth - 1), self.number(depth - 1)
        forms = [f"{x} + {y}", f"{x} - {y}", f"{x} * {y}", f"{x} // 3", f"max({x}, {y})", f"{x} or {y}"]
        return f"({self.rng.choice([*forms, f'{x} if {self.test(depth - 1)} else {y}'])})"

    def test(self, depth=2):
        x, y, z = (self.number(depth) for _ in range(3))
        return self.rng.choice(
            [f"{x} < {y}", f"{x} % 2", f"{x} <= {y} != {z}", f"({x} > 2 and not {y} or {z} in (1, a))"]
        )

    def block(self, depth, in_loop):
        lines = [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth, in_loop)]
        if depth < 3 and self.rng.random() < 0.3:
            lines.append(self.rng.choice(["break", "continue"] * 2 * in_loop + [f"return {self.number()}"]))
        return ["    " + line for line in lines]

    def statement(self, depth, in_loop):
        x, y = self.rng.sample("abc", 2)
        kind, n = self.rng.randrange(10 if depth else 4), f"n{depth}"
        if kind < 4:
            value = f"{self.number()} % 101"
            return [[f"{x} = {value}", f"{x}, {y} = {y}, {value}", f"p = p[1], {value}", f"{x} ^= {value}"][kind]]
        if kind < 6:
            otherwise = ["else:", *self.block(depth - 1, in_loop)] if kind == 4 else []
            return [f"if {self.test()}:", *self.block(depth - 1, in_loop), *otherwise]
        heads = {
            6: [f"for {x} in range({self.number()} % 5, -1, -2):"],
            7: [f"for {x} in p:"],
            8: [f"{n} = 0", f"while {n} < 3 and {self.test()}:", f"    {n} += 1"],
            9: [f"{n} = 0", "while True:", f"    {n} += 1", f"    if {n} > 3:", "        break"],
        }
        return [*heads[kind], *self.block(depth - 1, True)]

    def function(self, name):
        body = ["    p = b, c", *self.block(3, False), "    return a + 101 * b + 10201 * c + 7 * p[0] - p[1]"]
        return "\n".join(["@compiled", f"def {name}(a: int, b: int, c: int) -> int:", *body, ""])
