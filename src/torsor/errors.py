"""The exceptions that Torsor raises, and its one warning."""

import inspect
import warnings
from collections.abc import Iterable

__all__ = ["ArgumentError", "ModelError", "RobotPhysicsError", "SimulationError", "TorsorError", "TorsorWarning"]

LONGEST_QUOTE = 200  # Characters of a name in a message, so that many findings do not multiply a long name.


class TorsorError(Exception):
    """The base of every error that Torsor raises on purpose."""


class ModelError(TorsorError, ValueError):
    """A file or a description cannot be used. It prints as "file:line: message"."""

    message: str
    """What is wrong, without the place."""
    file: str | None
    """The file's path, or `None` if the model is not from one."""
    line: int | None
    """The line in that file, from 1, or `None` if that is not known."""

    def __init__(self, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message, file, line)
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        return place(self.file, self.line) + self.message


class RobotPhysicsError(TorsorError, ValueError):
    """The question has no physical answer, as when the mass matrix is singular."""


class ArgumentError(TorsorError, ValueError):
    """An argument has the wrong shape, type or range, or names something that does not exist."""


class SimulationError(TorsorError):
    """A simulation cannot go on. The message gives the time, the joint and the likely cause."""


class TorsorWarning(UserWarning):
    """A simulation is not the physics that was asked for. `sim.report` has the details."""


def warn(message: str) -> None:
    """Gives a `TorsorWarning` at the nearest caller that is outside Torsor."""
    level = 1
    frame = inspect.currentframe()
    while frame is not None and str(frame.f_globals.get("__name__")).partition(".")[0] == "torsor":
        frame = frame.f_back
        level += 1
    warnings.warn(message, TorsorWarning, stacklevel=level)


def place(file: str | None, line: int | None) -> str:
    """The `arm.urdf:41: ` that starts a message, or as much of it as is known."""
    if file is None:
        return ""
    return f"{file}: " if line is None else f"{file}:{line}: "


def quoted(names: Iterable[object], most: int = 8) -> str:
    """Names in quotes, the list cut short where it would bury the message."""
    listed = [f'"{name}"' for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(name: object, valid: Iterable[str]) -> str:
    """A sentence that offers the valid names nearest to a wrong one."""
    import difflib  # Only a mistake pays for this import.

    folded = {candidate.casefold(): candidate for candidate in valid}
    if not folded:
        return "There are none."
    wanted = str(name).casefold()[:LONGEST_QUOTE]
    near = difflib.get_close_matches(wanted, folded, n=3) or [key for key in folded if wanted and wanted in key]
    if near:
        return f"Did you mean {quoted(folded[key] for key in near)}?"
    return f"Choose from {quoted(folded.values())}."


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> ArgumentError:
    """The error for a `kind` of thing ("frame", "joint") that is not called `name`."""
    return ArgumentError(f'There is no {kind} "{name}". {suggestion(name, valid)}')
