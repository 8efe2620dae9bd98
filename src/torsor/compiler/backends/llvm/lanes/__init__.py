"""Writes the typed tree of the loop language as LLVM IR that runs in several SIMD lanes at once.

This is the model of "single program, multiple data" (SPMD). A value is *uniform*, the same in all lanes, until it meets
one that is *varying*. A branch on a varying test takes both ways, each under a *mask* of the lanes that are on.
"""

from torsor.compiler.backends.llvm.lanes.program import write_modules as write_modules
