"""In SIMD lanes, each lane gets the bits that the plain code gives it, whatever its neighbours do."""

import ctypes
import itertools
import math
from collections.abc import Callable
from typing import Annotated, NamedTuple, Protocol

import numpy as np
import pytest

from tests.loops import Programs, module_of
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
    for_every_lane,
    in_any_lane,
    in_first_lane,
    in_lanes,
    lane,
    most_of_lanes,
    on_stack,
    zeros,
)
from torsor.compiler.lang.source import CompileError
from torsor.compiler.runtime.lanes import InLanes, Wide

WIDTHS = 2, 4, 8


def run_in_lanes(entry, lanes, *given, stages=None):
    """Calls a loop whose parameter `work`, if it has one, is wide."""
    code = InLanes(entry, "work", stages or {}, lanes)
    with code.loading():
        pass
    words = [word for x in given for word in ((x.ctypes.data, len(x)) if isinstance(x, np.ndarray) else (x.address,))]
    ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(words))(code.address)(*words)


@pytest.mark.parametrize(("lanes", "varying"), [(2, "abc"), (4, "abc"), (4, "a"), (8, "bc")])
def test_random_control_flow_gives_each_lane_cpythons_result(tmp_path, lanes, varying):
    programs = Programs(lanes + len(varying))
    count = 25
    given = ", ".join(f"rows[{'3 * lane() + ' * (name in varying)}{k}]" for k, name in enumerate("abc"))
    calls = "".join(f"        out[{count} * lane() + {k}] = f{k}({given})\n" for k in range(count))
    text = "from torsor.compiler import lane\n" + "".join(programs.function(f"f{k}") for k in range(count))
    text += "@compiled_loop\ndef all_of(rows: Buffer[int], out: Buffer[int]) -> None:\n"
    module = module_of(tmp_path, f"{text}    if 3 * lane() < len(rows):\n{calls}")
    rng = np.random.default_rng(0)
    for on in [lanes] * 6 + [1, lanes - 1]:
        rows, out = rng.integers(-3, 8, (on, 3)), np.full((lanes, count), -99)
        run_in_lanes(module.all_of, lanes, rows.ravel(), out.ravel())
        rows = np.where([name in varying for name in "abc"], rows, rows[0]).tolist()
        expected = [[getattr(module, f"f{k}").python(*row) for k in range(count)] for row in rows]
        assert out.tolist() == expected + [[-99] * count] * (lanes - on)


class Operands(Struct):
    X: Pose
    u: Vec
    x: float
    y: float
    k: Int32
    is_odd: bool


@compiled
def _arithmetic(each: Operands) -> None:
    X, u, x, y = each.X, each.u, each.x, each.y
    v = X @ u - x * (u @ X.R) + u.cross(X.p) / y
    R = X.R @ Mat(v, u.min(v).copysign(X.p), abs(u).max(v) * v - u)
    each.X = X @ Pose(R, v + u[each.k % 3])
    each.u = Vec(min(x, y) - max(x, u @ v), math.sqrt(x) + math.exp(y) * math.atan2(x, y), x % y + np.floor(x) + y**3)
    each.is_odd = u <= v or each.k // 2 == -each.k or (math.isnan(x) and not each.is_odd)
    each.k = abs(int(x * 7 if abs(x) < 1e9 else 0.0)) // each.k + max(each.k << 2, 3)


@compiled_loop
def _arithmetic_of_all(rows: Buffer[Operands]) -> None:
    for first in range(len(rows)):
        if first % (most_of_lanes(lane()) + 1) == 0 and first + lane() < len(rows):
            _arithmetic(rows[first + lane()])


@pytest.mark.parametrize("lanes", WIDTHS)
def test_every_operator_rounds_as_in_plain_code(lanes):
    rng = np.random.default_rng(0)
    special = list(itertools.product((0.0, -0.0, 1.5, math.inf, math.nan), repeat=2))
    plain = zeros(Operands, 203)
    for name in ("X", "u", "x", "y"):
        plain[name] = rng.normal(size=plain[name].shape)
    plain["k"], plain["is_odd"] = rng.integers(-4, 5, len(plain)), rng.integers(2, size=len(plain))
    plain["x"][: len(special)], plain["y"][: len(special)] = np.transpose(special)
    wide = plain.copy()
    _arithmetic_of_all(plain)
    run_in_lanes(_arithmetic_of_all, lanes, wide)
    for name in plain.dtype.names:
        assert np.array_equal(wide[name], plain[name], equal_nan=True), name


