"""What a reader or a check has to say about a model: nothing is ignored, defaulted or mended in silence."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from torsor.errors import place

__all__ = ["Finding", "Report"]

Severity = Literal["info", "warning", "error"]


@dataclass(frozen=True)
class Finding:
    """One remark on a model, a file or a run. docs/reference/findings.md lists the kinds."""

    severity: Severity
    """How much it matters: "info", "warning" or "error"."""
    code: str
    """Its kind, such as "missing-mesh". Codes are stable, so a program may test them."""
    message: str
    """What was found, in words."""
    name: str | None = None
    """The link, joint or other part that it concerns, if any."""
    file: str | None = None
    """The path of the file that it is in, if any."""
    line: int | None = None
    """The line in that file, from 1, if that is known."""

    def __str__(self) -> str:
        return f"{place(self.file, self.line)}{self.severity}: {self.message} [{self.code}]"


class Report(tuple[Finding, ...]):
    """A sequence of findings in the order of their lines. It prints one to a line."""

    __slots__ = ()

    def __new__(cls, findings: Iterable[Finding] = ()) -> Self:
        return super().__new__(cls, sorted(findings, key=lambda finding: (finding.file or "", finding.line or 0)))

    def __str__(self) -> str:
        return "\n".join(map(str, self)) or "No findings."
