"""Compiles traced functions and loops to machine code. This package knows no physics, and is internal."""

from torsor.compiler.lang.declarations import In as In
from torsor.compiler.lang.declarations import Out as Out
from torsor.compiler.lang.declarations import Table as Table
from torsor.compiler.lang.declarations import TracedKernel as TracedKernel
from torsor.compiler.lang.declarations import on_stack as on_stack
from torsor.compiler.lang.declarations import one_on_stack as one_on_stack
from torsor.compiler.lang.memory import Buffer as Buffer
from torsor.compiler.lang.memory import Int32 as Int32
from torsor.compiler.lang.memory import Struct as Struct
from torsor.compiler.lang.memory import zeros as zeros
from torsor.compiler.lang.values import Mat as Mat
from torsor.compiler.lang.values import Pose as Pose
from torsor.compiler.lang.values import Vec as Vec
from torsor.compiler.runtime.dispatch import kernel as kernel
from torsor.compiler.runtime.loop_entries import loop_entry as loop_entry
from torsor.compiler.runtime.loops import compiled as compiled
from torsor.compiler.runtime.loops import compiled_loop as compiled_loop
from torsor.compiler.runtime.pool import Pool as Pool
from torsor.compiler.runtime.sources import identity as identity
from torsor.compiler.runtime.threads import get_threads as get_threads
from torsor.compiler.runtime.threads import set_threads as set_threads
from torsor.compiler.runtime.typed_kernels import CompiledKernel as CompiledKernel
