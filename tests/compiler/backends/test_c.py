import ctypes
import re
import subprocess

import numpy as np
import pytest

import torsor as ts
from tests.c import call, cc, library
from tests.compare import close
from tests.expressions import EXPRESSIONS
from tests.robots import pendulum, random_state, random_tree
from tests.sampling import first
from torsor.compiler.backends.c.names import identifier, literal


def built(folder, source, *options):
    (folder / "kernel.c").write_text(source, encoding="ascii")
    return library(folder, "kernel.c", *options)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-3)])
def test_every_operation_agrees_with_the_kernel(tmp_path, dtype, tolerance):
    @ts.compile(shapes={"y": (3, 3)})
    def everything(x, y):
        return tuple(function(x, y) for function in EXPRESSIONS.values())

    rng = np.random.default_rng(0)
    function = built(tmp_path, everything.to_c(np.zeros(3), np.eye(3), dtype=dtype), "-O1").everything
    for x, y in zip(rng.normal(size=(10, 3)), rng.normal(size=(10, 3, 3)), strict=True):
        expected = everything(x, y)
        for result, wanted in zip(call(function, (x, y), map(np.shape, expected), dtype), expected, strict=True):
            close(result, wanted, rtol=tolerance, atol=tolerance)


def test_the_signature_has_a_pointer_for_each_argument_and_result():
    @ts.compile
    def torque(q, v, goal):
        return goal - q

    source = torque.to_c(*np.zeros((3, 2)))
    assert "void torque(const double *q, const double *v, const double *goal, double *out)\n{" in source
    assert re.findall("#include.*", source) == ["#include <math.h>"]


@pytest.mark.parametrize("level", first(1, ["-O2", "-O0", "-Os"]))
def test_a_large_kernel_agrees_needs_only_libm_and_keeps_to_its_stack(tmp_path, level):
    robot = random_tree(2, floating=True, passive=True)
    kernel, state = ts.compile(robot.forward_dynamics), random_state(robot)
    source = kernel.to_c(*state)
    (a,) = call(built(tmp_path, source, level).forward_dynamics, state, [robot.nv])
    close(a, kernel(*state), atol=1e-12 * np.abs(a).max())

    cc(tmp_path, level, "-c", "-fstack-usage", "-fno-stack-protector", "kernel.c")
    frames = {name: int(size) for name, size in re.findall(r":([\w.]+)\t(\d+)", (tmp_path / "kernel.su").read_text())}
    used = frames.pop("forward_dynamics") + max(frames.values(), default=0)
    usual, most = map(int, re.search(r"about (\d+) bytes and at most (\d+)", source.replace(",", "")).groups())
    assert usual / 2 < used <= most
    needs = subprocess.run(["nm", "-u", "kernel.o"], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert set(needs.split()) <= {"U", "sin", "cos", "sincos", "sqrt", "fabs"}


def test_a_result_may_be_the_memory_of_an_argument(tmp_path):
    source = ts.compile(lambda state: np.append(0, np.cumsum(state)[-2::-1])).to_c(np.zeros(1500), name="step")
    state = np.ones(1500)
    built(tmp_path, source).step(*[ctypes.c_void_p(state.ctypes.data)] * 2)
    assert state.tolist() == [0, *range(1499, 0, -1)]


def test_results_are_nan_where_the_kernel_raises(tmp_path):
    kernel = ts.compile(lambda q, m: pendulum().replace({"bob.mass": m}).forward_dynamics(q, q, q))
    function = built(tmp_path, kernel.to_c([0], 1, name="swing"), "-O2").swing
    assert call(function, ([0.1], 2), [1])[0] == pytest.approx(kernel([0.1], 2))
    assert np.isnan(call(function, ([0.1], 0), [1])).all()


@pytest.mark.parametrize("dtype", ["double", "float"])
def test_odd_constants_unused_arguments_and_reserved_names_build(tmp_path, dtype):
    def pow(double, r, out, sin, ω, θ, unused, empty):
        limits = np.array([np.inf, -np.inf, 1e300, 1e-300])
        return np.minimum(double + r + out + np.sin(sin) + ω * θ, limits), np.nan, empty, np.zeros(2)

    arguments = [*np.zeros(7), []]
    function = built(tmp_path, ts.compile(pow).to_c(*arguments, dtype=dtype), "-O2").kernel_pow
    least, nan, _, zeros = call(function, arguments, [4, (), 0, 2], {"double": np.float64, "float": np.float32}[dtype])
    assert (least.tolist(), np.isnan(nan), zeros.tolist()) == ([0, -np.inf, 0, 0], True, [0, 0])


def test_no_name_of_the_c_library_breaks_the_build(tmp_path):
    (tmp_path / "all.c").write_text(
        "".join(
            f"#include <{h}.h>\n"
            for h in ("math", "stdio", "stdlib", "string", "complex", "ctype", "wctype", "fenv", "time")
        )
    )
    cc(tmp_path, "-E", "-dD", "all.c", "-o", "all.i")
    names = {identifier(word, "kernel") for word in re.findall(r"\b[A-Za-z]\w*", (tmp_path / "all.i").read_text())}
    (tmp_path / "names.c").write_text("#include <math.h>\n" + "".join(f"void {name}(double *out);\n" for name in names))
    cc(tmp_path, "-c", "names.c")
    assert len(names) > 500


@pytest.mark.parametrize("text", ['*/ "x" /* \\', "??/\n", "колено\0", "%s\r\t7", "\udc80"])
def test_any_text_stays_a_string_and_a_comment(tmp_path, text):
    source = f"/* {literal(text)} */\nconst char text[] = {literal(text)};\n"
    expected = text.encode("utf-8", "backslashreplace") + b"\0"
    assert (ctypes.c_char * len(expected)).in_dll(built(tmp_path, source), "text").raw == expected


def test_an_unknown_precision_is_refused():
    with pytest.raises(ts.ArgumentError, match="float32"):
        ts.compile(np.sin).to_c(1.0, dtype=int)