class Range(NamedTuple):
    first: Int32
    stop: Int32


class Entry(Struct, uniform="source run.first"):
    source: Int32
    run: Range
    value: Vec


class Scale(TracedKernel, Protocol):
    def __call__(self, *, x: Annotated[Buffer[Vec], In("n")], k: float, y: Annotated[Buffer[Vec], Out("n")]) -> int: ...


class Job(Struct, shared="scale"):
    numbers: Buffer[Vec]
    scale: Scale
    total: Vec


class Work(Struct, uniform="count"):
    count: int
    entries: Buffer[Entry]
    scaled: Buffer[Vec]
    finish: Callable[[Vec], Vec] | None


@compiled_loop
def _doubled(x: Vec) -> Vec:
    return 2 * x


@for_every_lane
@compiled
def _clear(entry: Entry) -> None:
    entry.value = Vec(0, 0, 0)


@compiled
def _sum_positive(job: Job, work: Work) -> None:
    """Lists each number that is positive in any lane, and adds up what a lane has of those."""
    work.count = 0
    for k in range(len(job.numbers)):
        if job.numbers[k].x > 0:
            entry = work.entries[work.count]
            _clear(entry)
            entry.source, entry.run, entry.value = k, Range(k, len(job.numbers)), job.numbers[k]
            work.count += 1
    work.scaled[0] = work.scaled[1] = Vec(1, 1, 1)
    if len(job.numbers) > 3:
        job.scale(x=job.numbers, k=job.numbers[0].y, y=work.scaled)
    sums = on_stack(Vec, 2)
    sums[0], sums[1] = work.scaled[0], work.scaled[1]
    for entry in work.entries[: work.count]:
        sums[int(entry.value.y > 0)] += entry.value * entry.source
    job.total = sums[0] - sums[1]
    if work.finish is not None and job.total.x > 0:
        job.total = work.finish(job.total)


@compiled_loop
def _sum_of_each(jobs: Buffer[Job], work: Work) -> None:
    if lane() < len(jobs):
        _sum_positive(jobs[lane()], work)


@pytest.mark.parametrize("lanes", WIDTHS)
@pytest.mark.parametrize("stages", [{}, {"finish": _doubled}])
def test_lanes_share_the_structure_of_wide_memory_and_keep_their_own_numbers(lanes, stages):
    rng = np.random.default_rng(lanes)
    scale = CompiledKernel(Scale, lambda x, k: {"y": np.sin(k) * x[::-1]}, n=2)
    scale.compile_for_lanes(lanes)
    work = Work(entries=zeros(Entry, 9), scaled=zeros(Vec, 2), **stages)
    for on in (lanes, lanes, lanes, lanes - 1, 1):
        jobs = [Job(numbers=rng.normal(size=(rng.integers(2, 10), 3)), scale=scale) for _ in range(on)]
        rows = np.concatenate([job.as_array for job in jobs], dtype=jobs[0].as_array.dtype)
        run_in_lanes(_sum_of_each, lanes, rows, Wide(work, lanes), stages=stages)
        for job in jobs:
            _sum_of_each(job.as_array, work)
        assert np.array_equal(rows["total"], [job["total"] for job in jobs])


@compiled_loop
def _votes(numbers: Buffer[int], out: Buffer[int]) -> None:
    x = numbers[lane()]
    if x != 7:
        out[0], out[1], out[2] = int(in_any_lane(x > 6)), int(in_first_lane(x < 0)), most_of_lanes(x)
    out[3] = int(in_lanes())


def test_only_the_lanes_that_are_on_have_a_say_in_what_all_share():
    out = np.zeros(4, np.int64)
    run_in_lanes(_votes, 4, np.array([7, -5, 7, -2]), out)
    assert out.tolist() == [0, 1, -2, 1]
    _votes(np.array([8]), out)
    assert out.tolist() == [1, 0, 8, 0]


@compiled_loop
def _clash(work: Work) -> None:
    work.count = lane()


def test_a_varying_value_cannot_be_stored_where_the_lanes_share_one():
    with pytest.raises(CompileError, match="_clash: This value differs between lanes"):
        run_in_lanes(_clash, 4, Wide(Work(), 4))
