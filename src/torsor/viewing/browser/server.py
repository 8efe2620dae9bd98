"""Starts and stops viser's server, quietly and on a port that can be had."""

import contextlib
import errno
import importlib.resources
import json
import re
import socket
from collections.abc import Iterator

import rich
import viser
from viser._messages import RunJavascriptMessage

from torsor.errors import ArgumentError

LOOPBACK, DEFAULT_PORT = "127.0.0.1", 8080
_LAST_PORT = 65535


class Server(viser.ViserServer):
    def __init__(self, host: str = LOOPBACK, port: int = 0) -> None:
        """A busy port gives way to the next. 0 is any that is free."""
        with _quiet():
            super().__init__(host, _free_port(host, port), verbose=False)
        self.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()

    @property
    def url(self) -> str:
        host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(self.get_host(), self.get_host())
        return f"http://{f'[{host}]' if ':' in host else host}:{self.get_port()}"

    def load(self, script: str) -> None:
        """Has every page run one of this folder's scripts."""
        self._run(importlib.resources.files(__package__).joinpath(script).read_text("utf-8"))

    def call(self, function: str, *arguments: object) -> None:
        """Has every page call a function of those scripts. The arguments are data, whatever text they hold."""
        self._run(f"window.torsor.{function}(...{json.dumps(arguments)})")

    def _run(self, source: str) -> None:
        self._websock_server.queue_message(RunJavascriptMessage(source))

    def request_share_url(self, verbose: bool = True) -> None:
        """Refuses to share: a page could otherwise have viser publish the scene through its makers' relay."""

    def stop(self) -> None:
        with _quiet():
            super().stop()


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """viser prints as it starts and stops, whatever its `verbose`."""
    console = rich.get_console()
    was_quiet = console.quiet
    console.quiet = True
    try:
        yield
    finally:
        console.quiet = was_quiet


def _free_port(host: str, port: int) -> int:
    """viser takes any failure for a busy port, and waits for ever once it has tried a thousand."""
    if not isinstance(host, str) or not re.fullmatch(r"[\w.:%-]+", host, re.ASCII):
        raise ArgumentError(f'host must be a name or an address, such as "{LOOPBACK}", not {host!r}.')
    if isinstance(port, bool) or not isinstance(port, int) or not 0 <= port <= _LAST_PORT:
        raise ArgumentError(f"port must be a whole number from 0 to {_LAST_PORT}, not {port!r}.")
    for attempt in range(port, _LAST_PORT + 1):
        try:
            socket.create_server((host, attempt), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise ArgumentError(f'The viewer cannot listen on "{host}", port {attempt}: {error}.') from None
        else:
            return attempt
    raise ArgumentError(f"Every port from {port} up is busy. Give a lower one.")
