"""What a reader or a check has to say about a model: nothing is ignored, defaulted or mended in silence."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from torsor.errors import place

__all__ = ["Finding", "Report"]

Severity = Literal["info", "warning", "error"]


@dataclass(frozen=True)
class Finding:
    """One remark. `code` is its stable kind, and `name` the link or joint that it concerns, if any."""

    severity: Severity
    code: str
    message: str
    name: str | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return f"{place(self.file, self.line)}{self.severity}: {self.message} [{self.code}]"


class Report(tuple[Finding, ...]):
    """A sequence of findings in the order of their lines. It prints one to a line."""

    __slots__ = ()

    def __new__(cls, findings: Iterable[Finding] = ()) -> Self:
        return super().__new__(cls, sorted(findings, key=lambda finding: (finding.file or "", finding.line or 0)))

    def __str__(self) -> str:
        return "\n".join(map(str, self)) or "No findings."
