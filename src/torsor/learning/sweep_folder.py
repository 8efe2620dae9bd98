"""The folder in which a sweep keeps its results: an archive that says which sweep it is, and one for each case."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from torsor.arguments import Array
from torsor.compiler.runtime.cache import digest
from torsor.errors import ArgumentError, ModelError, warn
from torsor.files import file_name
from torsor.learning.fingerprints import REVISION, Fingerprints, is_torsors
from torsor.learning.first_fingerprints import FirstFingerprints
from torsor.simulation.recording.archives import read_archive, write_archive

VERSION = 2
RESULT_VERSION = 1


class SweepFolder:
    def __init__(
        self, folder: str | os.PathLike[str], function: Any, cases: Sequence[Mapping[str, Any]], *, mended: bool
    ) -> None:
        """Opens the folder, or makes it. With `mended`, the function may be another than that of its results."""
        self._folder = Path(file_name(folder))
        self._count = len(cases)
        listed = [sorted(case.items()) for case in cases]
        header = _hashes(function, listed, REVISION) | {"count": self._count}
        file = self._folder / "sweep.npz"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except (OSError, ValueError) as error:
            raise ArgumentError(f"{self._folder} cannot be a sweep's folder: {error}.") from None
        if not file.exists():
            if any(self._folder.glob("case-*.npz")):
                raise ArgumentError(f"{self._folder} has results, but no sweep.npz to say whose. Use another folder.")
            write_archive(file, "sweep", VERSION, header | {"identity": digest(header["cases"], self._count)}, {})
        stored, _ = read_archive(file, "sweep", VERSION)
        if not isinstance(stored, dict) or stored.get("count") != self._count:
            raise self._another("it has another number of cases")
        if "identity" in stored:
            revision = stored.get("revision", 0)
            expected = _hashes(function, listed, revision) if revision in range(REVISION) else header
            is_same_function = stored.get("function") == expected["function"]
            if stored.get("cases") != expected["cases"]:
                raise self._another("its cases differ")
        else:
            is_torsors_code = isinstance(function, FunctionType) and is_torsors(function)  # As that of `rollouts`.
            is_same_function = is_torsors_code or stored.get("function") == FirstFingerprints()(function)
            self._check_first_cases(stored.get("cases"), listed, mended=mended)
        if not (is_same_function or mended):
            raise ArgumentError(
                f"{self._folder} holds the results of another function: its source, or a value that it reads, "
                "differs. Use another folder, or pass mended=True to keep those results and go on."
            )
        self._identity = stored.get("identity", digest(stored.get("cases"), self._count))
        if stored != header | {"identity": self._identity}:
            write_archive(file, "sweep", VERSION, header | {"identity": self._identity}, {})

    def _check_first_cases(self, stored: Any, cases: Any, *, mended: bool) -> None:
        """Checks the cases of a folder of version 1, as far as its hash can tell."""
        of = FirstFingerprints()
        if stored == of(cases):
            return
        if of.is_exact:
            raise self._another("its cases differ")
        doubt = (
            f"{self._folder} is from an earlier Torsor, and its cases differ from these, though perhaps only in how "
            "a model in them is now read."
        )
        if not mended:
            raise ArgumentError(f"{doubt} If it is the same sweep, pass mended=True once. If not, use another folder.")
        warn(f"{doubt} Its results are kept, since mended is True.")

    def _another(self, difference: str) -> ArgumentError:
        return ArgumentError(
            f"{self._folder} holds another sweep: {difference}. Use another folder, or delete this one."
        )

    def finished(self) -> Iterator[tuple[int, Any]]:
        """A result that is damaged or another's is passed over, so its case runs again."""
        present = {path.name for path in self._folder.iterdir()}
        for index in (index for index in range(self._count) if self._file(index).name in present):
            try:
                header, arrays = read_archive(self._file(index), "sweep result", RESULT_VERSION)
                is_ours = [header["sweep"], header["case"]] == [self._identity, index]
                result = header["result"]
                result = _unpacked(result, arrays)
            except (ModelError, LookupError, TypeError, ValueError, AttributeError):
                continue
            if is_ours:
                yield index, result

    def keep(self, index: int, result: Any) -> None:
        arrays: dict[str, Array] = {}
        header = {"sweep": self._identity, "case": index, "result": _packed(result, arrays, index)}
        write_archive(self._file(index), "sweep result", RESULT_VERSION, header, arrays)

    def _file(self, index: int) -> Path:
        return self._folder / f"case-{index}.npz"


def _hashes(function: Any, cases: Any, revision: int) -> dict[str, Any]:
    of = Fingerprints(revision)
    return {"function": of(function), "cases": of(cases), "revision": revision}


def _packed(value: Any, arrays: dict[str, Array], index: int) -> Any:
    """A result as JSON, with the arrays put aside. Only what will come back with the same type and bits is taken."""
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind in (list, tuple):
        return {kind.__name__: [_packed(item, arrays, index) for item in value]}
    if kind is dict:
        return {"dict": [[_packed(part, arrays, index) for part in pair] for pair in value.items()]}
    if kind is float and np.isfinite(value):
        return value
    if kind in (float, complex) or isinstance(value, np.generic) or (kind is np.ndarray and not value.dtype.hasobject):
        arrays[name := f"array{len(arrays)}"] = np.asarray(value)
        return {"array" if kind is np.ndarray else "scalar" if isinstance(value, np.generic) else "number": name}
    raise ArgumentError(
        f"The result of case {index} has a {kind.__name__}, which a sweep's folder cannot keep. Return numbers, text, "
        "None and arrays, or lists, tuples and dictionaries of them."
    )


def _unpacked(value: Any, arrays: dict[str, Array]) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    if kind == "dict":
        return {_unpacked(key, arrays): _unpacked(item, arrays) for key, item in contents}
    if kind in ("list", "tuple"):
        items = [_unpacked(item, arrays) for item in contents]
        return items if kind == "list" else tuple(items)
    array = arrays[contents]
    return array if kind == "array" else array[()] if kind == "scalar" else array.item()
