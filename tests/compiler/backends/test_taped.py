"""The taped form of a loop gives the plain one's bits, and both sweeps of its tape give its derivatives."""

import ctypes
import math
from collections.abc import Callable
from typing import Annotated, NamedTuple, Protocol

import numpy as np
import pytest

from tests.compare import close
from torsor.compiler import (
    Buffer,
    CompiledKernel,
    In,
    Int32,
    Mat,
    Out,
    Pose,
    Struct,
    TracedKernel,
    Vec,
    compiled,
    compiled_loop,
    has_slope,
    on_stack,
    one_on_stack,
    with_slope,
    zeros,
)
from torsor.compiler.lang.slopes import FIRST_NODE, SlopeRules
from torsor.compiler.runtime.lanes import InLanes, Wide
from torsor.compiler.runtime.reverse_sweep import RUN, Adjoints, Jacobian, pull_back, sweep_in_lanes
from torsor.compiler.runtime.taping import ShadowMemory, Taped, grow_tape, is_full, rewind


class Scale(TracedKernel, Protocol):
    def __call__(self, *, x: Annotated[Buffer[Vec], In("n")], k: float, y: Annotated[Buffer[Vec], Out("n")]) -> int: ...


class Part(Struct):
    size: float
    note: float  # The rules make it a constant.
    rest: Buffer[float]


class Two(NamedTuple):
    count: int
    u: Vec


class Job(Struct):
    x: Buffer[float]
    y: Buffer[float]
    parts: Buffer[Part]
    scale: Scale
    stage: Callable[[Vec], Vec]


@compiled_loop
def stage(u: Vec) -> Vec:
    return u * u.cross(Vec(1, 2, 3))


@compiled_loop
def root(a: float) -> float:
    """By bisection, whose own slope is zero."""
    low, high = 0.0, 10.0
    for _ in range(60):
        low, high = ((low + high) / 2, high) if ((low + high) / 2) ** 2 < a else (low, (low + high) / 2)
    return low


@compiled_loop
def root_with_slopes(a: float) -> float:
    x = root(a)
    return with_slope(Vec(x, 0, 0), Vec(a / (2 * x), 0, 0)).x


@compiled
def _twice(u: Vec) -> Two:
    return Two(2, -u - u)


@compiled_loop
def everything(job: Job) -> int:
    x, y = job.x, job.y
    u, v = Vec(x[0], x[1], x[2]), Vec(x[3], 2.0, x[4] * x[5] + x[0])
    R = Mat(u, v, u.cross(v) / x[1])
    X = Pose(R, v) @ Pose(R @ R, u)
    vectors = on_stack(Vec, 8)
    vectors[0], vectors[1] = X @ u - R @ v, (u @ R) * R[int(x[0] > 0)]
    vectors[2] = u.min(v) + abs(u - 1.0).max(v) * (u - v).where(u / v, v.copysign(u - 0.7))
    job.scale(x=vectors, k=x[2] * x[3], y=vectors[2:][2:])
    vectors[3] = job.stage(_twice(vectors[4]).u) + vectors[5]
    for k in range(12):
        y[k] = vectors[k // 3][k % 3]
    a, b = x[0] / 2, x[1]
    y[12] = math.sqrt(a) + math.exp(b) * math.log(a) + math.sin(a * b) - math.cos(b) + math.tan(a) + a**b + b**3
    y[13] = math.asin(a) * math.acos(a) + math.atan(b) + math.atan2(a, b) + (7 * a) % b + np.floor(9 * a) + min(a, b)
    total = 0.0
    while total < 5:
        total += max(a, b) * (u @ u) if total > 1 else b
        if total > 4.5:
            break
    part = one_on_stack(Part)
    part.size, part.note, part.rest = total, a, x[2:]
    job.parts[1] = part
    y[14] = job.parts[1].size * job.parts[1].rest[1]
    y[15] = root(b) + math.sqrt((u - u) @ (u - u))
    y[16] = job.parts[1].note - a + float(has_slope(Vec(0, 1, 2)))
    return int(has_slope(u))


RULES = SlopeRules(frozenset([(Part, "note")]), frozenset(), {root: root_with_slopes})


@pytest.fixture(scope="module")
def taped():
    code = Taped(everything, [stage], RULES, __name__)
    with code.loading():
        pass
    return code


@pytest.mark.parametrize("lanes", [2, 4, 8])
def test_every_operator_and_kind_of_memory(taped, lanes):
    kernel = CompiledKernel(Scale, lambda x, k: {"y": np.sin(k * x)}, n=2)
    kernel.pullback().compile_for_lanes(lanes)
    x = np.random.default_rng(lanes).uniform(0.3, 1.2, 6)
    job = Job(x=x.copy(), y=np.zeros(17), parts=zeros(Part, 2), scale=kernel, stage=stage)

    def plain(x):
        job["x"][:] = x
        assert not everything(job)
        return job["y"].copy()

    expected = np.transpose([plain(x + dx) - plain(x - dx) for dx in 1e-6 * np.eye(6)]) / 2e-6
    expected[16, 0] = -0.5
    y, shadow, tape = plain(x), ShadowMemory(job, RULES), taped.new_tape()
    tape["terms"] = tape["terms"][:4]
    call = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)(taped.address)
    shadow.words[shadow.links["0"]] = shadow.links["1"]
    shadow.words[shadow.place_of(job["x"]) :][:6] = FIRST_NODE + np.arange(6)
    tape["term_count"] = 4
    while is_full(tape):
        grow_tape(tape)
        rewind(tape)
        tape["node_count"] += 6
        assert call(tape.address, job.address, shadow.distance)
    assert np.array_equal(job["y"], y)

    nodes, rows = shadow.words[shadow.place_of(job["y"]) :][:17].copy(), []
    for node in nodes:
        adjoints = np.zeros(tape["node_count"] + 2)
        adjoints[node] = 1.0
        pull_back(tape, adjoints, np.zeros(7))
        rows.append(adjoints[FIRST_NODE:][:6])
    close(np.array(rows), expected, 1e-6, floor=1.0)

    code = InLanes(sweep_in_lanes, "adjoints", {}, lanes)
    with code.loading():
        sweep = Jacobian(tape=tape, results=nodes, inputs=6, matrix=np.zeros((17, 6)), lanes=lanes, width=RUN)
    for slots in (5, 200):
        memory = Adjoints(slots=zeros(Int32, len(adjoints)), free=zeros(Int32, slots), rows=np.zeros(RUN * (slots + 1)))
        memory["weights"], memory["slopes"] = np.zeros(7), np.zeros(7)
        wide = Wide(memory, lanes)
        ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)(code.address)(sweep.address, wide.address)
        assert sweep["is_short"] == (slots == 5)
    close(sweep["matrix"], np.array(rows), 1e-12, floor=1.0)
