"""The typed tree: a function of the loop language with every name resolved and every conversion written out.

It knows nothing of Python's syntax or of any back end. Control flow is structured, a variable has one type and is
assigned before it is read, and operands are evaluated from left to right. Memory is touched only through a `Place`.
"""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from torsor.compiler.lang.declarations import Function, KernelSignature, Table
from torsor.compiler.lang.types import Member, Type

# An operator's operands all have one type, except where a comment gives theirs.
Operator: TypeAlias = Literal[
    "add", "subtract", "multiply", "divide", "negate", "abs", "power",
    "multiply_add",  # a·b + c, rounded once if the processor can. No other product is fused with a sum.
    "floor_divide", "modulo",  # As in Python. Ints give 0 for a zero divisor, as in NumPy.
    "min", "max",  # If they are not ordered, floats give the first, as in Python, and a Vec's entries the second.
    "and", "or", "xor", "not", "shift_left", "shift_right",
    "==", "!=", "<", "<=", ">", ">=",  # A Vec has only "<=", which must hold in every entry.
    "sqrt", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "floor", "ceil", "copysign",
    "convert",  # To the operation's type. A float becomes an int towards zero, and a Vec by filling it.
    "vec", "entry",  # Three floats to a Vec, and (Vec, int) to a float.
    "cross", "matmul",  # "matmul" takes each pair of Vec, Mat and Pose that `values` declares.
    "matmul_add",  # (Mat, Vec, Vec): A·x + b, as multiply-adds on to b.
    "where",  # Three Vecs: the second's entries where the first's are above zero, and elsewhere the third's.
    "pick",  # (int, values...): the value with that index.
    "length", "is_null",  # Of a buffer, and of the address of code.
]  # fmt: skip


@dataclass(eq=False, slots=True)
class Expression:
    type: Type


@dataclass(eq=False, slots=True)
class Place:
    """Somewhere in memory, with the type that is stored there."""

    type: Type


@dataclass(eq=False, slots=True)
class Pointee(Place):
    """The memory of a Struct."""

    struct: Expression


@dataclass(eq=False, slots=True)
class Element(Place):
    """An item of a buffer. `line` is for the message of a bounds check."""

    buffer: Expression
    index: Expression
    line: int


@dataclass(eq=False, slots=True)
class Field(Place):
    """A member of the Struct or the tuple that is at another place."""

    record: Place
    member: Member


@dataclass(eq=False, slots=True)
class Constant(Expression):
    value: bool | int | float


@dataclass(eq=False, slots=True)
class ConstantTable(Expression):
    """A buffer that is part of the code."""

    table: Table[Any]


@dataclass(eq=False, slots=True)
class Variable(Expression):
    """A parameter, a local or a temporary. All uses of one variable are the same object."""

    name: str


@dataclass(eq=False, slots=True)
class Operation(Expression):
    operator: Operator
    operands: tuple[Expression, ...]


@dataclass(eq=False, slots=True)
class Pack(Expression):
    """A tuple of values."""

    items: tuple[Expression, ...]


@dataclass(eq=False, slots=True)
class Item(Expression):
    """One value of a tuple."""

    whole: Expression
    index: int


@dataclass(eq=False, slots=True)
class Slice(Expression):
    """A part of a buffer. It stops at the buffer's end, or at `stop` if that comes first."""

    buffer: Expression
    start: Expression
    stop: Expression | None
    line: int


@dataclass(eq=False, slots=True)
class Load(Expression):
    place: Place


@dataclass(eq=False, slots=True)
class AddressOf(Expression):
    """A Struct that lies whole in a buffer."""

    place: Place


@dataclass(eq=False, slots=True)
class StackMemory(Expression):
    """An uncleared Struct, or an uncleared buffer of `length` items."""

    length: int


@dataclass(eq=False, slots=True)
class Conditional(Expression):
    """Evaluates `test`, and then only the branch that it chooses."""

    test: Expression
    then: Expression
    otherwise: Expression


@dataclass(eq=False, slots=True)
class Let(Expression):
    """`body`, in which a temporary has the given value."""

    variable: Variable
    value: Expression
    body: Expression


@dataclass(eq=False, slots=True)
class Call(Expression):
    function: Function
    arguments: tuple[Expression, ...]


@dataclass(eq=False, slots=True)
class IndirectCall(Expression):
    """A call of the compiled loop whose address is `target`."""

    target: Expression
    arguments: tuple[Expression, ...]
    line: int


@dataclass(eq=False, slots=True)
class KernelCall(Expression):
    """A call of a traced kernel on `rows` rows. The arguments are in the order of the signature's parameters."""

    target: Expression
    signature: KernelSignature
    rows: Expression
    arguments: tuple[Expression, ...]
    line: int


class Statement:
    __slots__ = ()


Body: TypeAlias = list[Statement]


@dataclass(eq=False, slots=True)
class Assign(Statement):
    variable: Variable
    value: Expression


@dataclass(eq=False, slots=True)
class Store(Statement):
    """Evaluates the value, and then the place. A Struct that goes into a buffer is copied whole."""

    place: Place
    value: Expression


@dataclass(eq=False, slots=True)
class Evaluate(Statement):
    value: Expression


@dataclass(eq=False, slots=True)
class If(Statement):
    test: Expression
    then: Body
    otherwise: Body


@dataclass(eq=False, slots=True)
class While(Statement):
    """A loop with a test at its top.

    With no test it ends only by `Break` or `Return`. `assigned` has the variables that the body may change.
    """

    test: Expression | None
    body: Body
    assigned: list[Variable]


@dataclass(eq=False, slots=True)
class For(Statement):
    """A counted loop over a range. The body never changes `counter`, and may change the variables in `assigned`."""

    counter: Variable
    start: Expression
    stop: Expression
    step: int
    body: Body
    assigned: list[Variable]


class Break(Statement):
    __slots__ = ()


class Continue(Statement):
    __slots__ = ()


@dataclass(eq=False, slots=True)
class Return(Statement):
    value: Expression | None


@dataclass(eq=False, slots=True)
class Definition:
    """A whole function. Every path through its body ends in a `Return`, and no statement is unreachable."""

    name: str
    file: str
    parameters: list[Variable]
    result: Type
    body: Body
    callees: list[Function]
