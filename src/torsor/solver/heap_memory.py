"""The working memory of the solver for heaps."""

from torsor.compiler import Buffer, Int32, Mat, Struct, Vec


class Watch(Struct):
    """What tells how much a row's velocity may have changed: Σ lever·odometer over its two ends, less `seen`."""

    index: Int32  # Of the row.
    a: Int32  # The first triple of the mechanism at each end.
    b: Int32
    lever_a: float  # The root of that end's part of w.
    lever_b: float
    length: float  # What turns the velocity of a SPIN row into m/s, so that it does not take all the visits. Else 1.
    seen: float  # The sum, when the row was last relaxed.


class Saved(Struct):
    """What a row must have back after a step of Newton's method, and impulses to go back to."""

    gain: Mat
    change: Vec
    best: Vec


class Heap(Struct):
    """The first three buffers are as long as the rows'."""

    crowd: int  # An island with more members than this is a heap.
    is_calm: bool  # Whether it is of free bodies that were all but still, so that its contacts may all stick.

    watches: Buffer[Watch]
    queue: Buffer[Int32]  # Of watches.
    saved: Buffer[Saved]
    odometers: Buffer[float]  # By each mechanism's first triple: Σ ‖Δv‖ so far, in the norm of its mass.
