"""All the shows. Importing a module enters its own."""

from torsor.demos import legs as legs
from torsor.demos import shows as shows
from torsor.demos.staging import SHOWS as SHOWS
