import gc
import os
import pickle
import subprocess
import sys
import time
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import torsor as ts
from tests.compare import close
from torsor.compiler import kernel
from torsor.compiler.backends.llvm import machine
from torsor.compiler.backends.llvm.block import Numbers
from torsor.compiler.backends.llvm.rows import write_module
from torsor.compiler.runtime import entries
from torsor.compiler.trace import refuse, trace


def formula(x, y):
    return np.sin(x) * y[..., :1] + x * x


def guarded(x):
    refuse(x[0] < 0, ts.RobotPhysicsError("first is negative"))
    refuse(x[1] < 0, ts.ArgumentError("second is negative"))
    return np.sqrt(x), x.sum()


@pytest.fixture(scope="module")
def compiled():
    return kernel(formula, {"x": (3,), "y": (2,)})


@pytest.fixture(scope="module")
def circle():
    return kernel(lambda x: (np.sin(x), np.cos(x)), {"x": ()})


@pytest.fixture
def threads():
    yield ts.set_threads
    ts.set_threads(None)


def unaligned(x):
    shifted = np.frombuffer(b"\0" + x.tobytes(), float, offset=1).reshape(x.shape)
    assert not shifted.flags.aligned
    return shifted


class Subclass(np.ndarray):
    pass


DISGUISES = {
    "list": lambda x: x.tolist(),
    "integers": lambda x: x.astype(int),
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "rows reversed": lambda x: x[::-1].copy()[::-1],
    "part of a wider array": lambda x: np.concatenate([x, x], axis=-1)[..., :3],
    "fortran": np.asfortranarray,
    "big-endian": lambda x: x.astype(">f8"),
    "unpickled": lambda x: pickle.loads(pickle.dumps(x)),
    "unaligned": unaligned,
    "subclass": lambda x: x.view(Subclass),
    "long double": lambda x: x.astype(np.longdouble),
}


@pytest.mark.parametrize("batch", [(), (1,), (11,), (3, 5)])
@pytest.mark.parametrize("disguise", DISGUISES)
def test_any_layout_gives_the_bits_of_the_plain_array(compiled, disguise, batch):
    x, y = np.random.default_rng(0).integers(-9, 9, (*batch, 3)).astype(float), np.array([0.3, 2.0])
    close(compiled(DISGUISES[disguise](x), y), compiled(x, y), 0.0)
    close(compiled(x, y), formula(x, y), rtol=1e-14)


@pytest.mark.parametrize(("a", "b"), [((4, 1), (5,)), ((), (2, 3)), ((1,), (7,)), ((0,), ()), ((2, 0), (1,))])
def test_leading_axes_broadcast_as_in_numpy(compiled, a, b):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(*a, 3)), rng.normal(size=(*b, 2))
    close(compiled(x, y), formula(x, y), atol=1e-14, strict=True)


@pytest.mark.parametrize("width", [1, 2, 3, 7, 8, 9, 16, 17, 35])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_of_any_width_and_number_go_through_the_lanes_unharmed(width, dtype):
    flip = kernel(lambda x: x[::-1], {"x": (width,)})
    for count in (1, 2, 7, 8, 9, 16, 33):
        x = np.arange(count * width, dtype=dtype).reshape(count, width)
        close(flip(x), x[:, ::-1], 0.0, strict=True)


def test_only_a_batch_that_is_all_float32_gives_float32(compiled):
    x, y = np.ones((4, 3), np.float32), np.ones((4, 2), np.float32)
    assert [r.dtype for r in (compiled(x, y), compiled(x, y.astype(float)), compiled(x[0], y[0]))] == ["f", "d", "d"]


@pytest.mark.parametrize(
    "bad",
    [None, "abc", 1.0, [1, 2], np.ones(4), np.ones((3, 4)), [[1, 2, 3], [1]], np.ones(3, complex), {}, [None] * 3],
)
def test_a_wrong_argument_is_named(compiled, bad):
    compiled(np.ones(3), np.ones(2))
    with pytest.raises(ts.ArgumentError, match=r"^x must"):
        compiled(bad, np.ones(2))


def test_batches_of_different_lengths_are_refused(compiled):
    with pytest.raises(ts.ArgumentError, match=r"x has \(4,\), y has \(5,\)"):
        compiled(np.ones((4, 3)), np.ones((5, 2)))


def test_a_masked_entry_is_not_read(compiled):
    assert np.isnan(compiled(np.ma.array([1.0, 2, 3], mask=[0, 1, 0]), [1, 1])).tolist() == [False, True, False]


