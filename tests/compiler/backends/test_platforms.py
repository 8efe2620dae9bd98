"""Every loop compiles for the other systems that users have."""

import importlib
import re
from pathlib import Path

import llvmlite.binding as llvm
import pytest

import torsor
from tests.sampling import first
from torsor.compiler.backends.llvm import machine
from torsor.compiler.backends.llvm.lanes import write_modules
from torsor.compiler.backends.llvm.loops import write_module
from torsor.compiler.lang.declarations import Function
from torsor.compiler.lang.frontend import translate
from torsor.compiler.runtime import entries
from torsor.simulation.engine.run_loop import move_in_lanes

MACOS = machine.Processor("arm64-apple-darwin23.0.0", "apple-m1", "", vector_bytes=16, has_fma=True)
WINDOWS = machine.Processor("x86_64-pc-windows-msvc", "haswell", "", vector_bytes=32, has_fma=True)
MACH_O_ARM64, COFF_X86_64 = bytes.fromhex("cffaedfe0c000001"), bytes.fromhex("6486")


@pytest.fixture(scope="module")
def functions():
    """All of the package's. Only the modules that have some are imported, since others need JAX or PyTorch."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    root = Path(torsor.__file__).parents[1]
    files = (path for path in sorted(root.glob("torsor/**/*.py")) if re.search(rb"(?m)^@compiled", path.read_bytes()))
    names = (".".join(path.relative_to(root).with_suffix("").parts) for path in files)
    inner = (name for name in names if not name.startswith("torsor.compiler."))
    values = (value for name in inner for value in vars(importlib.import_module(name)).values())
    return list(dict.fromkeys(value for value in values if isinstance(value, Function)))


@pytest.fixture(scope="module")
def modules(functions):
    return {f.name: write_module(translate(f), checks_bounds=False) for f in functions if f.is_shared}


@pytest.mark.parametrize("of_the_solver", first(1, [True, False]), ids=["the solver", "the others"])
def test_every_loop_compiles_for_macos_on_arm(modules, of_the_solver):
    chosen = [module for name, module in modules.items() if (".solver." in name) == of_the_solver]
    assert len(chosen) > 5
    for module in chosen:
        assert machine.compile_ir(module.text, MACOS, optimize=True).startswith(MACH_O_ARM64)


def test_the_entries_compile_for_macos_on_arm():
    assert entries._compile(MACOS).startswith(MACH_O_ARM64)


def test_every_function_is_part_of_some_loop(functions, modules):
    text = "".join(module.text for module in modules.values())
    assert len(functions) > 250
    assert [function for function in functions if f'@"{function.name}"' not in text] == []


def test_code_for_windows_has_no_32_bit_offset_to_its_constants():
    """LLVM's linker there maps them any distance away, and aborts if an offset overflows."""
    text = "define double @f(double %x) nounwind {\n%y = fmul double %x, 3.25\nret double %y\n}"
    assembly = machine.codegen.target_machine(*WINDOWS[:3]).emit_assembly(llvm.parse_assembly(text))
    assert "movabsq" in assembly
    assert "(%rip)" not in assembly
    assert machine.compile_ir(text, WINDOWS).startswith(COFF_X86_64)


def test_the_solver_in_eight_lanes_compiles_for_avx_512():
    processor = machine.Processor("x86_64-unknown-linux-gnu", "znver4", "", 64, has_fma=True)
    modules = []
    write_modules(move_in_lanes, ["work"], {}, 8, modules.append, checks_bounds=False)
    solver = [module for module in modules if ".solver." in module.name]
    assert len(solver) > 5
    for module in solver:
        assert machine.compile_ir(module.text, processor, optimize=True).startswith(b"\x7fELF")
