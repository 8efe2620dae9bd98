"""What a writer could not write, with one finding for each kind of thing."""

from collections import defaultdict
from collections.abc import Iterable

from torsor.errors import quoted
from torsor.findings import Finding, Severity


class Losses:
    """A warning is for what changes the physics, and a note for the rest."""

    def __init__(self, format: str) -> None:
        self._format = format
        self._names: dict[tuple[Severity, str, str], dict[str, None]] = defaultdict(dict)

    def warn(self, what: str, names: Iterable[str], instead: str = "left out") -> None:
        self._names["warning", what, instead] |= dict.fromkeys(names)

    def note(self, what: str, names: Iterable[str], instead: str = "left out") -> None:
        self._names["info", what, instead] |= dict.fromkeys(names)

    def findings(self) -> list[Finding]:
        return [
            Finding(
                severity,
                "not-written",
                f"{self._format} has no {what} ({instead}): {quoted(names)}.",
                next(iter(names)),
            )
            for (severity, what, instead), names in self._names.items()
            if names
        ]
