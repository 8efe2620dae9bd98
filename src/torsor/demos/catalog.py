"""All the shows. Importing a module enters its own."""

from torsor.demos import picking as picking
from torsor.demos import predictive as predictive
from torsor.demos import shows as shows
from torsor.demos.staging import SHOWS as SHOWS
