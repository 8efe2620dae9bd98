"""Moves a few rows of a batch into lanes and back: `lanes` rows of `width` numbers are `width` vectors."""

from torsor.compiler.backends.llvm.block import ATTRIBUTES, Block, Numbers


def mover(name: str, width: int, numbers: Numbers, declarations: set[str], *, gather: bool) -> str:
    """`void name(ptr first_row, i64 stride, i64 last_lane, ptr vectors)`, towards the vectors if `gather`.

    Lanes past `last_lane` repeat that row, so a batch needs no padding: they compute its result again and store it
    in the same place. The columns go in squares, the last of which overlaps the one before rather than overrun.
    """
    block = Block(numbers, declarations)
    lanes = numbers.lanes
    columns = min(width, numbers.lanes)
    declarations.add("declare i64 @llvm.umin.i64(i64, i64)")
    rows = []
    for lane in range(lanes):
        row = block.emit(f"call i64 @llvm.umin.i64(i64 {lane}, i64 %last_lane)")
        rows.append(block.emit(f"getelementptr i8, ptr %first_row, i64 {block.emit(f'mul i64 {row}, %stride')}"))
    block.lines += ["br label %square", "square:", "%start = phi i64 [0, %entry], [%next, %square]"]
    column = block.emit(f"call i64 @llvm.umin.i64(i64 %start, i64 {width - columns})")
    pieces = [block.emit(f"getelementptr {numbers.element}, ptr {row}, i64 {column}") for row in rows]
    corner = block.emit(f"getelementptr {block.type}, ptr %vectors, i64 {column}")
    vectors = [block.emit(f"getelementptr {block.type}, ptr {corner}, i64 {k}") for k in range(columns)]
    piece_type = f"<{columns} x {numbers.element}>"
    alignment = numbers.bits // 8

    if gather:
        loaded = [block.emit(f"load {piece_type}, ptr {piece}, align {alignment}") for piece in pieces]
        widened = [_resized(block, piece, columns, lanes) for piece in loaded]
        for value, vector in zip(_transposed(block, widened), vectors, strict=False):
            block.lines.append(f"store {block.type} {value}, ptr {vector}")
    else:
        loaded = [block.emit(f"load {block.type}, ptr {vector}") for vector in vectors]
        for value, piece in zip(_transposed(block, loaded + ["poison"] * (lanes - columns)), pieces, strict=True):
            narrowed = _resized(block, value, lanes, columns)
            block.lines.append(f"store {piece_type} {narrowed}, ptr {piece}, align {alignment}")

    body = "\n".join(block.lines)
    return f"""
define internal void @{name}(ptr %first_row, i64 %stride, i64 %last_lane, ptr noalias %vectors) {ATTRIBUTES} {{
entry:
{body}
%next = add i64 %start, {lanes}
%more = icmp ult i64 %next, {width}
br i1 %more, label %square, label %done
done:
ret void
}}"""


def _transposed(block: Block, vectors: list[str]) -> list[str]:
    """Swaps the off-diagonal blocks of size 1, then 2, then 4...: each swap is one shuffle on every SIMD unit."""
    lanes = len(vectors)
    size = 1
    while size < lanes:
        upper = [k + lanes - size if k & size else k for k in range(lanes)]
        lower = [k + lanes if k & size else k + size for k in range(lanes)]
        vectors = [
            block.shuffle(block.type, vectors[i & ~size], vectors[i | size], lower if i & size else upper)
            for i in range(lanes)
        ]
        size *= 2
    return vectors


def _resized(block: Block, vector: str, length: int, new_length: int) -> str:
    if length == new_length:
        return vector
    kind = f"<{length} x {block.numbers.element}>"
    return block.shuffle(kind, vector, "poison", [min(k, length) for k in range(new_length)])