def test_bits_do_not_depend_on_the_threads_or_on_a_rows_place(compiled, threads):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400_003, 3)), rng.normal(size=(400_003, 2))
    threads(1)
    alone = compiled(x, y)
    threads(3)
    close(compiled(x, y), alone, 0.0)
    close(compiled(x[5:], np.asfortranarray(y[5:])), alone[5:], 0.0)
    close(compiled(x[-1], y[-1]), alone[-1], 0.0)


def test_a_small_batch_stays_on_the_calling_thread(compiled, threads, monkeypatch):
    threads(8)
    monkeypatch.setattr("torsor.compiler.runtime.threads._hire", None)
    assert compiled(np.ones((500, 3)), np.ones(2)).shape == (500, 3)


@pytest.mark.parametrize("count", [0, -1, 1.5, "2", 10**6])
def test_the_thread_count_is_checked(count):
    with pytest.raises(ts.ArgumentError, match="threads"):
        ts.set_threads(count)


def test_converting_a_large_batch_takes_no_copy_of_it(compiled):
    x, y = np.ones((3, 1000, 1), np.int32).T, np.ones((1000, 1, 2), np.float32)
    compiled(x[:, :9], y[:9])
    tracemalloc.start()
    result = compiled(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.shape == (1000, 1000, 3)
    assert peak - result.nbytes < 3e6 * ts.get_threads()


def test_a_refusal_names_the_first_row_and_the_first_reason():
    compiled, x = kernel(guarded, {"x": (2,)}), np.ones((300, 1000, 2))
    x[200, 13, 1] = x[299, 0, 0] = -1
    with pytest.raises(ts.ArgumentError, match=r"row \[200, 13\] of the batch: second"):
        compiled(x)
    for _ in range(2):  # Before and after the entry is bound.
        with pytest.raises(ts.RobotPhysicsError, match=r"^first is negative$"):
            compiled(np.array([-1.0, -1.0]))
    roots, total = compiled(np.array([4.0, 9.0]))
    assert (roots.tolist(), total, type(total)) == ([2, 3], 13, np.float64)


def test_calls_leak_no_reference_and_no_memory():
    compiled, good, bad = kernel(guarded, {"x": (2,)}), np.ones(2), -np.ones(2)

    def many_calls():
        for _ in range(500):
            compiled(good)
            compiled(good[None])
            with pytest.raises(ts.RobotPhysicsError):
                compiled(bad)
        gc.collect()
        return sys.getrefcount(good), sys.getrefcount(bad), sys.getrefcount(good.dtype)

    before, blocks = many_calls(), sys.getallocatedblocks()
    assert many_calls() == before
    assert sys.getallocatedblocks() - blocks < 100


def test_a_kernel_is_freed_with_its_last_reference():
    def function(x):
        return x + 1

    compiled, alive = kernel(function, {"x": ()}), weakref.ref(function)
    assert compiled(1.0) == 2
    del compiled, function
    gc.collect()
    assert alive() is None


def test_a_kernel_outlives_the_linker_that_loaded_it():
    def made():
        compiled = kernel(lambda x: x + 1, {"x": ()}, identity="one more")
        assert compiled(1.0) == 2
        return compiled

    first, linkers = made(), machine._linker.cache_info().misses
    for _ in range(2 * machine._LIBRARIES_A_LINKER):
        made()
    gc.collect()
    assert machine._linker.cache_info().misses == linkers + 2
    assert first(2.0) == 3


@pytest.mark.parametrize(("make", "runs"), [(lambda f: kernel(f, {"x": (2,)}), 2), (ts.compile, 1)])
def test_threads_that_race_to_the_first_call_do_not_each_compile(make, runs):
    traces = []

    def function(x):
        traces.append(time.sleep(0.02))  # So that the others arrive meanwhile.
        return np.cos(x) * 7

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(make(function), [np.zeros(2), np.zeros((9, 2))] * 12))
    assert all((result == 7).all() for result in results)
    assert len(traces) == runs


@pytest.mark.parametrize("largest", [1.0, 1e3, 1e6])
def test_angles_up_to_a_million_keep_full_accuracy(circle, largest):
    x = np.random.default_rng(0).uniform(-largest, largest, 50_000)
    x[:1000] = np.round(x[:1000] / (np.pi / 2)) * (np.pi / 2)  # Where one of the two nearly vanishes.
    close(circle(x), [np.sin(x), np.cos(x)], rtol=1e-15, atol=1e-27)
    narrow = x.astype(np.float32)
    close(circle(narrow), [np.sin(narrow.astype(float)), np.cos(narrow.astype(float))], atol=1.2e-7)


