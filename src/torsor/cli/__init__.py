"""The `torsor` command."""

from typing import Any

import click

import torsor
from torsor.cli.calibrate import calibrate
from torsor.cli.check import check
from torsor.cli.convert import convert
from torsor.cli.demo import demo
from torsor.cli.display import printable
from torsor.cli.export import export
from torsor.cli.identify import identify
from torsor.cli.inertia import inertia
from torsor.cli.info import info
from torsor.cli.serve import serve
from torsor.cli.simulate import simulate
from torsor.cli.torques import torques
from torsor.cli.view import view


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Torsor's errors explain themselves: they end the command with a short message and the status 1."""
        try:
            return super().invoke(ctx)
        except torsor.TorsorError as error:
            raise click.ClickException(printable(str(error))) from None
        except MemoryError:
            raise click.ClickException("There is not enough memory for this.") from None


@click.group(
    cls=_Commands,
    commands=[calibrate, check, convert, demo, export, identify, inertia, info, serve, simulate, torques, view],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(torsor.__version__, prog_name="torsor")
def main() -> None:
    """Rigid-body kinematics and dynamics for robots.

    \b
    Example:
      torsor demo
      torsor info arm.urdf
    """
