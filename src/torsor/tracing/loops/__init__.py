"""Loops whose shape depends on the data: Python functions that Numba translates, kept as object code.

They work on flat memory (`Buffer`, `Struct`) and on small values (`Vec`, `Mat`, `Pose`, named tuples), and cannot
allocate or raise: they are given their memory, and return a count or a status. Numba is imported only to compile.
"""

from torsor.tracing.loops.functions import Loop as Loop
from torsor.tracing.loops.functions import address_of as address_of
from torsor.tracing.loops.functions import compiled as compiled
from torsor.tracing.loops.functions import compiled_loop as compiled_loop
from torsor.tracing.loops.functions import on_stack as on_stack
from torsor.tracing.loops.functions import one_on_stack as one_on_stack
from torsor.tracing.loops.functions import run_kernel as run_kernel
from torsor.tracing.loops.memory import Buffer as Buffer
from torsor.tracing.loops.memory import Int32 as Int32
from torsor.tracing.loops.memory import Struct as Struct
from torsor.tracing.loops.memory import zeros as zeros
from torsor.tracing.loops.values import Mat as Mat
from torsor.tracing.loops.values import Pose as Pose
from torsor.tracing.loops.values import Vec as Vec