def test_larger_angles_lose_no_more_than_their_own_rounding(circle):
    x = np.random.default_rng(0).choice([-1, 1], 50_000) * np.append(
        np.logspace(6.5, 18, 40_000), np.logspace(18, 308, 10_000)
    )
    sine, cosine = circle(x)
    assert (np.hypot(sine - np.sin(x), cosine - np.cos(x)) <= np.spacing(np.abs(x))).all()
    close(np.hypot(sine, cosine), 1, rtol=1e-15)
    assert np.isnan(circle([np.inf, -np.inf, np.nan])).all()


@pytest.mark.parametrize("simd", ["avx2", "sse"])
def test_narrower_processors_give_the_same_answers(simd):
    script = """
import numpy as np, torsor as ts
robot, rng = ts.load(ts.demos.ARM, floating=True), np.random.default_rng(0)
q, v = robot.random_configuration(rng, size=21) * 1e5, rng.normal(size=(21, 12))
tau = robot.inverse_dynamics(q, v, v)
assert (tau == [robot.inverse_dynamics(*row) for row in zip(q, v, v)]).all()
np.testing.assert_allclose(robot.inverse_dynamics(*(x.astype("f") for x in (q / 1e5, v, v))),
                           robot.inverse_dynamics(q / 1e5, v, v), atol=1e-3)
x, sine = np.logspace(6.5, 18, 9999).reshape(-1, 11), ts.compile(lambda x: np.sin(x))
assert (np.abs([sine(x), [sine(row) for row in x]] - np.sin(x)) <= np.spacing(x)).all()
print(*tau.ravel())
"""
    outputs = [
        subprocess.run(
            [sys.executable, "-c", script], env=os.environ | {"TORSOR_SIMD": cap}, capture_output=True, check=True
        )
        for cap in (simd, "")
    ]
    close(*(np.array(output.stdout.split(), float) for output in outputs), atol=1e-11)


@pytest.mark.parametrize("lanes", [1, 2, 8])
def test_the_ir_is_valid(lanes):
    module = machine.llvm.parse_assembly(write_module(trace(guarded, [(2,)]), Numbers(64, lanes, True)))
    module.verify()
    assert not module.get_function("rows").is_declaration


def test_a_long_program_gives_every_row_of_every_round_its_own_result_or_refusal():
    def long(x):
        refuse(x[0] < 0, ts.ArgumentError("negative"))
        for _ in range(700):
            x = x[::-1] * 0.999 + 0.001
        return np.concatenate([x, np.zeros(2)])

    compiled, x = kernel(long, {"x": (3,)}), np.random.default_rng(0).random((140, 3))
    rows = np.array(list(map(compiled, x)))
    for count in (1, 7, 9, 31, 32, 33, 65, 140):
        close(compiled(x[:count]), rows[:count], 0.0)
    x[[77, 90], 0] = -1
    with pytest.raises(ts.ArgumentError, match=r"row \[77\]"):
        compiled(x)


@pytest.mark.parametrize("rows", [1, 3, 40])
def test_a_small_batch_goes_straight_to_its_code(rows, monkeypatch):
    def scaled(X, k):
        return X * k, X.sum() + k

    compiled, X, k = kernel(scaled, {"X": (2, 3), "k": ()}), np.arange(rows * 6.0).reshape(rows, 2, 3), np.ones(rows)
    compiled(X, k)
    with pytest.raises(ts.ArgumentError, match="do not broadcast"):
        compiled(np.concatenate([X, X]), np.ones(2 * rows + 1))
    monkeypatch.setattr("torsor.compiler.runtime.batches.run", None)
    for matrices, factors in ((X, 2 * k), (X, 2.0), (X[0], 2 * k)):
        products, sums = compiled(matrices, factors)
        close(products, np.broadcast_to(2 * matrices, X.shape), 0.0, strict=True)
        close(sums, matrices.sum(axis=(-2, -1)) + 2 * k, 0.0, strict=True)


def test_another_binary_interface_of_numpy_is_refused_before_its_table_is_used(monkeypatch):
    monkeypatch.setattr(entries, "_NUMPY_ABI", 0x3000000)
    with pytest.raises(ts.TorsorError, match="has the binary interface 0x2000000"):
        entries._symbols()
