"""Writes the typed tree of the loop language as LLVM IR that also records its derivatives on a tape.

Each value has a *shadow*. That of a float is its node, in the bits of a float. That of an address is how far it is to
the shadow of that memory, which is laid out in the same way, or 0 if the memory is constant.
"""

from torsor.compiler.backends.llvm.taped.module import write_modules as write_modules
