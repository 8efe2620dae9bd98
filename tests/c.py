"""Builds exported C, and calls it."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wdouble-promotion", "-Wshadow", "-Wconversion"]


def cc(folder, *arguments):
    if not shutil.which("cc"):
        pytest.skip("There is no C compiler called cc.")
    done = subprocess.run(["cc", *STRICT, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:3000]


def library(folder, file, *options):
    cc(folder, *options, "-shared", "-fPIC", file, "-o", f"{file}.so", "-lm")
    return ctypes.CDLL(str(folder / f"{file}.so"))


def call(function, arguments, shapes, dtype=np.float64):
    """The results, which have these shapes."""
    arrays = [np.array(argument, dtype, order="C") for argument in arguments]
    results = [np.full(shape, 12345, dtype) for shape in shapes]
    function(*(ctypes.c_void_p(array.ctypes.data) for array in arrays + results))
    return results
