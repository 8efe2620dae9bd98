"""Modules are compiled on several cores, to the same code, and whatever becomes of the helpers."""

import contextlib
import os
import subprocess
import sys

import pytest

import torsor as ts
from torsor.compiler.backends.llvm import machine
from torsor.compiler.runtime import helpers

TEXTS = [f"define i64 @f{k}(i64 %x) {{\n%y = mul i64 %x, {k}\nret i64 %y\n}}" for k in range(6)]


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(helpers, "_TEXT_A_HELPER", 1)
    ts.set_threads(3)
    yield
    ts.set_threads(None)


@contextlib.contextmanager
def compiling():
    with contextlib.closing(helpers.Compilation()) as compilation:
        for text in TEXTS:
            compilation.add(text)
        yield compilation


def expected():
    return [machine.compile_ir(text, machine.host(), optimize=True) for text in TEXTS]


def test_helpers_give_the_code_that_this_process_would_and_then_end(monkeypatch):
    wanted = expected()
    monkeypatch.setattr(machine, "compile_ir", None)
    with compiling() as compilation:
        for thread in compilation._threads.values():
            thread.join()
        assert compilation.results() == wanted
    assert [process.poll() is not None for process in compilation._processes] == [True, True]


def test_the_work_of_helpers_that_die_is_done_here():
    with compiling() as compilation:
        for process in compilation._processes:
            process.kill()
        assert compilation.results() == expected()


@pytest.mark.parametrize(
    ("name", "value"), [("executable", "/absent/python"), ("executable", "/bin/sh"), ("frozen", True)]
)
def test_no_other_program_is_started_in_pythons_place(monkeypatch, name, value):
    monkeypatch.setattr(sys, name, value, raising=False)
    with compiling() as compilation:
        assert (compilation.results(), compilation._processes) == (expected(), [])


def test_a_cold_start_runs_its_script_once_and_compiles_only_what_its_scene_uses(tmp_path):
    (script := tmp_path / "unguarded.py").write_text(
        "import torsor as ts\n"
        "from torsor.collision.narrowphase.concave_manifold import concave_manifolds\n"
        "from torsor.collision.queries.raycast import cast\n"
        "from torsor.compiler.runtime.loops import needs_compiling\n"
        "from torsor.simulation.runner import runge_kutta_step, sense, step\n"
        "ts.set_threads(3); world = ts.World(); world.add_ground(); world.add_body('box', ts.Box((1, 1, 1)), mass=1)\n"
        "ts.Simulation(world).step()\n"
        "print(*map(needs_compiling, (step, concave_manifolds, cast, runge_kutta_step, sense)))\n"
    )
    environment = os.environ | {"TORSOR_CACHE_DIR": str(tmp_path / "cache")}
    output = subprocess.check_output([sys.executable, script], env=environment, text=True)
    assert output == "False True True True True\n"
