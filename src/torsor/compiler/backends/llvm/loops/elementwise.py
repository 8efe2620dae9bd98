"""LLVM IR for the operators that go entry by entry, on a number or on a vector of them. `kind` is its IR type."""

from torsor.compiler.backends.llvm.builder import Builder
from torsor.compiler.backends.llvm.machine import host
from torsor.compiler.lang.types import BOOL, FLOAT, INT, Type

_OF_FLOATS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_OF_INTS = {"add": "add", "subtract": "sub", "multiply": "mul", "and": "and", "or": "or", "xor": "xor"}
_SHIFTS = {"shift_left": "shl", "shift_right": "ashr"}
_FLOAT_TESTS = {"==": "oeq", "!=": "une", "<": "olt", "<=": "ole", ">": "ogt", ">=": "oge"}
_INT_TESTS = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge"}
_INTRINSICS = {"abs": "fabs", "power": "pow"}  # Where their names differ from the operators'.


def like(kind: str, element: str) -> str:
    """The type that has as many entries, of another element."""
    return f"{kind.rpartition(' ')[0]} {element}>" if kind[0] == "<" else element


def literal(kind: str, text: str) -> str:
    """A constant that has this in each entry."""
    return f"splat ({kind.rpartition(' ')[2][:-1]} {text})" if kind[0] == "<" else text


def select(out: Builder, test: str, kind: str, a: str, b: str) -> str:
    return out.emit(f"select {like(kind, 'i1')} {test}, {kind} {a}, {kind} {b}")


def convert(out: Builder, kind: str, x: str, source: Type, target: Type) -> str:
    """A number as another kind of number."""
    if target is BOOL:
        return out.emit(f"{'icmp ne' if source is INT else 'fcmp une'} {kind} {x}, zeroinitializer")
    if target is FLOAT:
        return out.emit(f"{'sitofp' if source is INT else 'uitofp'} {kind} {x} to {like(kind, 'double')}")
    whole = like(kind, "i64")
    if source is BOOL:
        return out.emit(f"zext {kind} {x} to {whole}")
    # A NaN must give some number, which a mask can then bring into range.
    return out.emit(f"freeze {whole} {out.emit(f'fptosi {kind} {x} to {whole}')}")


def of_ints(out: Builder, name: str, kind: str, xs: list[str], *, is_over_positive: bool = False) -> str:
    """An operation on ints or on bools. A division is quicker if it is known to be over a positive number."""
    if name in _OF_INTS:
        return out.emit(f"{_OF_INTS[name]} {kind} {xs[0]}, {xs[1]}")
    if (
        name in _SHIFTS
    ):  # A count outside 0 to 63 is poison to LLVM. Processors mask it so, and this then costs nothing.
        count = out.emit(f"and {kind} {xs[1]}, {literal(kind, '63')}")
        return out.emit(f"{_SHIFTS[name]} {kind} {xs[0]}, {count}")
    if name in _INT_TESTS:
        return out.emit(f"icmp {_INT_TESTS[name]} {kind} {xs[0]}, {xs[1]}")
    if name in ("floor_divide", "modulo"):
        return _divide_ints(out, kind, xs[0], xs[1], is_over_positive)[name == "modulo"]
    if name == "not":
        return out.emit(f"xor {kind} {xs[0]}, {literal(kind, 'true')}")
    if name == "negate":
        return out.emit(f"sub {kind} zeroinitializer, {xs[0]}")
    if name == "abs":
        return out.call_external(kind, f"llvm.abs.{_suffix(kind, 'i64')}", [kind, "i1"], [xs[0], "false"])
    return out.call_external(kind, f"llvm.s{name}.{_suffix(kind, 'i64')}", [kind, kind], xs)


def _divide_ints(out: Builder, kind: str, a: str, b: str, is_positive: bool) -> tuple[str, str]:
    """a // b and a % b. The processor rounds towards zero, and traps on a divisor of 0 or on −2⁶³ / −1."""
    zero, one, truth = "zeroinitializer", literal(kind, "1"), like(kind, "i1")
    if not is_positive:  # Over 0 or −1, the quotient is a·b and nothing remains.
        would_trap = out.emit(f"icmp ule {kind} {out.emit(f'add {kind} {b}, {one}')}, {one}")
        a = select(out, would_trap, kind, out.emit(f"mul {kind} {a}, {b}"), a)
        b = select(out, would_trap, kind, one, b)
    quotient = out.emit(f"sdiv {kind} {a}, {b}")
    remainder = out.emit(f"srem {kind} {a}, {b}")
    if is_positive:
        is_short = out.emit(f"icmp slt {kind} {remainder}, {zero}")
    else:
        signs_differ = out.emit(f"icmp slt {kind} {out.emit(f'xor {kind} {remainder}, {b}')}, {zero}")
        is_short = out.emit(f"and {truth} {signs_differ}, {out.emit(f'icmp ne {kind} {remainder}, {zero}')}")
    quotient = out.emit(f"add {kind} {quotient}, {out.emit(f'sext {truth} {is_short} to {kind}')}")
    return quotient, out.emit(f"add {kind} {remainder}, {select(out, is_short, kind, b, zero)}")


def of_floats(out: Builder, name: str, kind: str, xs: list[str], *, is_of_vecs: bool = False) -> str:
    """An operation on floats. Of two that are not ordered, `min` and `max` give the first, or for Vecs the second."""
    if name in _OF_FLOATS:
        return out.emit(f"{_OF_FLOATS[name]} {kind} {xs[0]}, {xs[1]}")
    if name == "multiply_add" and not host().has_fma:
        return of_floats(out, "add", kind, [of_floats(out, "multiply", kind, xs), xs[2]])
    if name in _FLOAT_TESTS:
        return out.emit(f"fcmp {_FLOAT_TESTS[name]} {kind} {xs[0]}, {xs[1]}")
    if name in ("min", "max"):
        better, default = xs if is_of_vecs else reversed(xs)
        wins = out.emit(f"fcmp {'olt' if name == 'min' else 'ogt'} {kind} {better}, {default}")
        return select(out, wins, kind, better, default)
    if name == "where":
        return select(out, out.emit(f"fcmp ogt {kind} {xs[0]}, zeroinitializer"), kind, xs[1], xs[2])
    if name == "negate":
        return out.emit(f"fneg {kind} {xs[0]}")
    if name == "modulo":
        return _float_modulo(out, kind, *xs)
    intrinsic = "fma" if name == "multiply_add" else _INTRINSICS.get(name, name)
    return out.call_external(kind, f"llvm.{intrinsic}.{_suffix(kind, 'f64')}", [kind] * len(xs), xs)


def _float_modulo(out: Builder, kind: str, a: str, b: str) -> str:
    """Python's remainder has the sign of the divisor, and C's that of the dividend."""
    remainder = out.emit(f"frem {kind} {a}, {b}")
    signed = of_floats(out, "copysign", kind, [remainder, b])
    is_short = out.emit(f"fcmp one {kind} {signed}, {remainder}")
    return select(out, is_short, kind, out.emit(f"fadd {kind} {remainder}, {b}"), signed)


def _suffix(kind: str, element: str) -> str:
    """What ends the name of an intrinsic."""
    return f"v{kind[1:].partition(' ')[0]}{element}" if kind[0] == "<" else element
