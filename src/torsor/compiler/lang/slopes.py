"""What a loop can say about its derivatives, and the tape that they are recorded on.

Any loop can be compiled to record how each float that it makes follows from earlier ones. A float that depends on the
chosen inputs then has a *node* beside it, and its *slopes* are its derivatives by those inputs. The floats themselves
keep their bits. Compiled in any other way, these functions are as they read here.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple, Protocol

from torsor.compiler.lang.declarations import In, Out, TracedKernel, intrinsic
from torsor.compiler.lang.memory import Buffer, Int32, Struct
from torsor.compiler.lang.values import Vec

FIRST_NODE = 64  # 0 is that of a constant. A reverse sweep uses those between as bins.
MOST_TERMS = 12  # Of one node. The tape has room for so many more after it is full.


@intrinsic
def has_slope(x: Vec) -> bool:
    """Whether any entry has a node. A shortcut that is taken at a value of zero must ask this too."""
    return False


@intrinsic
def with_slope(value: Vec, slope: Vec) -> Vec:
    """The first one's value with the second one's slopes. The slopes of an iteration's result are given in this way."""
    return value


class SlopeRules(NamedTuple):
    """How a program is to be differentiated, where that is not operation by operation."""

    constant: frozenset[Any]  # The classes, and the pairs of a class and a field, whose numbers never have slopes.
    plain: frozenset[Callable[..., Any]]  # Functions that run unrecorded. What they overwrite keeps its old slopes.
    replaced: Mapping[Callable[..., Any], Callable[..., Any]]  # Within its replacement, a function runs unrecorded.
    inputs: frozenset[Any] = frozenset()  # Classes that are only read, and have slopes only where they are asked for.


class Term(NamedTuple):
    """Three partial derivatives, by the nodes x, y and z. A node's terms are next to each other on the tape."""

    partials: Vec
    x: Int32
    y: Int32
    z: Int32
    target: Int32  # They are of this node and the next two. If it is negative, all three are of its opposite.


class PullbackKernel(TracedKernel, Protocol):
    """Gives the vector-Jacobian product of another kernel, on all of whose numbers in a row it works."""

    def __call__(
        self,
        *,
        inputs: Annotated[Buffer[float], In("inputs")],
        weights: Annotated[Buffer[float], In("outputs")],
        slopes: Annotated[Buffer[float], Out("inputs")],
    ) -> int: ...


class KernelRecord(Struct):
    """A call of a traced kernel. Its outputs have a run of nodes."""

    pullback: PullbackKernel
    place: int  # How many terms came before it.
    first_input: int
    input_count: int
    first_node: int
    node_count: int


class KernelArgument(NamedTuple):
    numbers: Buffer[float]
    nodes: Buffer[int]  # It is empty for constants.


class Tape(Struct):
    """A count that has reached its buffer's length says that the tape is full, and that what it holds is not whole."""

    terms: Buffer[Term]  # It lies at the start of a longer array.
    term_count: int
    node_count: int
    kernels: Buffer[KernelRecord]
    kernel_count: int
    inputs: Buffer[float]  # Of those kernels.
    input_nodes: Buffer[Int32]
    input_count: int
    code: Buffer[tuple[int, int]]  # The address of each loop that is called by address, and that of its taped form.
