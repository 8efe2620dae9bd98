"""`python -m torsor` is the `torsor` command."""

from torsor.cli import main

main(prog_name="torsor")
